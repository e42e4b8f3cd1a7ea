"""`pilotage restore`: a new cluster from a backup, or some of its tables into a cluster that exists."""

import re
from typing import Annotated

import typer

from pilotage.api import times
from pilotage.api.cluster import NAME, NAME_RULE
from pilotage.cli import stores
from pilotage.cli.output import PrintOption, show
from pilotage.cli.restore import partial, target, whole
from pilotage.cli.restore import source as sources
from pilotage.cli.session import Session, verb
from pilotage.engines.mysql.partial import selection
from pilotage.errors import Refusal


@verb
async def restore(
    session: Session,
    name: Annotated[
        str,
        typer.Argument(
            metavar="CLUSTER", help="The cluster to create; with --only, the one to restore into."
        ),
    ],
    source: Annotated[
        str,
        typer.Option(
            "--from",
            metavar="BACKUP",
            help="A backup's name or ID; or, for its latest, a cluster as [NAMESPACE/]NAME or by its ID.",
        ),
    ],
    time: Annotated[
        str, typer.Option(metavar="T", help="MySQL: restore to this moment, with its zone.")
    ] = "",
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="DB[.TABLE]", help="MySQL: restore just this, into CLUSTER. It may be repeated."
        ),
    ] = None,
    into: Annotated[
        str | None,
        typer.Option(metavar="DB", help="Where --only goes. Default: DB_restored. DB itself undoes a DROP."),
    ] = None,
    store: stores.StoreOption = "",
    service_account: stores.AccountOption = "",
    image: stores.ImageOption = "",
    print_only: PrintOption = False,
) -> None:
    """Create a cluster from a backup, or with --only bring MySQL tables back into one that exists."""
    if not only and not re.fullmatch(NAME, name):
        raise typer.BadParameter(f"a cluster's name {NAME_RULE}.")
    if into is not None and not only:
        raise typer.BadParameter("it goes with --only.", param_hint="--into")
    try:
        moment = times.parse(time).isoformat().replace("+00:00", "Z") if time else ""
    except ValueError as error:
        raise Refusal(f"The time {error}.") from None
    selections = selection.parse(only or (), into)
    existing = await partial.find_target(session, name) if only else None
    if existing and not print_only:
        await target.require_room(session, existing, selections)
    found = await sources.find(session, source, moment, store, service_account, image)
    body = (
        partial.throwaway_body(existing, found)
        if existing
        else whole.cluster_body(name, session.namespace, found)
    )
    if print_only:
        show(body, session.format)
    elif existing:
        await partial.restore(session, existing, body, selections)
    else:
        await whole.restore(session, body, found)
