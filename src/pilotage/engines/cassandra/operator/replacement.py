"""What becomes of a node whose volume is lost.

Invariant: it is replaced or removed only while every node that still has its volume is up and sees it
down. Where two are lost, a quorum's writes may be, and only a person decides to go on.
"""

from pilotage.cluster.actions import Record
from pilotage.controller.result import Wait
from pilotage.engines.cassandra.operator import gates, replication, scale_down, scale_up, tasks
from pilotage.engines.cassandra.operator.state import Ring
from pilotage.engines.cassandra.orders import Task


def mend(ring: Ring) -> Record | Wait | None:
    if not ring.lost:
        return None
    if not ring.others(ring.lost):
        message = (
            "Every volume is empty, though the ring has had data. Restore the volumes, or delete the cluster"
        )
        return Wait("VolumesLost", f"{message} with deletionPolicy Delete and create it again.")
    if wait := gates.heard(ring, ring.lost):
        return wait
    for name in ring.lost:
        if scale_down.absent(ring, name):
            return scale_down.forget(ring, name)
    allowed = [name for name in ring.lost if _alone(ring, name) or _asked_for(ring, name)]
    if not allowed:
        message = f"{', '.join(ring.lost)} have lost their volumes, and acknowledged writes may have gone with them."
        return Wait(
            "VolumesLost", f"{message} Restore the volumes, or go on with `pilotage replace {ring.lost[0]}`."
        )
    return _mend(ring, max(allowed, key=lambda name: bool(ring.report(name).volume.id)))


def _mend(ring: Ring, name: str) -> Record | Wait:
    node = ring.nodes[name]
    for witness in ring.others(ring.lost):
        sight = ring.report(witness).sight
        if node.host_id not in sight.down:
            return Wait("NodeStillUp", f"Waiting for {witness} to see the lost node of {name} as down.")
        # A node that died as it left stays listed as leaving.
        if set(sight.changing) - {sight.owners.get(node.host_id)}:
            return gates.still(ring, ring.lost) or Wait("RangesMoving", "Waiting for ranges to stop moving.")
    dying = any(ring.report(each).sight.changing for each in ring.others(ring.lost))
    unwanted = scale_down.surplus(ring)[:1] == [name] and not gates.unchanged(ring)
    if (unwanted or dying) and not replication.needs(ring, name):
        return tasks.give(ring, Task(kind="RemoveNode", target=node.host_id))
    return scale_up.enter(ring, "Replace", name, node.place, node.host_id)


def _alone(ring: Ring, name: str) -> bool:
    """No other node is lost, nor still lacks what it missed when it was replaced."""
    stale = any(task.kind == "Resync" and task.member != name for task in ring.memory.owed)
    return ring.lost == [name] and not stale


def _asked_for(ring: Ring, name: str) -> bool:
    return any(each.spec.replace and each.spec.replace.member == name for each in ring.view.operations)
