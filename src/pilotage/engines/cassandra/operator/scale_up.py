"""How a node enters the ring: it founds it, joins it, or replaces one that is lost.

Invariant: an entry is allowed on one named volume. A ring is founded only while no volume can belong to
one, and a member whose host ID is on record never joins as a new node.
"""

from msgspec.structs import replace

from pilotage.cluster.actions import Record
from pilotage.cluster.plan import nodepools, pools
from pilotage.controller.result import Wait
from pilotage.engines.cassandra.operator import datacenters, gates, tasks
from pilotage.engines.cassandra.operator.record import Node, Stage
from pilotage.engines.cassandra.operator.state import Ring
from pilotage.engines.cassandra.orders import Place, Task, Volume


def first(ring: Ring) -> Record | Wait | None:
    """The record names no node: the ring is new, or the record was lost."""
    holders = [member for member in ring.view.members.values() if member.has_volume]
    used = {each.name: ring.report(each.name).volume for each in holders}
    used = {name: volume for name, volume in used.items() if volume.state in ("joined", "leaving")}
    for member in holders:
        if nodepools.set_of(member.name) not in ring.pools:
            return Wait("PoolMissing", f"The volume of {member.name} may hold data: list its pool again.")
        if not ring.report(member.name).volume.id:
            return pools.trouble(member)
    if used:
        return _recall(ring, used)
    if not ring.wanted:
        return None
    name, place = next(iter(ring.wanted.items()))
    return enter(ring, "Join" if ring.spec.external_seeds else "Found", name, place)


def _recall(ring: Ring, volumes: dict[str, Volume]) -> Record:
    """What was owed is forgotten, so all is cleaned up and repaired."""
    nodes = {name: _node(volume) for name, volume in volumes.items()}
    modes = {volume.compatibility for volume in volumes.values()}
    return ring.write(
        "RecordRebuilt",
        f"The record was lost, and is made again from the volumes of {', '.join(nodes)}.",
        nodes=nodes,
        datacenters={node.place.datacenter: "serving" for node in nodes.values()},
        founded=min(volume.since for volume in volumes.values()),
        compatibility=next(mode for mode in ("UPGRADING", "NONE", "") if mode in modes | {""}),
        owed=tuple(Task(kind=kind, member=name) for kind in ("Repair", "Cleanup") for name in nodes),
    )


def grow(ring: Ring) -> Record | Wait | None:
    for name, place in ring.wanted.items():
        if name not in ring.nodes:
            wait = (
                gates.unchanged(ring) or gates.settled(ring) or datacenters.may_join(ring, place.datacenter)
            )
            return wait or enter(ring, "Join", name, place)
    return None


def enter(ring: Ring, kind: str, name: str, place: Place, target: str = "") -> Record | Wait:
    member, volume = ring.view.member(name), ring.report(name).volume
    if not volume.id or member.leaving or member.doomed:
        return pools.trouble(member)
    if volume.state != "new" or volume.place not in (None, place):
        message = f"The volume of {name} holds a node that is not in this ring."
        return Wait("StaleVolume", f"{message} To delete it, run `pilotage replace {name}`.")
    known = tuple(sorted(_owners(ring, name)))
    task = Task(kind=kind, member=name, target=target, volume=volume.id, place=place, known=known)
    return tasks.give(ring, task)


def follow(ring: Ring, task: Task) -> Record | Wait:
    volume = ring.report(task.member).volume
    if volume.id == task.volume and volume.state == "joined":
        return _admit(ring, task.member, volume)
    if ring.lacks(task.member, task.volume):
        return _abandon(ring, task)
    if task.kind == "Join" and ring.lost:
        return ring.write("TaskDeferred", f"{task.member} joins once {ring.lost[0]} is replaced.", task=None)
    return tasks.waiting(ring, task)


def adopt(ring: Ring) -> Record | None:
    """A node that entered just as its task was taken back, or that a restored record does not know."""
    recorded = {node.host_id for node in ring.nodes.values()}
    for name in ring.view.members:
        volume = ring.report(name).volume
        if name in ring.memory.released or (name in ring.nodes and name not in ring.lost):
            continue
        if volume.host_id in _owners(ring, name) - recorded and volume.state != "left":
            return _admit(ring, name, volume)
    return None


def _abandon(ring: Ring, task: Task) -> Record | Wait:
    """The volume went in mid-entry. If its node had got in by then, that node is now a lost one."""
    absent = [task.member, *ring.lost]
    if wait := gates.heard(ring, absent) or gates.still(ring, absent):
        return wait
    recorded = {node.host_id for node in ring.nodes.values()}
    for host_id in sorted(_owners(ring, task.member) - recorded - {*task.known}):
        return _admit(ring, task.member, Volume(id=task.volume, host_id=host_id, place=task.place))
    return ring.write("TaskAbandoned", f"{task.member} lost its volume before it was in the ring.", task=None)


def _admit(ring: Ring, name: str, volume: Volume) -> Record:
    node, memory = replace(_node(volume), repaired=ring.repaired), ring.memory
    datacenter = node.place.datacenter
    stage: Stage = "building" if ring.nodes or ring.spec.external_seeds else "serving"
    if ring.view.restore:  # Its files are just those of its ranges in the whole ring.
        stage, owed = "serving", memory.owed
    elif name in ring.nodes:
        # It streamed each range from one replica, which may have missed a write that a quorum has.
        owed = tasks.owe(ring, "Resync", [name])
    else:
        older = ring.within(datacenter)
        holds_data = any(factors.get(datacenter) for factors in ring.user_keyspaces.values())
        needless = ring.keyspaces and not holds_data and len(older) < 3
        owed = tasks.owe(ring, "Cleanup", [] if needless else older)
    return ring.write(
        "Joined",
        f"{name} is in the ring, as {node.host_id}.",
        task=None,
        nodes=ring.nodes | {name: node},
        datacenters={datacenter: stage} | memory.datacenters,
        owed=owed,
        founded=memory.founded or volume.since,
        compatibility=memory.compatibility if ring.nodes else volume.compatibility,
    )


def _node(volume: Volume) -> Node:
    assert volume.place
    return Node(host_id=volume.host_id, volume=volume.id, place=volume.place)


def _owners(ring: Ring, but: str) -> set[str]:
    return {host_id for name in ring.others([but]) for host_id in ring.report(name).sight.owners}
