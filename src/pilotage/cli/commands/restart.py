"""`pilotage restart`: a rolling restart."""

from pilotage.cli import clusters, operations
from pilotage.cli.output import PrintOption
from pilotage.cli.session import Session, verb


@verb
async def restart(session: Session, name: clusters.NameArgument, print_only: PrintOption = False) -> None:
    """Restart every member in turn, a primary or master last."""
    if print_only:
        return await operations.preview(session, name, "restart", {})
    cluster = await clusters.find(session.kube, session.namespace, name)
    await operations.perform(session, cluster, "restart", {})
