"""`pilotage uninstall`: remove the operator, or hand it over to Helm."""

import re
from typing import Annotated

import typer

from pilotage.api.cluster import OBJECT_NAME
from pilotage.cli import engines
from pilotage.cli.output import show
from pilotage.cli.session import Session, verb
from pilotage.errors import Refusal
from pilotage.install import objects, setup

MAX_RELEASE_NAME = 53


@verb
async def uninstall(
    session: Session,
    to_helm: Annotated[
        str | None,
        typer.Option(metavar="RELEASE", help="Remove nothing, and let `helm install RELEASE` adopt it all."),
    ] = None,
) -> None:
    """Remove the operator. The CRDs stay, and databases run on."""
    if to_helm is not None and not (re.fullmatch(OBJECT_NAME, to_helm) and len(to_helm) <= MAX_RELEASE_NAME):
        raise typer.BadParameter(f"{to_helm!r} cannot be the name of a Helm release.")
    home = await setup.installed_namespace(session.kube)
    namespace = session.given_namespace or home or objects.NAMESPACE
    if home not in ("", namespace):
        raise Refusal(f"Pilotage is installed in {home}, not in {namespace}.")
    if to_helm:
        await _hand_over(session, namespace, to_helm)
        return
    running = await setup.uninstall(session.kube, namespace, engines.DEFINITIONS)
    if session.output:
        show({"namespace": namespace, "clusters": running}, session.output)
    elif not home:
        print("The operator is not installed.")
    else:
        rest = (
            f" Clusters that keep running: {running}. Changing or deleting one needs the operator."
            if running
            else ""
        )
        print(f"The operator is removed, and the CRDs stay.{rest}")


async def _hand_over(session: Session, namespace: str, release: str) -> None:
    await setup.hand_over(session.kube, namespace, engines.DEFINITIONS, release)
    if session.output:
        show({"namespace": namespace, "release": release}, session.output)
    else:
        print(
            f"Nothing was removed. Now run `helm install {release} CHART -n {namespace}`, with your settings."
        )
