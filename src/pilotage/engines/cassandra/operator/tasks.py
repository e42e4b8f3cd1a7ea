"""Handing out the ring's one task, and taking it back.

Invariant: the record holds at most one task, and a node works only on the task that the record holds.
A chore that is taken back unfinished is owed again.
"""

from collections.abc import Iterable
from typing import Any

from msgspec.structs import replace

from pilotage.cluster.actions import Record
from pilotage.cluster.plan import pools
from pilotage.controller.result import Wait
from pilotage.engines.cassandra.operator import gates
from pilotage.engines.cassandra.operator.state import Ring
from pilotage.engines.cassandra.orders import Task

# The reason of the Event and the condition, and what the member does.
WORDS = {
    "Found": ("Founding", "founds the ring"),
    "Join": ("Joining", "joins the ring"),
    "Replace": ("Replacing", "takes the place of its lost node {target}"),
    "Decommission": ("Decommissioning", "hands its data over and leaves the ring"),
    "RemoveNode": ("RemovingNode", "removes the dead node {target} from the ring"),
    "Replicate": ("Replicating", "changes the replication of {keyspaces}"),
    "Rebuild": ("Rebuilding", "streams its data from {target}"),
    "Cleanup": ("CleaningUp", "drops the data that it no longer owns"),
    "Repair": ("Repairing", "repairs its primary ranges"),
    "Resync": ("Repairing", "repairs all its ranges"),
    "Snapshot": ("Snapshotting", "takes the snapshot {target}"),
    "Rewrite": ("UpgradingSSTables", "rewrites its SSTables in the new format"),
}


def sentence(task: Task) -> str:
    return (
        f"{task.member} {WORDS[task.kind][1].format(target=task.target, keyspaces=', '.join(task.factors))}."
    )


def give(ring: Ring, task: Task, **changes: Any) -> Record:
    task = replace(task, member=task.member or ring.coordinator, serial=ring.memory.serial + 1)
    action = ring.write(WORDS[task.kind][0], sentence(task), task=task, **changes)
    return replace(action, routine=task.routine)


def owe(ring: Ring, kind: str, members: Iterable[str], target: str = "") -> tuple[Task, ...]:
    """What is owed, with one more chore for each of these."""
    more = (Task(kind=kind, member=name, target=target) for name in members)
    return (*ring.memory.owed, *(task for task in more if task not in ring.memory.owed))


def owes(ring: Ring, *kinds: str) -> bool:
    return any(task and task.kind in kinds for task in (ring.memory.task, *ring.memory.owed))


def pay(ring: Ring, cleanups: bool) -> Record | Wait | None:
    """Cleanups are apart, since they wait for the last of several joins."""
    for task in ring.memory.owed:
        if (task.kind == "Cleanup") == cleanups:
            rest = tuple(each for each in ring.memory.owed if each is not task)
            return gates.settled(ring) or give(ring, task, owed=rest)
    return None


def due(ring: Ring) -> Record | None:
    """The scheduled repair that has waited longest. A pilot's word counts only for its present orders."""
    waiting = [name for name in ring.nodes if ring.fresh(name) and ring.report(name).repair_due]
    if not waiting or gates.settled(ring):
        return None
    name = min(waiting, key=lambda each: ring.nodes[each].repaired)
    return give(ring, Task(kind="Repair", member=name, routine=True))


def follow(ring: Ring, task: Task, wanted_elsewhere: bool) -> Record | Wait:
    """For a chore: a task that leaves the ring's members as they are."""
    report = ring.report(task.member)
    if report.done == task.serial and ring.fresh(task.member):
        nodes = dict(ring.nodes)
        if task.kind == "Repair":
            nodes[task.member] = replace(nodes[task.member], repaired=report.began)
        action = ring.write(f"{task.kind}Done", f"Done: {sentence(task)}", task=None, nodes=nodes)
        return replace(action, routine=task.routine)
    if ring.lost or gates.whole(ring) or (wanted_elsewhere and (task.routine or report.error)):
        again = () if task.routine else (replace(task, serial=0, member=_owner(task)),)
        return ring.write(
            "TaskDeferred", f"Put off: {sentence(task)}", task=None, owed=again + ring.memory.owed
        )
    return waiting(ring, task)


def _owner(task: Task) -> str:
    return "" if task.kind == "Replicate" else task.member


def waiting(ring: Ring, task: Task) -> Wait:
    member, report = ring.view.member(task.member), ring.report(task.member)
    if not member.report or member.stuck or (member.node and not member.node.ready):
        return pools.trouble(member)
    if report.error:
        return Wait(f"{task.kind}Failed", f"{sentence(task)} It failed, and is tried again: {report.error}")
    detail = report.progress or ("" if member.report.healthy else member.report.message)
    return Wait(WORDS[task.kind][0], f"{sentence(task)} {detail}".strip())
