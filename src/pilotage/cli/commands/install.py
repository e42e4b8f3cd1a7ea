"""`pilotage install`: turn flags and Helm values into manifests, and apply or print them."""

import re
from typing import Annotated

import msgspec
import typer
from msgspec.structs import replace

from pilotage import __version__
from pilotage.api.cluster import OBJECT_NAME
from pilotage.api.schema import Json
from pilotage.cli import engines, pins
from pilotage.cli.check import conformance, manifest
from pilotage.cli.check.findings import Finding, read
from pilotage.cli.output import PrintOption, as_list, say, show
from pilotage.cli.session import Session, namespace_names, verb
from pilotage.errors import Refusal
from pilotage.install import crds, objects, setup
from pilotage.install.values import MAX_REPLICAS, REGISTRY, Values


def _registry(text: str) -> str:
    if not re.fullmatch(REGISTRY, text):
        raise typer.BadParameter(f"{text!r} is not HOST or HOST/PATH, with no scheme and no tag.")
    return text


def _secret_names(text: str) -> str:
    names = [name for word in text.split(",") if (name := word.strip())]
    if wrong := [name for name in names if not re.fullmatch(OBJECT_NAME, name)]:
        raise typer.BadParameter(f"{wrong[0]!r} cannot be the name of a Secret.")
    return ",".join(names)


@verb
async def install(
    session: Session,
    image: Annotated[
        str, typer.Option(metavar="REF", help="The image of the operator and the pilot.", show_default=False)
    ] = "",
    image_registry: Annotated[
        str,
        typer.Option(metavar="HOST/PATH", callback=_registry, help=f"Pull HOST/PATH/pilotage:{__version__}."),
    ] = "",
    database_registry: Annotated[
        str,
        typer.Option(
            metavar="HOST/PATH", callback=_registry, help="Pull the stock database images from here."
        ),
    ] = "",
    mysql_versions: pins.MySQLVersionsOption = "",
    image_pull_secret: Annotated[
        str,
        typer.Option(
            metavar="SECRET,...",
            callback=_secret_names,
            help="For all images, in every namespace that runs one.",
        ),
    ] = "",
    namespaces: Annotated[
        str, typer.Option(metavar="A,B", help="Manage only these namespaces, with rights in no other.")
    ] = "",
    replicas: Annotated[
        int | None,
        typer.Option(metavar="N", min=0, max=MAX_REPLICAS, help="The operator's pods. Default: 2."),
    ] = None,
    values_file: Annotated[
        str,
        typer.Option("--values", "-f", metavar="FILE", help="The Helm chart's values. Flags override them."),
    ] = "",
    print_only: PrintOption = False,
) -> None:
    """Install or upgrade the CRDs, RBAC and the operator (default namespace: pilotage-system)."""
    if image and image_registry:
        raise typer.BadParameter("give --image or --image-registry, not both.")
    values = _read_values(values_file) if values_file else Values()
    values = replace(
        values,
        image=replace(values.image, registry=image_registry or values.image.registry),
        database_registry=(database_registry or values.database_registry).rstrip("/"),
        mysql_versions=pins.parse_versions(mysql_versions) or values.mysql_versions,
        replicas=values.replicas if replicas is None else replicas,
    )
    plan = objects.Installation(
        clusters=engines.DEFINITIONS,
        image=image or values.image.reference,
        namespace=session.given_namespace or objects.NAMESPACE,
        watched=namespace_names(namespaces or ",".join(values.namespaces)),
        pull_secret=image_pull_secret or ",".join(secret.name for secret in values.image_pull_secrets),
        values=values,
    )
    if print_only:
        show(as_list(objects.typed(*pair) for pair in setup.manifests(plan)), session.format)
        return
    await setup.install(session.kube, plan, say)
    if session.output:
        show({"namespace": plan.namespace, "image": plan.image, "namespaces": plan.watched}, session.output)
    else:
        state = "running" if values.replicas else "installed, with no replica,"
        print(f"Pilotage {__version__} is {state} in {plan.namespace}.")


def _read_values(name: str) -> Values:
    """Read and validate a file of the Helm chart's values."""
    try:
        documents = list(manifest.documents(read(name)))
    except manifest.UnreadableManifest as error:
        raise Refusal(str(Finding(name, error.line, "", str(error)))) from error
    if len(documents) > 1:
        raise Refusal(str(Finding(name, documents[1].line, "", "the values must be one document")))
    chosen: Json = {}
    for node in documents:
        findings = [
            Finding(name, node.nearest(problem.path).line, problem.field, problem.message)
            for problem in conformance.problems(node, crds.model_schema(Values))
        ]
        if findings:
            raise Refusal("\n".join(map(str, findings)))
        chosen = node.plain()
    resources = {"resources": msgspec.to_builtins(Values().resources)}
    return msgspec.convert(_merge(resources, chosen), Values)


def _merge(defaults: Json, chosen: Json) -> Json:
    """Merge values over defaults as Helm does: maps merge, and null removes a default."""
    merged = dict(defaults)
    for key, value in chosen.items():
        if value is None and isinstance(defaults.get(key), dict):
            merged[key] = {}
        elif value is None:
            merged.pop(key, None)
        else:
            merged[key] = _merge(defaults.get(key, {}), value) if isinstance(value, dict) else value
    return merged
