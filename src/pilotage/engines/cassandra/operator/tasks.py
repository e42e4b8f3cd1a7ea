"""Assigns the ring's one task, and takes it back.

`scale_up` and `scale_down` track the tasks that change the ring's members. All others, such as repairs and
cleanups, are maintenance. They wait in the record's `owed` list, and are tracked here.

Invariant: the record holds at most one task, and a node works only on the task that the record holds.
Maintenance that is taken back unfinished is owed again.
"""

from collections.abc import Iterable
from typing import Any, NamedTuple

from msgspec.structs import replace

from pilotage.api.reasons import Reason
from pilotage.cluster.actions import Record
from pilotage.cluster.plan import pools
from pilotage.controller.result import Wait
from pilotage.engines.cassandra.operator import gates
from pilotage.engines.cassandra.operator.state import Ring
from pilotage.engines.cassandra.orders import Task


class Wording(NamedTuple):
    """How a kind of task is shown in Events and conditions."""

    reason: str
    activity: str  # What the member does.


WORDING = {
    "Found": Wording("Founding", "founds the ring"),
    "Join": Wording("Joining", "joins the ring"),
    "Replace": Wording("Replacing", "takes the place of its lost node {target}"),
    "Decommission": Wording("Decommissioning", "hands its data over and leaves the ring"),
    "RemoveNode": Wording(Reason.REMOVING_NODE, "removes the dead node {target} from the ring"),
    "CreateKeyspace": Wording("Replicating", "creates the keyspace {keyspaces}"),
    "Replicate": Wording("Replicating", "changes the replication of {keyspaces}"),
    "Rebuild": Wording("Rebuilding", "streams its data from {target}"),
    "Cleanup": Wording(Reason.CLEANING_UP, "drops the data that it no longer owns"),
    "Repair": Wording("Repairing", "repairs its primary ranges"),
    "Resync": Wording("Repairing", "repairs all its ranges"),
    "SurvivorRepair": Wording(
        "Repairing", "repairs the ranges of the lost node {target} with their other replicas"
    ),
    "Snapshot": Wording("Snapshotting", "takes the snapshot {target}"),
    "Rewrite": Wording("UpgradingSSTables", "rewrites its SSTables in the new format"),
}


def describe(task: Task) -> str:
    """Say in one sentence who does what."""
    activity = WORDING[task.kind].activity.format(target=task.target, keyspaces=", ".join(task.factors))
    return f"{task.member} {activity}{f' of {task.keyspace}' if task.keyspace else ''}."


def assign(ring: Ring, task: Task, **changes: Any) -> Record:
    """Make this the record's task, under a new serial. A task with no member goes to the coordinator."""
    task = replace(task, member=task.member or ring.coordinator, serial=ring.record.serial + 1)
    action = ring.update_record(WORDING[task.kind].reason, describe(task), task=task, **changes)
    return replace(action, routine=task.routine)


def owed_with(ring: Ring, kind: str, members: Iterable[str], target: str = "") -> tuple[Task, ...]:
    """Return the owed tasks, with one of this kind added for each member that does not owe it yet."""
    more = (Task(kind=kind, member=name, target=target) for name in members)
    return (*ring.record.owed, *(task for task in more if task not in ring.record.owed))


def is_owed(ring: Ring, *kinds: str) -> bool:
    """Say whether a task of one of these kinds is in progress or owed."""
    return any(task and task.kind in kinds for task in (ring.record.task, *ring.record.owed))


def assign_owed(ring: Ring, cleanups: bool) -> Record | Wait | None:
    """Assign the first owed cleanup, or the first owed task of any other kind.

    Cleanups are apart, since they wait for the last of several joins.
    """
    for task in ring.record.owed:
        if (task.kind == "Cleanup") == cleanups:
            rest = tuple(other for other in ring.record.owed if other is not task)
            return gates.task_blocked(ring) or assign(ring, task, owed=rest)
    return None


def assign_due_repair(ring: Ring) -> Record | None:
    """Assign the scheduled repair that has waited longest.

    A report counts only if it answers the present orders.
    """
    overdue = [name for name in ring.nodes if ring.is_fresh(name) and ring.report(name).repair_due]
    if not overdue or gates.task_blocked(ring):
        return None
    name = min(overdue, key=lambda member: ring.nodes[member].repaired)
    return assign(ring, Task(kind="Repair", member=name, routine=True))


def track(ring: Ring, task: Task, other_work: bool) -> Record | Wait:
    """Return the next step of a maintenance task: record its end, put it off, or wait.

    It is put off when a node is down. When other work is waiting, so is a scheduled repair or a task that
    fails.
    """
    report = ring.report(task.member)
    if report.done == task.serial and ring.is_fresh(task.member):
        nodes = dict(ring.nodes)
        if task.kind == "Repair":
            nodes[task.member] = replace(nodes[task.member], repaired=report.began)
        action = ring.update_record(f"{task.kind}Done", f"Done: {describe(task)}", task=None, nodes=nodes)
        return replace(action, routine=task.routine)
    if ring.lost or gates.node_down(ring) or (other_work and (task.routine or report.error)):
        again = () if task.routine else (replace(task, serial=0, member=_owner(task)),)
        return ring.update_record(
            Reason.TASK_DEFERRED,
            f"This task is put off until later: {describe(task)}",
            task=None,
            owed=again + ring.record.owed,
        )
    return progress(ring, task)


def _owner(task: Task) -> str:
    """Return the member that owes a task which was put off.

    One that needs CQL goes to whoever is coordinator by then.
    """
    return "" if task.factors else task.member


def progress(ring: Ring, task: Task) -> Wait:
    """Say how a task is going, or what keeps its member from it."""
    member = ring.view.member(task.member)
    report = ring.report(task.member)
    if not member.report or member.stuck or (member.node and not member.node.ready):
        return pools.why_unhealthy(member)
    if report.error:
        return Wait(f"{task.kind}Failed", f"{describe(task)} It failed, and is tried again: {report.error}")
    detail = report.progress
    if not detail and not member.report.healthy:
        detail = member.report.message
    return Wait(WORDING[task.kind].reason, f"{describe(task)} {detail}".strip())
