"""`pilotage drill`: inject a fault under writes, and measure the gap and any loss."""

from typing import Annotated

import typer

from pilotage.cli import clusters
from pilotage.cli.drill.faults import Fault
from pilotage.cli.drill.run import run_drill
from pilotage.cli.output import YesOption
from pilotage.cli.session import Session, verb


@verb
async def drill(
    session: Session,
    name: clusters.NameArgument,
    fault: Annotated[Fault, typer.Option(help="What to do to the member. cut and node-crash need the lab.")],
    member: Annotated[
        str, typer.Option(metavar="POD", help="Default: the primary or master, or else the last member.")
    ] = "",
    yes: YesOption = False,
) -> None:
    """Write through the Service, inject a fault, and report the gap and any lost write."""
    await run_drill(session, name, fault, yes, member)
