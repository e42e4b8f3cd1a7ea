"""`pilotage diff`: say what applying manifests would do, and change nothing."""

import logging
import sys
import traceback
from typing import Annotated

import typer

from pilotage.cli.check import review
from pilotage.cli.diff import applying, documents, installation, result
from pilotage.cli.diff.comparison import Comparison, lacks_permission
from pilotage.cli.diff.read_only import ReadOnlyKube
from pilotage.cli.output import say, show
from pilotage.cli.session import Session, namespace_name, verb
from pilotage.errors import Refusal
from pilotage.install import objects
from pilotage.kube.client import ApiError

_PERMISSIONS = (
    "diff needs to get and list a cluster's objects, and for its dry run to patch the resource or create it. "
    "docs/cli.md has a Role for that."
)


@verb
async def diff(
    session: Session,
    files: Annotated[
        list[str],
        typer.Option(
            "--filename", "-f", metavar="FILE", help="A file, a directory, or - for stdin. Repeatable."
        ),
    ],
    server_side: Annotated[
        bool | None,
        typer.Option("--server-side/--client-side", help="How it will be applied. Default: as it was last."),
    ] = None,
    field_manager: Annotated[
        str, typer.Option(metavar="MANAGER", help="Who will apply it. Default: whoever did last.")
    ] = "",
    force_conflicts: Annotated[
        bool, typer.Option("--force-conflicts", help="It will be applied server-side, over others' fields.")
    ] = False,
    operator_namespace: Annotated[
        str,
        typer.Option(metavar="NAMESPACE", callback=namespace_name, help="Where the operator is installed."),
    ] = objects.NAMESPACE,
) -> None:
    """Show what applying manifests would do: restarts, deleted volumes, and what is held. It changes nothing.

    Exits 0 for no change, 1 for changes, 2 for an error, and 3 if a change would be refused or held.
    """
    if force_conflicts and server_side is False:
        raise typer.BadParameter("--force-conflicts is for a server-side apply: leave --client-side out.")
    # The reconciler would log the Events of a forecast as if they had happened.
    logging.getLogger("pilotage.cluster").setLevel(logging.ERROR)
    flags = applying.Flags(server_side, field_manager, force_conflicts)
    # Every failure is caught here, since the usual exit status of 1 would be read as "there are changes".
    try:
        status = await _compare(session, files, flags, operator_namespace)
    except Refusal as refusal:
        print(refusal, file=sys.stderr)
        status = result.ERROR
    except ApiError as error:
        advice = f" {_PERMISSIONS}" if lacks_permission(error) else ""
        say(f"Cannot compare: {str(error).rstrip('.')}.{advice}")
        status = result.ERROR
    except Exception:
        traceback.print_exc()
        status = result.ERROR
    raise typer.Exit(status)


async def _compare(session: Session, files: list[str], flags: applying.Flags, operator_namespace: str) -> int:
    """Print the result, and return the exit status."""
    given = documents.read(files)
    kube = ReadOnlyKube(session.kube)
    operator = await installation.find(kube, operator_namespace)
    resources = await Comparison(kube, given, session.given_namespace, flags, operator).resources()
    skipped = [review.title(document.node) for document in given if review.is_foreign(document.node)]
    if session.output:
        show(result.as_data(resources, skipped), session.output)
    else:
        print(result.as_text(resources, skipped), flush=True)
    return result.exit_status(resources)
