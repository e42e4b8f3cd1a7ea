"""`pilotage recover`: force a primary or a master, at the risk of losing writes."""

from typing import Annotated

import typer

from pilotage.api.schema import Json
from pilotage.cli import clusters, operations, summary
from pilotage.cli.output import PrintOption, say, show, table
from pilotage.cli.session import Session, verb
from pilotage.errors import Refusal


@verb
async def recover(
    session: Session,
    name: clusters.NameArgument,
    accept_data_loss: Annotated[
        bool, typer.Option("--accept-data-loss", help="Go on, though acknowledged writes may be lost.")
    ] = False,
    to: Annotated[
        str, typer.Option(metavar="POD", help="The member to go on from. Default: the one that holds most.")
    ] = "",
    print_only: PrintOption = False,
) -> None:
    """Show what each member holds, and force a primary or a master where no election can be safe."""
    details = {"acceptDataLoss": accept_data_loss, "to": to}
    if print_only:
        return await operations.preview(session, name, "recover", details)
    cluster = await clusters.find(session.kube, session.namespace, name)
    operations.require_verb(cluster.engine, "recover")
    members = [_holdings(cluster, member) for member in await clusters.members(session.kube, cluster)]
    tell = say if session.output else print  # With -o, stdout holds only data.
    if session.output and not accept_data_loss:
        show({"ready": cluster.has_condition("Ready"), "members": members}, session.output)
    elif members:
        rows = [[_cell(value) for value in member.values()] for member in members]
        for line in table([key.upper() for key in members[0]], rows):
            tell(line)
    if accept_data_loss:
        await operations.perform(session, cluster, "recover", details)
    elif cluster.has_condition("Ready"):
        tell(f"{cluster.name} serves clients: there is nothing to recover.")
    else:
        leader = "primary" if cluster.engine.client.has_primary else "master"
        raise Refusal(
            f"Nothing was done: forcing a {leader} on {cluster.name} may lose acknowledged writes, "
            "so give --accept-data-loss to go ahead."
        )


def _holdings(cluster: clusters.FoundCluster, member: clusters.Member) -> Json:
    """Return what data a member holds. The values are None if its report is stale."""
    facts = cluster.engine.client.holdings(member.status.report)
    known = facts if member.fresh else dict.fromkeys(facts)
    return {"member": member.name, "state": summary.describe(cluster, member)["state"], **known}


def _cell(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "unknown" if value is None else str(value)
