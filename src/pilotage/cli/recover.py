"""`pilotage recover`."""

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
    """Show what each member holds, and force a primary where no election can be safe."""
    details = {"acceptDataLoss": accept_data_loss, "to": to}
    if print_only:
        return await operations.preview(session, name, "recover", details)
    cluster = await clusters.find(session.kube, session.namespace, name)
    operations.require_verb(cluster.engine, "recover")
    members = [_holdings(cluster, each) for each in await clusters.members(session.kube, cluster)]
    if session.output and not accept_data_loss:
        show({"ready": cluster.holds("Ready"), "members": members}, session.output)
    elif members:
        rows = [[_word(value) for value in each.values()] for each in members]
        for line in table([key.upper() for key in members[0]], rows):
            (say if session.output else print)(line)
    if accept_data_loss:
        await operations.perform(session, cluster, "recover", details)
    elif cluster.holds("Ready"):
        (say if session.output else print)(f"{cluster.name} serves clients: there is nothing to recover.")
    else:
        raise Refusal(
            f"Nothing was done: forcing a primary on {cluster.name} may lose acknowledged writes, "
            "so it takes --accept-data-loss."
        )


def _holdings(cluster: clusters.Found, member: clusters.Member) -> Json:
    facts = cluster.engine.client.holdings(member.status.report)
    known = facts if member.fresh else dict.fromkeys(facts)
    return {"member": member.name, "state": summary.describe(cluster, member)["state"], **known}


def _word(value: object) -> str:
    if isinstance(value, bool):
        return "yes" if value else "no"
    return "unknown" if value is None else str(value)
