"""Takes a node out of the ring, and then lets its volume go.

Lowering a StatefulSet's replicas would stop a node that still owns ranges. So the node is decommissioned
first, and its pod and volume stay until the record lists the member as released. A decommission can be cut
short at any point, so the node's own word that it has left is not enough.

Invariant: no node leaves while a keyspace needs it for its replication factor. A member is released only
when every other node reports a ring without it, and it says so too or has lost its volume. The last member in
another cluster's ring has no witness, and goes by its own word: its datacenter holds nothing.

Example: the pool a goes from four replicas to three.

1. `shrink` checks the replication factors and the others' free space, and assigns a-3 a `Decommission`.
2. a-3 streams its ranges away, and reports that it has left.
3. Once a-0, a-1 and a-2 no longer list its host ID, `record_departure` moves it from `nodes` to `released`.
4. The StatefulSet shrinks and the volume is deleted. `release` then drops a-3 from the record.
"""

from msgspec.structs import replace

from pilotage.api import meta
from pilotage.api.reasons import Reason
from pilotage.cluster.actions import Record
from pilotage.cluster.plan import nodepools
from pilotage.controller.result import Wait
from pilotage.engines.cassandra import names
from pilotage.engines.cassandra.operator import gates, replication, tasks
from pilotage.engines.cassandra.operator.state import Ring
from pilotage.engines.cassandra.orders import OUT, Task


def surplus(ring: Ring) -> list[str]:
    """Return the nodes that the spec no longer wants, in the order of leaving: from the highest ordinal."""
    return sorted((name for name in ring.nodes if name not in ring.wanted), key=meta.ordinal, reverse=True)


def shrink(ring: Ring) -> Record | Wait | None:
    """Decommission the next surplus node that can go, once every wanted member has joined."""
    releasable = [name for name in surplus(ring) if _may_leave(ring, ring.nodes[name].place.datacenter)]
    if not releasable or not ring.wanted.keys() <= ring.nodes.keys():
        return None
    if wait := gates.place_changed(ring) or gates.task_blocked(ring):
        return wait
    holds = [replication.still_needed(ring, name) or _no_room(ring, name) for name in releasable]
    if all(holds):
        return holds[0]
    name = releasable[holds.index(None)]
    last = ring.nodes_in(ring.nodes[name].place.datacenter) == [name]
    task = Task(kind="Decommission", member=name, target=ring.nodes[name].host_id, last=last)
    return replication.lower_before_leaving(ring, name) or tasks.assign(ring, task)


def _may_leave(ring: Ring, datacenter: str) -> bool:
    """Say whether nodes may leave this datacenter. One that goes whole must be closed first."""
    return bool(ring.wanted_in(datacenter)) or datacenter in ring.datacenters_at("closing")


