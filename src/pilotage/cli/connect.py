"""`pilotage connect`."""

import os
import signal
import sys
from typing import Annotated

import typer

from pilotage.cli import clusters
from pilotage.cli.session import Session, verb
from pilotage.errors import Refusal


@verb
async def connect(
    session: Session,
    name: clusters.NameArgument,
    arguments: Annotated[
        list[str] | None, typer.Argument(metavar="[-- ARGS]", help="Passed on to the shell.")
    ] = None,
    user: Annotated[
        str | None,
        typer.Option("--user", "-u", metavar="NAME", help="One of spec.users. Default: the admin."),
    ] = None,
) -> None:
    """Open the engine's own shell on the primary, logged in."""
    cluster = await clusters.find(session.kube, session.namespace, name)
    client = cluster.engine.client
    secret = client.credentials(cluster.model, user)
    pod, _ = await client.primary(session.kube, cluster.namespace, cluster.name)
    if not pod or cluster.model.spec.stopped:
        raise Refusal(f"{cluster.name} has no primary now: `pilotage status {cluster.name}` says why.")
    terminal = ["--tty"] if sys.stdin.isatty() and sys.stdout.isatty() else []
    flags = ["--stdin", *terminal, "--quiet", f"--container={client.CONTAINER}"]
    argv = session.kubectl("exec", pod, *flags, "--", *client.shell(secret, arguments or ()))
    # Python ignores this signal, and kubectl would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execvp(argv[0], argv)
