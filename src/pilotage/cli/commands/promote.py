"""`pilotage promote`: make a following MySQL cluster writable."""

from typing import Annotated

import typer

from pilotage.cli import clusters, operations
from pilotage.cli.output import PrintOption
from pilotage.cli.session import Session, verb


@verb
async def promote(
    session: Session,
    name: clusters.NameArgument,
    lossless: Annotated[
        bool, typer.Option("--lossless", help="Wait until the source is read-only, and all of it is here.")
    ] = False,
    print_only: PrintOption = False,
) -> None:
    """Make a MySQL cluster stop following its source and take writes. It says what may be lost."""
    if print_only:
        return await operations.preview(session, name, "promote", {"lossless": lossless})
    cluster = await clusters.find(session.kube, session.namespace, name)
    await operations.perform(session, cluster, "promote", {"lossless": lossless})
