"""`pilotage replace`."""

import re
from typing import Annotated

import typer

from pilotage.cli import clusters, operations
from pilotage.cli.engines import ENGINES
from pilotage.cli.output import PrintOption, YesOption, confirm
from pilotage.cli.session import Session, verb
from pilotage.errors import Refusal


@verb
async def replace(
    session: Session,
    pod: Annotated[str, typer.Argument(metavar="POD", help="The member to replace.")],
    yes: YesOption = False,
    print_only: PrintOption = False,
) -> None:
    """Delete a member's volume, and fill a new one from the other members."""
    pod = re.sub(r"^(pods?|po)/", "", pod)
    name = _cluster_of(pod)
    if print_only:
        return operations.preview(session, name, "replace", {"member": pod})
    cluster = await clusters.find(session.kube, session.namespace, name)
    await operations.require_member(session.kube, cluster, pod)
    confirm(f"This deletes the volume of {pod} in {cluster.namespace}", yes)
    await operations.perform(session, cluster, "replace", {"member": pod})


def _cluster_of(pod: str) -> str:
    """From the name alone, since a member that needs replacing may have no pod."""
    for engine in ENGINES:
        if name := engine.client.cluster_of(pod):
            return f"{engine.definition.kind.name}/{name}"
    raise Refusal(f"{pod!r} is not the name of a member: `pilotage status NAME` lists them.")