def _no_room(ring: Ring, name: str) -> Wait | None:
    """Wait if another node of the datacenter has no room for its share of this node's data.

    Twice an even share allows for bad luck and compaction.
    """
    datacenter = ring.nodes[name].place.datacenter
    if datacenter in ring.datacenters_at("closing"):
        return None
    load = ring.report(name).load
    rest = [other for other in ring.nodes_in(datacenter) if other != name]
    for other in rest:
        if ring.report(other).free < min(load, 2 * load // len(rest)):
            return Wait(
                Reason.NO_ROOM,
                f"{other} has too little free space for the data of {name}: raise storage.size.",
            )
    return None


def finish_departure(ring: Ring) -> Record | None:
    """Assign a `Decommission` to a node that has already left, so that the record catches up.

    It may have left just as its task was taken back, or by `nodetool decommission`.
    """
    for name, node in ring.nodes.items():
        if ring.report(name).left and name not in ring.lost:
            return tasks.assign(ring, Task(kind="Decommission", member=name, target=node.host_id))
    return None


def track(ring: Ring, task: Task) -> Record | Wait:
    """Return the next step of a `Decommission` or `RemoveNode`: record its end, put it off, or wait."""
    name = next(name for name, node in ring.nodes.items() if node.host_id == task.target)
    report = ring.report(name)
    if is_gone(ring, name) and (report.left or name in ring.lost or task.kind == "RemoveNode"):
        return record_departure(ring, name)
    if report.left and ring.spec.external_seeds and not ring.nodes_except([name]):
        return record_departure(ring, name)
    if report.left and name not in ring.lost:
        return gates.down_or_stale(ring, [name, *ring.lost]) or Wait(
            Reason.DECOMMISSIONING, f"Waiting for the ring to drop {name}."
        )
    in_the_way = [lost for lost in ring.lost if lost != name or task.kind == "Decommission"]
    refused = report.error and report.sight.mode == "NORMAL" and replication.still_needed(ring, name)
    if in_the_way or refused:
        return ring.update_record(
            Reason.TASK_DEFERRED, f"This task is put off until later: {tasks.describe(task)}", task=None
        )
    return tasks.progress(ring, task)


def is_gone(ring: Ring, name: str) -> bool:
    """Say whether the node is proven gone: all the others are up, list one another, and do not list it."""
    ignoring = [name, *ring.lost]
    rings = [ring.report(other).sight.owners for other in ring.nodes_except(ignoring)]
    return (
        bool(rings)
        and not gates.down_or_stale(ring, ignoring)
        and all(ring.nodes[name].host_id not in owners for owners in rings)
    )


def record_departure(ring: Ring, name: str) -> Record:
    """Take a node that has left out of the record, and add the tasks that its leaving calls for."""
    datacenter = ring.nodes[name].place.datacenter
    record = ring.record
    # Its ranges are now the others', and were repaired no later than the ring was.
    nodes = {other: replace(ring.nodes[other], repaired=ring.repaired) for other in ring.nodes_except([name])}
    # A node that did not hand its data over may have had writes that only one other has.
    owed = tasks.owed_with(ring, "Repair", [] if ring.report(name).left else nodes)
    stages = dict(record.datacenters)
    if ring.nodes_in(datacenter) == [name]:
        del stages[datacenter]
        naming = [
            keyspace
            for keyspace, factors in ring.keyspaces.items()
            if datacenter in factors and len(factors) > 1
        ]
        factors = {keyspace: {datacenter: OUT} for keyspace in {*naming, names.AUTH}}
        owed = (Task(kind="Replicate", factors=factors), *owed)
    # Only the top of a pool can go. An empty volume lower down joins as a new node.
    releasable = ring.report(name).left and not any(_is_above(other, name) for other in nodes)
    return ring.update_record(
        "Left",
        f"{name} has left the ring.",
        task=None,
        nodes=nodes,
        datacenters=stages,
        owed=tuple(task for task in owed if nodes and task.member != name),
        released=(*record.released, name) if releasable else record.released,
    )


def _is_above(other: str, name: str) -> bool:
    """Say whether `other` has a higher ordinal than `name` in the same pool."""
    return nodepools.set_of(other) == nodepools.set_of(name) and meta.ordinal(other) > meta.ordinal(name)


def release(ring: Ring) -> Record | None:
    """Release a member that is neither wanted nor in the ring, and forget it once its objects are gone."""
    released = ring.record.released
    task = ring.record.task
    if gone := [name for name in released if name not in ring.view.members]:
        rest = tuple(name for name in released if name not in gone)
        return ring.update_record(
            Reason.MEMBER_REMOVED, f"The pod and volume of {', '.join(gone)} are gone.", released=rest
        )
    in_use = {*ring.wanted, *ring.nodes, *released, task.member if task else ""}
    for name, member in ring.view.members.items():
        if name not in in_use and member.has_volume and _is_outside_ring(ring, name):
            return ring.update_record(
                Reason.MEMBER_RELEASED,
                f"{name} is not in the ring, so its pod and volume can go.",
                released=(*released, name),
            )
    return None


def _is_outside_ring(ring: Ring, name: str) -> bool:
    """Say whether a member is proven not to be in the ring.

    Either its volume says that no server ever ran on it, or every node of the ring is some other member.
    """
    volume = ring.report(name).volume
    if ring.is_fresh(name) and volume.id and not volume.place:
        return True
    recorded = {node.host_id for node in ring.nodes.values()}
    accounted = all(ring.report(other).sight.owners.keys() == recorded for other in ring.nodes)
    return bool(ring.nodes) and accounted and not gates.down_or_stale(ring) and not gates.ranges_moving(ring)
