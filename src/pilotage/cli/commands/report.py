"""`pilotage report`: collect, redact and pack a support bundle."""

import io
import json
import os
import tarfile
import time
from datetime import UTC, datetime
from pathlib import Path
from typing import Annotated

import typer
import yaml

from pilotage import __version__
from pilotage.api import times
from pilotage.api.schema import Json
from pilotage.cli import clusters
from pilotage.cli.output import as_list, printable, say, show
from pilotage.cli.report.collector import Collector
from pilotage.cli.report.redaction import Redactor
from pilotage.cli.session import Session, namespace_name, verb
from pilotage.errors import Refusal

FORMAT = 1
FOLDER = "pilotage-report"


@verb
async def report(
    session: Session,
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="A cluster. Default: all in the namespace.")
    ] = None,
    file: Annotated[
        Path | None,
        typer.Option("--file", "-f", metavar="FILE", help="The .tar.gz to write. Default: a new one here."),
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
    tail: Annotated[int, typer.Option(min=1, metavar="LINES", help="How much of each log to take.")] = 5000,
    operator_namespace: Annotated[
        str | None,
        typer.Option(
            metavar="NAME", callback=namespace_name, help="Where the operator is. Default: it is looked for."
        ),
    ] = None,
) -> None:
    """Write a support bundle: resources, Events and logs, with secrets taken out."""
    now = datetime.now(UTC)
    namespace = session.namespace
    only = await clusters.find(session.kube, namespace, name) if name else None
    file = file or Path(f"{FOLDER}-{only.name if only else namespace}-{now:%Y%m%d-%H%M%S}.tar.gz")
    if not force and os.path.lexists(file):
        raise Refusal(f"{printable(str(file))} exists: give another --file, or --force to replace it.")
    collected = Collector(session.kube, namespace, tail)
    await collected.collect(only, operator_namespace)
    files, unread = _redacted(collected)
    deployments = collected.objects.get("operator/deployments", [])
    index: Json = {
        "format": FORMAT,
        "created": times.text(now),
        "namespace": namespace,
        "versions": {
            "pilotage": __version__,
            "kubernetes": collected.kubernetes,
            "operator": [
                deployment["spec"]["template"]["spec"]["containers"][0]["image"] for deployment in deployments
            ],
        },
        "clusters": [
            {"kind": cluster.kind.name, "name": cluster.name, "version": cluster.status.version}
            for cluster in collected.clusters
        ],
        "files": sorted(files),
        "unread": unread,
    }
    _write(file, {"index.json": json.dumps(index, indent=2) + "\n"} | files, force)
    if unread:
        say(f"Could not read {', '.join(entry['what'] for entry in unread)}. The index says why.")
    say("Secrets are taken out, but logs can quote your data: look through it before you share it.")
    if session.output:
        show({"file": str(file)} | index, session.output)
    else:
        print(file)


def _redacted(collected: Collector) -> tuple[dict[str, str], list[Json]]:
    """Return the bundle's files by name, and the list of what could not be read, both redacted."""
    redactor = Redactor()
    for values in collected.secrets:
        redactor.learn_secret(values)
    stripped = redactor.strip(list(collected.objects.values()))
    metadata = [body["metadata"] for items in stripped for body in items]
    redactor.finish_learning(entry.get(key, "") for entry in metadata for key in ("name", "namespace"))
    files = {name: redactor.text(text) for name, text in collected.texts.items()}
    dumper = getattr(yaml, "CSafeDumper", yaml.SafeDumper)
    for name, items in zip(collected.objects, stripped, strict=True):
        files[f"{name}.yaml"] = yaml.dump(
            as_list(redactor.all_text(items)), Dumper=dumper, sort_keys=False, allow_unicode=True
        )
    return files, [
        {"what": what, "why": redactor.text(why)} for what, why in sorted(collected.unread.items())
    ]


def _write(file: Path, files: dict[str, str], force: bool) -> None:
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode="w:gz") as archive:
        for name, text in files.items():
            content = text.encode()
            entry = tarfile.TarInfo(f"{FOLDER}/{name}")
            entry.size = len(content)
            entry.mtime = int(time.time())
            archive.addfile(entry, io.BytesIO(content))
    try:
        with open(
            file, "wb" if force else "xb", opener=lambda path, flags: os.open(path, flags, 0o600)
        ) as out:
            out.write(packed.getbuffer())
    except OSError as error:
        raise Refusal(f"{printable(str(file))} cannot be written: {error.strerror}.") from error
