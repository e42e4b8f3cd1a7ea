"""`pilotage plan`: run the federation's planner on a file."""

import re
from typing import Annotated

import msgspec
import typer

from pilotage.api import federation
from pilotage.api.federation import FederatedResource
from pilotage.cli import engines
from pilotage.cli.check import findings, manifest, review
from pilotage.cli.output import OutputOption, UnusedOption, show, table
from pilotage.errors import Refusal
from pilotage.federation import planner, templates


def plan(
    file: Annotated[
        str, typer.Option("--filename", "-f", metavar="FILE", help="A FederatedResource, or - for stdin.")
    ],
    sites: Annotated[str, typer.Option(metavar="A,B", help="The sites. Default: the placement's list.")] = "",
    current: Annotated[str, typer.Option(metavar="A=3,B=3", help="The replicas that run now.")] = "",
    capacity: Annotated[str, typer.Option(metavar="B=0", help="The most that these sites fit.")] = "",
    output: OutputOption = None,
    unused: UnusedOption = "",
) -> None:
    """Show how a FederatedResource's replicas are divided among sites, with no Kubernetes."""
    resource = _read(file)
    spec = resource.spec
    adapter = templates.adapter_for(spec.template, engines.adapters())
    assert adapter
    names = list(dict.fromkeys(_split(sites))) or list(spec.placement.sites or ())
    if not 0 < len(names) <= federation.MAX_SITES:
        raise typer.BadParameter(f"give --sites, with 1 to {federation.MAX_SITES} names.")
    running = _counts("--current", current, names)
    room = _counts("--capacity", capacity, names)
    # A selector's labels are not known offline, so it is taken to select them all.
    placed = (
        names if spec.placement.sites is None else [name for name in names if name in spec.placement.sites]
    )
    if spec.scheduling:
        limits = {name: min(room.get(name, adapter.most), adapter.most) for name in placed}
        found = planner.plan(spec.scheduling, resource.metadata.name, placed, running, limits)
    else:
        found = planner.Plan(
            {name: adapter.replicas(templates.render(resource, adapter, name)) for name in placed}, 0
        )
    replicas = dict.fromkeys(names, 0) | found.replicas
    if output:
        return show({"replicas": replicas, "shortfall": found.shortfall}, output)
    print(*table(["SITE", "REPLICAS"], replicas.items()), sep="\n")
    if found.shortfall:
        print(f"{found.shortfall} fit nowhere.")


def _read(file: str) -> FederatedResource:
    content = findings.read(file)
    result = findings.CheckResult()
    result.add("stdin" if file == "-" else file, content)
    if result.problems:
        raise Refusal("\n".join(map(str, result.problems)))
    nodes = (node for document in manifest.documents(content) for node in review.resources(document))
    found = [
        node
        for node in nodes
        if not review.is_foreign(node) and review.title(node).startswith("FederatedResource/")
    ]
    if len(found) != 1:
        raise Refusal(f"{file} has {len(found) or 'no'} FederatedResources: give a file with one.")
    return msgspec.convert(review.body(found[0]), FederatedResource)


def _split(text: str) -> list[str]:
    return [entry.strip() for entry in text.split(",") if entry.strip()]


def _counts(flag: str, text: str, names: list[str]) -> dict[str, int]:
    """Parse a flag's `SITE=N,...` into a count for each site."""
    counts = {}
    for entry in _split(text):
        match = re.fullmatch(r"([^=\s]+)\s*=\s*([0-9]{1,7})", entry)
        if not match or int(match[2]) > federation.MAX_REPLICAS:
            raise typer.BadParameter(
                f"{flag} takes SITE=N, with N from 0 to {federation.MAX_REPLICAS:,}, not {entry!r}."
            )
        if match[1] not in names:
            raise typer.BadParameter(f"{flag} names {match[1]!r}, which is not among the sites.")
        counts[match[1]] = int(match[2])
    return counts
