"""`pilotage connect`: run the engine's shell in a member, through `kubectl exec`."""

import os
import signal
import sys
from typing import Annotated

import typer

from pilotage.cli import clusters
from pilotage.cli.session import Session, verb
from pilotage.engines.mysql import names as mysql
from pilotage.engines.mysql.superuser import shell as superuser_shell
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
    superuser: Annotated[
        bool,
        typer.Option("--superuser", help="MySQL, for emergencies: full rights, past every safeguard."),
    ] = False,
    member: Annotated[
        str | None,
        typer.Option("--member", metavar="POD", help="With --superuser: this member. Default: the primary."),
    ] = None,
) -> None:
    """Open the engine's own shell, logged in."""
    if superuser and user is not None:
        raise typer.BadParameter("give --superuser or --user, not both")
    if member is not None and not superuser:
        raise typer.BadParameter("--member needs --superuser: other logins go through the Service")
    cluster = await clusters.find(session.kube, session.namespace, name)
    client = cluster.engine.client
    if superuser and client.name != mysql.ENGINE:
        raise Refusal(f"--superuser is for MySQL. In a {cluster.kind.name}, the admin has full rights.")
    if superuser:
        shell = superuser_shell(arguments or ())
    else:
        shell = client.shell(client.credentials(cluster.model, user), arguments or ())
    if member is None:
        pod = await _choose_pod(session.kube, cluster, " Choose a member with --member." if superuser else "")
    else:
        pod = await _require_pod(session.kube, cluster, member)
    flags = [*_stream_flags(client.prompts(arguments or ())), "--quiet", f"--container={client.name}"]
    argv = session.kubectl("exec", pod, *flags, "--", *shell)
    # Python ignores this signal, and kubectl would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execvp(argv[0], argv)


async def _choose_pod(kube: Kube, cluster: clusters.FoundCluster, advice: str) -> str:
    """Return the pod to run the shell in: the primary, or else a ready member, healthy if possible."""
    client = cluster.engine.client
    if client.has_primary:
        pod, _ = await client.primary(kube, cluster.namespace, cluster.name)
    else:
        serving = [member for member in await clusters.members(kube, cluster) if member.ready]
        pod = max(serving, key=lambda member: member.healthy).name if serving else ""
    if not pod or cluster.model.spec.stopped:
        missing = "primary" if client.has_primary else "ready member"
        raise Refusal(
            f"{cluster.name} has no {missing} now: `pilotage status {cluster.name}` says why.{advice}"
        )
    return pod


async def _require_pod(kube: Kube, cluster: clusters.FoundCluster, name: str) -> str:
    running = [member.name for member in await clusters.members(kube, cluster) if member.pod]
    if name not in running:
        raise Refusal(f"{cluster.name} has no pod {name!r}: it has {', '.join(running) or 'none'}.")
    return name


def _stream_flags(prompts: bool) -> list[str]:
    """Return the flags that attach stdin and a terminal to `kubectl exec`, as far as the shell needs them."""
    if not sys.stdin.isatty():
        return ["--stdin"]
    if not prompts:  # The shell would take the terminal for a pipe, and wait for its end.
        return []
    return ["--stdin", "--tty"] if sys.stdout.isatty() else ["--stdin"]
