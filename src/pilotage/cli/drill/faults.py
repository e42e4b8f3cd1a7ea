"""The faults that a drill can inject."""

import asyncio
import contextlib
from collections.abc import AsyncIterator
from enum import StrEnum
from subprocess import DEVNULL, PIPE

from pilotage.cli import operations
from pilotage.cli.clusters import FoundCluster, Member
from pilotage.cli.drill.writers import last_error_line
from pilotage.cli.output import say
from pilotage.cli.session import Session
from pilotage.errors import Refusal
from pilotage.kube import kinds


class Fault(StrEnum):
    """The values of `drill --fault`."""

    CRASH = "crash"
    DELETE_POD = "delete-pod"
    SWITCHOVER = "switchover"
    CUT = "cut"
    NODE_CRASH = "node-crash"


# The lab's action, and the one that undoes it.
ON_NODES = {Fault.CUT: ("cut", "heal"), Fault.NODE_CRASH: ("crash", "boot")}


def description(fault: Fault, victim: Member, is_primary: bool) -> str:
    """Say what a fault will do, as a phrase that can follow "This will"."""
    if is_primary:
        return {
            Fault.CRASH: f"kill the server of the primary, {victim.name}, with SIGKILL",
            Fault.DELETE_POD: f"delete the primary's pod, {victim.name}",
            Fault.SWITCHOVER: f"move the primary away from {victim.name}",
            Fault.CUT: f"cut the primary's node, {victim.node}, off the network",
            Fault.NODE_CRASH: f"crash the primary's node, {victim.node}",
        }[fault]
    return {
        Fault.CRASH: f"kill the server of {victim.name} with SIGKILL",
        Fault.DELETE_POD: f"delete the pod {victim.name}",
        Fault.CUT: f"cut {victim.node}, where {victim.name} runs, off the network",
        Fault.NODE_CRASH: f"crash {victim.node}, where {victim.name} runs",
    }[fault]


def require_lab(session: Session, fault: Fault) -> None:
    """Refuse unless the session's cluster is the lab, the only place where nodes can be cut or crashed."""
    from pilotage.lab import control, layout

    if not control.inside() or session.kube.server not in (site.api for site in layout.SITES.values()):
        raise Refusal(f"The fault {fault} works only on the lab's cluster, inside `pilotage lab run --`.")


@contextlib.asynccontextmanager
async def injected(
    session: Session, cluster: FoundCluster, victim: Member, fault: Fault
) -> AsyncIterator[None]:
    """Inject a fault on entry. On exit, undo it if it is a fault of a node."""
    if fault not in ON_NODES:
        await _inject_into_member(session, cluster, victim, fault)
        yield
        return
    from pilotage.lab import control

    action, undo = ON_NODES[fault]
    try:
        # Not in a thread: an interruption must not let the undoing overtake the fault.
        control.fault(action, victim.node)
        yield
    finally:
        say(f"Bringing {victim.node} back")
        control.fault(undo, victim.node)


async def _inject_into_member(session: Session, cluster: FoundCluster, victim: Member, fault: Fault) -> None:
    assert victim.pod
    if fault is Fault.SWITCHOVER:
        operations.require_success(await operations.run(session.kube, cluster, "switchover", {}))
    elif fault is Fault.DELETE_POD:
        await session.kube.delete(
            kinds.POD, cluster.namespace, victim.name, uid=victim.pod["metadata"]["uid"]
        )
    else:
        client = cluster.engine.client
        argv = session.kubectl("exec", victim.name, f"--container={client.name}", "--", *client.crash())
        process = await asyncio.create_subprocess_exec(*argv, stdin=DEVNULL, stdout=DEVNULL, stderr=PIPE)
        _, stderr = await process.communicate()
        if process.returncode:
            raise Refusal(f"The server of {victim.name} could not be killed: {last_error_line(stderr)}.")
