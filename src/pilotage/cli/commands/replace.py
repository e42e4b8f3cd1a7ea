"""`pilotage replace`: rebuild one member on a new volume."""

import re
from typing import Annotated

import typer

from pilotage.api import meta, pilot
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
    name = await _cluster_of(session, pod)
    if print_only:
        return await operations.preview(session, name, "replace", {"member": pod})
    cluster = await clusters.find(session.kube, session.namespace, name)
    await operations.require_member(session.kube, cluster, pod)
    confirm(f"This deletes the volume of {pod} in {cluster.namespace}", yes)
    await operations.perform(session, cluster, "replace", {"member": pod})


async def _cluster_of(session: Session, pod: str) -> str:
    """Return the cluster of a member as ENGINE/NAME, from the member's name.

    A member that needs replacing may have no pod. If the name fits several clusters, its Pilot's labels
    decide.
    """
    owners = [(engine.client.name, name) for engine in ENGINES for name in engine.client.clusters_of(pod)]
    if len(owners) > 1:
        found = await session.kube.get(pilot.KIND, session.namespace, pod)
        labels = found["metadata"].get("labels", {}) if found else {}
        owners = [owner for owner in owners if owner == (labels.get(meta.ENGINE), labels.get(meta.CLUSTER))]
    if not owners:
        raise Refusal(f"{pod!r} is not the name of a member: `pilotage status NAME` lists them.")
    return "/".join(owners[0])
