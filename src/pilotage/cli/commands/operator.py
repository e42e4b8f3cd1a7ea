"""`pilotage operator`: run the operator in this process."""

from typing import Annotated

import typer

from pilotage import __version__
from pilotage.cli import engines, pins
from pilotage.cli.session import Session, namespace_names, verb
from pilotage.install import objects
from pilotage.telemetry import logs


def _architecture(text: str) -> str:
    if text not in ("", "amd64", "arm64"):
        raise typer.BadParameter("give amd64 or arm64.")
    return text


@verb
async def operator(
    session: Session,
    namespaces: Annotated[str, typer.Option(metavar="A,B", help="Manage only these namespaces.")] = "",
    image: Annotated[
        str, typer.Option(metavar="REF", envvar="PILOTAGE_IMAGE", help="The image that carries the pilot.")
    ] = f"localhost/pilotage:{__version__}",
    architecture: Annotated[
        str,
        typer.Option(
            metavar="ARCH",
            envvar="PILOTAGE_ARCHITECTURE",
            callback=_architecture,
            help="The only architecture that the image has, to which members keep.",
        ),
    ] = "",
    image_pull_secret: Annotated[
        str, typer.Option(metavar="A,B", help="The Secrets with which members pull that image.")
    ] = "",
    database_registry: Annotated[
        str, typer.Option(metavar="HOST/PATH", help="Where members pull the stock database images from.")
    ] = "",
    mysql_versions: pins.MySQLVersionsOption = "",
    log_format: Annotated[
        logs.Format | None, typer.Option(help="Default: text at a terminal, and otherwise json.")
    ] = None,
) -> None:
    """Run the operator. Its Lease is in the namespace of -n (default: pilotage-system)."""
    from pilotage.federation.hub import Hub
    from pilotage.operator.run import run

    logs.configure(log_format)
    own_namespace = session.given_namespace or objects.NAMESPACE
    await run(
        session.kube,
        [wiring.load_engine() for wiring in engines.ENGINES],
        image=image,
        architecture=architecture,
        namespaces=namespace_names(namespaces),
        pull_secret=image_pull_secret,
        registry=database_registry,
        pinned={"mysql": pins.parse_versions(mysql_versions)},
        lease_namespace=own_namespace,
        # Sites are cluster-scoped, and so out of reach of an operator that is limited to some namespaces.
        other_controllers=[]
        if namespaces
        else [lambda: Hub(session.kube, own_namespace, engines.adapters()).run()],
    )
