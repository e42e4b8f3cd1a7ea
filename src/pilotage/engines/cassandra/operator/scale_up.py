"""Brings a node into the ring: it founds the ring, joins it, or replaces a node that is lost.

All three start a server on an empty volume, and the pod cannot tell which is called for. A wrong guess founds
a second ring, or leaves a dead node holding tokens. So a server stays down until the record gives it an
entry: a task that says which of the three to do, and names the volume by its ID.

Invariant: an entry is allowed on one named volume. A ring is founded only while no volume can belong to
one, and a member whose host ID is on record never joins as a new node.

Example: the pool a goes from three replicas to five.

1. The pods a-3 and a-4 start. Their pilots report the IDs of their empty volumes, and wait.
2. `grow` assigns a-3 a `Join` on its volume. Its server starts, and streams its ranges.
3. a-3 reports that its volume has joined. `track` records its host ID, and each older node owes a `Cleanup`.
4. a-4 joins in the same way. Only then do the cleanups run, so that each node does one.
"""

from msgspec.structs import replace

from pilotage.api.reasons import Reason
from pilotage.cluster.actions import Record
from pilotage.cluster.plan import nodepools, pools
from pilotage.controller.result import Wait
from pilotage.engines.cassandra.operator import datacenters, gates, tasks
from pilotage.engines.cassandra.operator.record import RingNode, Stage
from pilotage.engines.cassandra.operator.state import Ring, orders
from pilotage.engines.cassandra.orders import STREAMED, Place, Task, Volume

LOST_VOLUME = "lost"  # In an entry, for the ID of a volume that is gone. No real volume has it.


def first_node(ring: Ring, founder: str = "") -> Record | Wait | None:
    """Return the next step while the record names no node: the ring is new, or the record was lost.

    Nothing is founded until every volume has been heard from, since any of them may hold a node.
    The first of the wanted members founds it, unless a `founder` is given.
    """
    holders = [member for member in ring.view.members.values() if member.has_volume]
    used = {member.name: ring.report(member.name).volume for member in holders}
    used = {name: volume for name, volume in used.items() if volume.state in ("joined", "leaving")}
    for member in holders:
        if nodepools.set_of(member.name) not in ring.pools:
            return Wait(
                Reason.POOL_MISSING, f"The volume of {member.name} may hold data: list its pool again."
            )
        if not ring.report(member.name).volume.id:
            return pools.why_unhealthy(member)
    if used:
        return _rebuild_record(ring, used)
    if not ring.wanted:
        return None
    name = founder or next(iter(ring.wanted))
    return assign_entry(ring, "Join" if ring.spec.external_seeds else "Found", name, ring.wanted[name])


def _rebuild_record(ring: Ring, volumes: dict[str, Volume]) -> Record:
    """Make a lost record again from the volumes.

    What was owed is unknown, so every node is repaired and cleaned up.
    """
    nodes = {name: _ring_node(volume) for name, volume in volumes.items()}
    names = dict.fromkeys(node.place.datacenter for node in nodes.values())
    modes = {volume.compatibility for volume in volumes.values()}
    return ring.update_record(
        Reason.RECORD_REBUILT,
        f"The record was lost, and is made again from the volumes of {', '.join(nodes)}.",
        nodes=nodes,
        datacenters={name: _rebuilt_stage(ring, name, nodes) for name in names},
        founded=min(volume.since for volume in volumes.values()),
        compatibility=next((mode for mode in ("UPGRADING", "NONE") if mode in modes), ""),
        owed=tuple(Task(kind=kind, member=name) for kind in ("Repair", "Cleanup") for name in nodes),
    )


def _rebuilt_stage(ring: Ring, datacenter: str, nodes: dict[str, RingNode]) -> Stage:
    """Return a datacenter's stage in a rebuilt record, from the orders that its nodes had under the lost one.

    One that was closed to clients may lack data, so it goes back to building: it is then filled, or closed again
    if the spec has dropped it. If the Pilots were lost too, nothing tells, and it serves. A restore closes ports
    for a reason of its own.
    """
    members = [ring.view.member(name) for name, node in nodes.items() if node.place.datacenter == datacenter]
    earlier = [given for given in map(orders, members) if given.size]
    closed = earlier and not any(given.serve for given in earlier)
    return "building" if closed and not ring.view.restore else "serving"


def grow(ring: Ring) -> Record | Wait | None:
    """Let the next wanted member join."""
    for name, place in ring.wanted.items():
        if name not in ring.nodes:
            wait = (
                gates.place_changed(ring)
                or gates.task_blocked(ring)
                or datacenters.join_blocked(ring, place.datacenter)
            )
            return wait or assign_entry(ring, "Join", name, place)
    return None


