"""`pilotage rotate`: renew a cluster's credentials."""

import re
from typing import Annotated

import typer

from pilotage.api import units
from pilotage.cli import clusters, operations
from pilotage.cli.output import PrintOption
from pilotage.cli.session import Session, verb


@verb
async def rotate(
    session: Session,
    name: clusters.NameArgument,
    passwords: Annotated[
        bool,
        typer.Option("--passwords", help="Every generated password. The default, if nothing else is named."),
    ] = False,
    user: Annotated[
        list[str] | None,
        typer.Option("--user", metavar="NAME", help="Only this user's password. It can be repeated."),
    ] = None,
    certificates: Annotated[
        bool, typer.Option("--certificates", help="The members' certificate and key.")
    ] = False,
    authority: Annotated[bool, typer.Option("--ca", help="The cluster's CA, in three steps.")] = False,
    overlap: Annotated[
        str,
        typer.Option(metavar="TIME", help="How long clients have to read their Secret again. Default: 2m."),
    ] = "",
    print_only: PrintOption = False,
) -> None:
    """Renew passwords, the certificate or the CA, with no restart."""
    if overlap and not re.fullmatch(units.PERIOD, overlap):
        raise typer.BadParameter(
            f"{overlap!r} is not a time such as 30s, 10m or 24h.", param_hint="--overlap"
        )
    details = {
        "passwords": passwords,
        "users": user,
        "certificates": certificates,
        "authority": authority,
        "overlap": overlap,
    }
    if print_only:
        return await operations.preview(session, name, "rotate", details)
    cluster = await clusters.find(session.kube, session.namespace, name)
    await operations.perform(session, cluster, "rotate", details)
