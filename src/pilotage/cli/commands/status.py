"""`pilotage status`: print or watch the state of clusters."""

import asyncio
import sys
from typing import Annotated

import typer

from pilotage.cli import federated, summary
from pilotage.cli.output import Format, say, show
from pilotage.cli.session import Session, verb
from pilotage.kube.client import ApiError

CLEAR_SCREEN = "\033[H\033[J"


@verb
async def status(
    session: Session,
    name: Annotated[
        str | None, typer.Argument(metavar="[NAME]", help="A cluster, as NAME or KIND/NAME.")
    ] = None,
    watch: Annotated[bool, typer.Option("--watch", "-w", help="Show it again at every change.")] = False,
    everywhere: Annotated[bool, typer.Option("--all-namespaces", "-A", help="List every namespace.")] = False,
) -> None:
    """List the clusters, or show one with its members and what it is waiting for."""
    if name and everywhere:
        raise typer.BadParameter("give a NAME or --all-namespaces, not both.")

    async def read() -> summary.Summary:
        if name and (resource := await federated.find(session, name)):
            return summary.Summary(*federated.describe(resource))
        if name:
            return await summary.of_cluster(session.kube, session.namespace, name)
        return await summary.of_all(session.kube, "" if everywhere else session.namespace)

    shown = await read()
    _print(shown, session.output, watch)
    last_error = ""
    while watch:
        await asyncio.sleep(1)
        try:
            latest = await read()
        except ApiError as error:  # An outage is when a watch is most wanted.
            if last_error != str(error):
                last_error = str(error)
                say(f"{last_error}; still trying")
            continue
        if latest != shown or last_error:
            shown = latest
            _print(shown, session.output, watch)
        last_error = ""


def _print(found: summary.Summary, form: Format | None, watch: bool) -> None:
    if form:
        if watch and form is Format.YAML:
            print("---")
        show(found.data, form)
    elif watch and sys.stdout.isatty():
        print(CLEAR_SCREEN + "\n".join(found.lines), flush=True)
    else:
        print("\n".join(found.lines), end="\n\n" if watch else "\n", flush=True)