def assign_entry(ring: Ring, kind: str, name: str, place: Place, target: str = "") -> Record | Wait:
    """Assign a `Found`, `Join` or `Replace` on the member's volume, which must be empty."""
    member = ring.view.member(name)
    volume = ring.report(name).volume
    if not volume.id or member.leaving or member.claim_deleted:
        return pools.why_unhealthy(member)
    if volume.state != "new" or volume.place not in (None, place):
        message = f"The volume of {name} holds a node that is not in this ring."
        return Wait(Reason.STALE_VOLUME, f"{message} To delete it, run `pilotage replace {name}`.")
    known = tuple(sorted(_token_owners(ring, name)))
    task = Task(kind=kind, member=name, target=target, volume=volume.id, place=place, known=known)
    return tasks.assign(ring, task)


def track(ring: Ring, task: Task) -> Record | Wait:
    """Return the next step of an entry: record its end, give it up, or wait."""
    volume = ring.report(task.member).volume
    if volume.id == task.volume and volume.state == "joined":
        return _record_entry(ring, task.member, volume)
    if ring.lacks_volume(task.member, task.volume):
        return _abandon(ring, task)
    if task.kind == "Join" and ring.lost:
        return ring.update_record(
            Reason.TASK_DEFERRED, f"{task.member} joins once {ring.lost[0]} is replaced.", task=None
        )
    return tasks.progress(ring, task)


def adopt(ring: Ring) -> Record | None:
    """Record a node that is in the ring and not in the record.

    It may have entered just as its task was taken back, or the record may have been restored from an older
    copy.
    """
    recorded = {node.host_id for node in ring.nodes.values()}
    for name in ring.view.members:
        volume = ring.report(name).volume
        if name in ring.record.released or (name in ring.nodes and name not in ring.lost):
            continue
        if volume.host_id in _token_owners(ring, name) - recorded and volume.state != "left":
            return _record_entry(ring, name, volume)
    return None


def _abandon(ring: Ring, task: Task) -> Record | Wait:
    """End an entry whose volume was lost.

    If its node had got in by then, that node is recorded, and so is lost. Only reports from after the loss can
    tell, so the loss is recorded first: that gives the orders a new serial, which every node must answer.
    """
    if task.volume != LOST_VOLUME:
        return ring.update_record(
            Reason.JOINER_LOST,
            f"{task.member} lost its volume. Asking the other nodes whether it had entered the ring.",
            task=replace(task, volume=LOST_VOLUME),
        )
    absent = [task.member, *ring.lost]
    if wait := gates.down_or_stale(ring, absent) or gates.ranges_moving(ring, absent):
        return wait
    recorded = {node.host_id for node in ring.nodes.values()}
    if entered := _token_owners(ring, task.member) - recorded - {*task.known}:
        return _record_entry(
            ring, task.member, Volume(id=task.volume, host_id=min(entered), place=task.place)
        )
    return ring.update_record(
        Reason.TASK_ABANDONED, f"{task.member} lost its volume before it was in the ring.", task=None
    )


def _record_entry(ring: Ring, name: str, volume: Volume) -> Record:
    """Put a node that has entered in the record, and add the tasks that its entry calls for."""
    node = replace(_ring_node(volume), repaired=ring.repaired)
    record = ring.record
    datacenter = node.place.datacenter
    added = (ring.nodes or ring.spec.external_seeds) and not ring.view.restore
    stage: Stage = "building" if added else "serving"
    if (
        ring.view.restore and node.share != STREAMED
    ):  # Its files are just those of its ranges in the whole ring.
        owed = record.owed
    elif name in ring.nodes:
        # It streamed each range from one replica, which may have missed a write that a quorum has.
        owed = tasks.owed_with(ring, "Resync", [name])
    else:
        older = ring.nodes_in(datacenter)
        holds_data = any(factors.get(datacenter) for factors in ring.user_keyspaces.values())
        needless = ring.keyspaces and not holds_data and len(older) < 3
        owed = tasks.owed_with(ring, "Cleanup", [] if needless else older)
    return ring.update_record(
        "Joined",
        f"{name} is in the ring, as {node.host_id}.",
        task=None,
        nodes=ring.nodes | {name: node},
        datacenters={datacenter: stage} | record.datacenters,
        owed=owed,
        founded=record.founded or volume.since,
        compatibility=record.compatibility if ring.nodes else volume.compatibility,
    )


def _ring_node(volume: Volume) -> RingNode:
    assert volume.place
    return RingNode(host_id=volume.host_id, volume=volume.id, place=volume.place, share=volume.share)


def _token_owners(ring: Ring, member: str) -> set[str]:
    """Return the host IDs that own tokens, as any node except this member's sees them."""
    return {host_id for name in ring.nodes_except([member]) for host_id in ring.report(name).sight.owners}
