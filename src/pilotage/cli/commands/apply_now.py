"""`pilotage apply-now`: apply what waits for the maintenance window."""

from pilotage.api import meta
from pilotage.cli import clusters
from pilotage.cli.output import show
from pilotage.cli.session import Session, verb
from pilotage.errors import Refusal


@verb
async def apply_now(session: Session, name: clusters.NameArgument) -> None:
    """Begin the restarts and upgrades that wait for the maintenance window. Later edits wait again."""
    cluster = await clusters.find(session.kube, session.namespace, name)
    if not cluster.body["spec"].get("maintenance"):
        raise Refusal(f"{cluster.name} has no spec.maintenance, so its changes never wait.")
    generation = cluster.body["metadata"]["generation"]
    request = {"metadata": {"annotations": {meta.APPLY_NOW: str(generation)}}}
    patched = await session.kube.patch(cluster.kind, cluster.namespace, cluster.name, request)
    if session.output:
        show(patched, session.output)
    else:
        print(
            f"The edits of {cluster.name} so far no longer wait for the window. "
            f"Follow them with `pilotage status {name} --watch`."
        )
