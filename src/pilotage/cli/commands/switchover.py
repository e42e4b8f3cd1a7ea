"""`pilotage switchover`: move the primary of a cluster, or the writable site of a federated one."""

import re
from typing import Annotated

import typer

from pilotage.cli import clusters, federated, operations
from pilotage.cli.output import PrintOption
from pilotage.cli.session import Session, verb


@verb
async def switchover(
    session: Session,
    name: clusters.NameArgument,
    to: Annotated[
        str, typer.Option(metavar="POD|SITE", help="The new primary. Default: a healthy replica.")
    ] = "",
    print_only: PrintOption = False,
) -> None:
    """Move the primary to another member, or the writes to another site, losing nothing."""
    # If --to looks like a pod's name, it is not a site, and --print needs no API server.
    if to and not re.search(r"-mysql-[0-9]+$", to) and (resource := await federated.find(session, name)):
        return await federated.perform(session, resource, "switchover", {"to": to}, print_only)
    if print_only:
        return await operations.preview(session, name, "switchover", {"to": to})
    cluster = await clusters.find(session.kube, session.namespace, name)
    await operations.perform(session, cluster, "switchover", {"to": to})
