"""How a node leaves the ring, and its volume is let go.

Invariant: no node leaves while a keyspace needs it for its replication factor. A member is released only
when every other node gives a ring that lacks it, and it says so too or has no volume left to speak from. The
last member in another cluster's ring has no witness, and goes by its own word: its datacenter holds nothing.
"""

from msgspec.structs import replace

from pilotage.api import meta
from pilotage.cluster.actions import Record
from pilotage.cluster.plan import nodepools
from pilotage.controller.result import Wait
from pilotage.engines.cassandra import names
from pilotage.engines.cassandra.operator import gates, replication, tasks
from pilotage.engines.cassandra.operator.state import Ring
from pilotage.engines.cassandra.orders import OUT, Task


def surplus(ring: Ring) -> list[str]:
    """In the order of leaving, which is from the highest ordinal."""
    return sorted((name for name in ring.nodes if name not in ring.wanted), key=meta.ordinal, reverse=True)


def shrink(ring: Ring) -> Record | Wait | None:
    going = [name for name in surplus(ring) if _may_go(ring, ring.nodes[name].place.datacenter)]
    if not going or not ring.wanted.keys() <= ring.nodes.keys():
        return None
    if wait := gates.unchanged(ring) or gates.settled(ring):
        return wait
    holds = [replication.needs(ring, name) or _no_room(ring, name) for name in going]
    if all(holds):
        return holds[0]
    name = going[holds.index(None)]
    last = ring.within(ring.nodes[name].place.datacenter) == [name]
    task = Task(kind="Decommission", member=name, target=ring.nodes[name].host_id, last=last)
    return replication.make_way(ring, name) or tasks.give(ring, task)


def _may_go(ring: Ring, datacenter: str) -> bool:
    """A datacenter that goes whole is closed first."""
    return bool(ring.wanted_within(datacenter)) or datacenter in ring.having("closing")


def _no_room(ring: Ring, name: str) -> Wait | None:
    """Each of the rest gets a share of its data. Twice an even one allows for bad luck and compaction."""
    datacenter, load = ring.nodes[name].place.datacenter, ring.report(name).load
    rest = (
        []
        if datacenter in ring.having("closing")
        else [each for each in ring.within(datacenter) if each != name]
    )
    for other in rest:
        if ring.report(other).free < min(load, 2 * load // len(rest)):
            return Wait(
                "NoRoom", f"{other} has too little free space for the data of {name}: raise storage.size."
            )
    return None


def finish_begun(ring: Ring) -> Record | None:
    """A node that left just as its task was taken back, or by `nodetool decommission`."""
    for name, node in ring.nodes.items():
        if ring.report(name).left and name not in ring.lost:
            return tasks.give(ring, Task(kind="Decommission", member=name, target=node.host_id))
    return None


def follow(ring: Ring, task: Task) -> Record | Wait:
    name = next(name for name, node in ring.nodes.items() if node.host_id == task.target)
    report = ring.report(name)
    if absent(ring, name) and (report.left or name in ring.lost or task.kind == "RemoveNode"):
        return forget(ring, name)
    if report.left and ring.spec.external_seeds and not ring.others([name]):
        return forget(ring, name)
    if report.left and name not in ring.lost:
        return gates.heard(ring, [name, *ring.lost]) or Wait(
            "Decommissioning", f"Waiting for the ring to drop {name}."
        )
    in_the_way = [each for each in ring.lost if each != name or task.kind == "Decommission"]
    refused = report.error and report.sight.mode == "NORMAL" and replication.needs(ring, name)
    if in_the_way or refused:
        return ring.write("TaskDeferred", f"Put off: {tasks.sentence(task)}", task=None)
    return tasks.waiting(ring, task)


def absent(ring: Ring, name: str) -> bool:
    """Positive proof: the others are up, list one another, and do not list it."""
    but = [name, *ring.lost]
    rings = [ring.report(other).sight.owners for other in ring.others(but)]
    return (
        bool(rings)
        and not gates.heard(ring, but)
        and all(ring.nodes[name].host_id not in each for each in rings)
    )


def forget(ring: Ring, name: str) -> Record:
    datacenter, memory = ring.nodes[name].place.datacenter, ring.memory
    # Its ranges are now the others', and were repaired no later than the ring was.
    nodes = {other: replace(ring.nodes[other], repaired=ring.repaired) for other in ring.others([name])}
    # A node that did not hand its data over may have had writes that only one other has.
    owed = tasks.owe(ring, "Repair", [] if ring.report(name).left else nodes)
    stages = dict(memory.datacenters)
    if ring.within(datacenter) == [name]:
        del stages[datacenter]
        naming = [
            each for each, factors in ring.keyspaces.items() if datacenter in factors and len(factors) > 1
        ]
        factors = {each: {datacenter: OUT} for each in {*naming, names.AUTH}}
        owed = (Task(kind="Replicate", factors=factors), *owed)
    # Only the top of a pool can go. An empty volume lower down joins as a new node.
    going = ring.report(name).left and not any(_above(other, name) for other in nodes)
    return ring.write(
        "Left",
        f"{name} has left the ring.",
        task=None,
        nodes=nodes,
        datacenters=stages,
        owed=tuple(task for task in owed if nodes and task.member != name),
        released=(*memory.released, name) if going else memory.released,
    )


def _above(other: str, name: str) -> bool:
    return nodepools.set_of(other) == nodepools.set_of(name) and meta.ordinal(other) > meta.ordinal(name)


def release(ring: Ring) -> Record | None:
    """Members that are not wanted and not in the ring; and the end of it, once nothing is left of one."""
    released, task = ring.memory.released, ring.memory.task
    if gone := [name for name in released if name not in ring.view.members]:
        rest = tuple(name for name in released if name not in gone)
        return ring.write("MemberRemoved", f"Nothing is left of {', '.join(gone)}.", released=rest)
    busy = {*ring.wanted, *ring.nodes, *released, task.member if task else ""}
    for name, member in ring.view.members.items():
        if name not in busy and member.has_volume and _outside(ring, name):
            return ring.write("MemberReleased", f"{name} is not in the ring.", released=(*released, name))
    return None


def _outside(ring: Ring, name: str) -> bool:
    """Its volume says that it never ran, or every node of the ring is some other member."""
    volume = ring.report(name).volume
    if ring.fresh(name) and volume.id and not volume.place:
        return True
    recorded = {node.host_id for node in ring.nodes.values()}
    accounted = all(ring.report(each).sight.owners.keys() == recorded for each in ring.nodes)
    return bool(ring.nodes) and accounted and not gates.heard(ring) and not gates.still(ring)
