"""Replaces or removes a node whose volume is lost.

A write that a quorum acknowledged may be on the lost node and on only one other. The node that takes over a
range streams it from one replica, which may be the third, and a quorum read would then miss the write. So the
surviving replicas are repaired first.

Invariant: it is replaced or removed only while every node that still has its volume is up and sees it
down, and after that repair. Where two are lost, a quorum's writes may be, and only a person decides to go on.
"""

from msgspec.structs import replace

from pilotage.api.reasons import Reason
from pilotage.cluster.actions import Record
from pilotage.cluster.plan.rollout import has_current_pilot
from pilotage.controller.result import Wait
from pilotage.engines.cassandra.operator import gates, replication, scale_down, scale_up, tasks, upgrade
from pilotage.engines.cassandra.operator.state import Ring
from pilotage.engines.cassandra.orders import Task


def replace_lost(ring: Ring) -> Record | Wait | None:
    """Return the next step for the lost nodes, if there are any."""
    if back := [name for name, node in ring.nodes.items() if node.survivors and name not in ring.lost]:
        nodes = ring.nodes | {back[0]: replace(ring.nodes[back[0]], survivors=())}
        return ring.update_record(Reason.TASK_ABANDONED, f"{back[0]} has its volume back.", nodes=nodes)
    if not ring.lost:
        return None
    if not ring.nodes_except(ring.lost):
        message = (
            "Every volume is empty, though the ring has had data. Restore the volumes, or delete the cluster"
        )
        return Wait(Reason.VOLUMES_LOST, f"{message} with deletionPolicy Delete and create it again.")
    if wait := gates.down_or_stale(ring, ring.lost):
        return wait
    for name in ring.lost:
        if scale_down.is_gone(ring, name):
            return scale_down.record_departure(ring, name)
    allowed = [name for name in ring.lost if _is_only_loss(ring, name) or _replace_requested(ring, name)]
    if not allowed:
        message = f"{', '.join(ring.lost)} have lost their volumes, and acknowledged writes may have gone with them."
        return Wait(
            Reason.VOLUMES_LOST,
            f"{message} Restore the volumes, or go on with `pilotage replace {ring.lost[0]}`.",
        )
    return _replace_or_remove(ring, max(allowed, key=lambda name: bool(ring.report(name).volume.id)))


def _replace_or_remove(ring: Ring, name: str) -> Record | Wait:
    """Assign the task that replaces a lost node, or that removes it if it was to leave anyway."""
    node = ring.nodes[name]
    for witness in ring.nodes_except(ring.lost):
        sight = ring.report(witness).sight
        if node.host_id not in sight.down:
            return Wait(
                Reason.NODE_STILL_UP, f"Waiting for {witness} to see the lost node of {name} as down."
            )
        # A node that died as it left stays listed as leaving.
        if set(sight.changing) - {sight.owners.get(node.host_id)}:
            return gates.ranges_moving(ring, ring.lost) or Wait(
                Reason.RANGES_MOVING, "Waiting for ranges to stop moving."
            )
    if survivor := _next_survivor(ring, name):
        peers = tuple(ring.nodes[other].host_id for other in ring.nodes_except(ring.lost))
        return tasks.assign(
            ring, Task(kind="SurvivorRepair", member=survivor, target=node.host_id, known=peers)
        )
    was_leaving = any(ring.report(other).sight.changing for other in ring.nodes_except(ring.lost))
    unwanted = scale_down.surplus(ring)[:1] == [name] and not gates.place_changed(ring)
    if (unwanted or was_leaving) and not replication.still_needed(ring, name):
        return tasks.assign(ring, Task(kind="RemoveNode", target=node.host_id))
    return scale_up.assign_entry(ring, "Replace", name, node.place, node.host_id)


def _next_survivor(ring: Ring, name: str) -> str:
    """Return a member that has yet to repair the lost node's ranges, or "".

    There is none if an earlier release's pilot cannot do it, or if the servers' series differ and so cannot repair.
    """
    members = [ring.view.member(other) for other in ring.nodes_except(ring.lost)]
    series = {upgrade.series(member.report.version) for member in members if member.report}
    if len(series) > 1 or not all(map(has_current_pilot, members)):
        return ""
    return next((member.name for member in members if member.name not in ring.nodes[name].survivors), "")


def track_repair(ring: Ring, task: Task) -> Record | Wait:
    """Return the next step of a `SurvivorRepair`: record its end, put it off, or wait."""
    name = next(name for name, node in ring.nodes.items() if node.host_id == task.target)
    node = ring.nodes[name]
    peer_lost = any(ring.nodes[other].host_id in task.known for other in ring.lost)
    if name not in ring.lost or peer_lost or gates.node_down(ring, ring.lost):
        message = f"This task is put off until later: {tasks.describe(task)}"
        return ring.update_record(Reason.TASK_DEFERRED, message, task=None)
    if ring.report(task.member).done != task.serial or not ring.is_fresh(task.member):
        return tasks.progress(ring, task)
    nodes = ring.nodes | {name: replace(node, survivors=(*node.survivors, task.member))}
    return ring.update_record(
        Reason.SURVIVOR_REPAIR_DONE, f"Done: {tasks.describe(task)}", task=None, nodes=nodes
    )


def _is_only_loss(ring: Ring, name: str) -> bool:
    """Say whether no other node is lost, or still lacks the writes that it missed when it was replaced."""
    unaltered = {
        keyspace for task in ring.record.owed for keyspace in task.factors
    }  # Their repair comes first.
    stale = any(
        task.kind == "Resync" and task.member != name and task.keyspace not in unaltered
        for task in ring.record.owed
    )
    return ring.lost == [name] and not stale


def _replace_requested(ring: Ring, name: str) -> bool:
    return any(
        operation.spec.replace and operation.spec.replace.member == name for operation in ring.view.operations
    )
