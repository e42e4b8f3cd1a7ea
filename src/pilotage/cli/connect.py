"""`pilotage connect`."""

import os
import signal
import sys
from typing import Annotated

import typer

from pilotage.cli import clusters
from pilotage.cli.session import Session, verb
from pilotage.errors import Refusal
from pilotage.kube.client import Kube


@verb
async def connect(
    session: Session,
    name: clusters.NameArgument,
    arguments: Annotated[
        list[str] | None,
        typer.Argument(metavar="[-- ARGS]", help="For the shell; for a search cluster, METHOD PATH [BODY]."),
    ] = None,
    user: Annotated[
        str | None,
        typer.Option("--user", "-u", metavar="NAME", help="One of spec.users. Default: the admin."),
    ] = None,
) -> None:
    """Open the engine's own shell, logged in."""
    cluster = await clusters.find(session.kube, session.namespace, name)
    client = cluster.engine.client
    secret = client.credentials(cluster.model, user)
    pod = await _entrance(session.kube, cluster)
    flags = [*_streams(client.prompts(arguments or ())), "--quiet", f"--container={client.name}"]
    argv = session.kubectl("exec", pod, *flags, "--", *client.shell(secret, arguments or ()))
    # Python ignores this signal, and kubectl would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execvp(argv[0], argv)


async def _entrance(kube: Kube, cluster: clusters.Found) -> str:
    """The pod in which the shell runs."""
    client = cluster.engine.client
    if client.has_primary:
        pod, _ = await client.primary(kube, cluster.namespace, cluster.name)
    else:
        serving = [each for each in await clusters.members(kube, cluster) if each.ready]
        pod = max(serving, key=lambda each: each.well).name if serving else ""
    if not pod or cluster.model.spec.stopped:
        lack = "primary" if client.has_primary else "ready member"
        raise Refusal(f"{cluster.name} has no {lack} now: `pilotage status {cluster.name}` says why.")
    return pod


def _streams(prompts: bool) -> list[str]:
    if not sys.stdin.isatty():
        return ["--stdin"]
    if not prompts:  # The shell would take the terminal for a pipe, and wait for its end.
        return []
    return ["--stdin", "--tty"] if sys.stdout.isatty() else ["--stdin"]
