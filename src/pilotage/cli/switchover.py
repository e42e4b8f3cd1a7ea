"""`pilotage switchover`."""

from typing import Annotated

import typer

from pilotage.cli import clusters, operations
from pilotage.cli.output import PrintOption
from pilotage.cli.session import Session, verb


@verb
async def switchover(
    session: Session,
    name: clusters.NameArgument,
    to: Annotated[str, typer.Option(metavar="POD", help="The new primary. Default: a healthy replica.")] = "",
    print_only: PrintOption = False,
) -> None:
    """Move the primary to another member, losing nothing."""
    if print_only:
        return await operations.preview(session, name, "switchover", {"to": to})
    cluster = await clusters.find(session.kube, session.namespace, name)
    await operations.perform(session, cluster, "switchover", {"to": to})
