"""Adding and removing datacenters.

Invariant: a datacenter takes clients only after its keyspaces were streamed in and repaired, and loses a
keyspace only when the spec says 0, another datacenter has it, and a repair has run since its clients left.
"""

from collections.abc import Iterator

from pilotage.api.cassandra import Datacenter
from pilotage.cluster.actions import Record
from pilotage.controller.result import Wait
from pilotage.engines.cassandra import names
from pilotage.engines.cassandra.operator import gates, tasks
from pilotage.engines.cassandra.operator.state import Ring
from pilotage.engines.cassandra.orders import OUT, SIMPLE, Task


def may_join(ring: Ring, datacenter: str) -> Wait | None:
    """Asked before the first node joins, so that a mistake leaves the ring untouched."""
    return None if datacenter in ring.memory.datacenters else _unfillable(ring, datacenter)


def advance(ring: Ring) -> Record | Wait | None:
    if ring.memory.owed:
        return None
    for name, stage in ring.memory.datacenters.items():
        wanted = ring.wanted_within(name)
        if stage == "filling":
            return _serve(ring, name)
        if stage == "building" and wanted and {*wanted} <= ring.nodes.keys():
            return gates.settled(ring) or _unfillable(ring, name) or _fill(ring, name)
    for name, stage in ring.memory.datacenters.items():
        if stage != "closing" and not ring.wanted_within(name) and ring.wanted.keys() <= ring.nodes.keys():
            return gates.unchanged(ring) or gates.settled(ring) or _needed(ring, name) or _close(ring, name)
    return None


def remarks(ring: Ring) -> Iterator[str]:
    """What spec.datacenters says in vain, while no datacenter comes or goes."""
    foreign = ring.keyspaces.get(names.AUTH, {})
    for each in ring.spec.datacenters:
        name = each.name
        if name not in ring.memory.datacenters:
            if not foreign.get(name):
                yield f"The entry {name} of spec.datacenters has no effect while no pool is in it."
            continue
        now = {keyspace: factors.get(name, 0) for keyspace, factors in ring.user_keyspaces.items()}
        if other := sorted(key for key, factor in each.replication.items() if now.get(key, 0) != factor):
            yield f"The replication of {', '.join(other)} in {name} has no effect while it serves: use ALTER KEYSPACE."
        if each.rebuild_from:
            yield f"The rebuildFrom of {name} has no effect now that it is filled."


def _options(ring: Ring, name: str) -> Datacenter:
    return next((each for each in ring.spec.datacenters if each.name == name), Datacenter(name=name))


def _incoming(ring: Ring, name: str) -> dict[str, int]:
    """The keyspaces that it is to hold. One that its owner has already extended keeps what it was given."""
    given = _options(ring, name).replication
    factors = {each: given.get(each, now.get(name, 0)) for each, now in ring.user_keyspaces.items()}
    return {each: factor for each, factor in factors.items() if factor}


def _source(ring: Ring, name: str) -> str:
    """A datacenter with every keyspace that is to come. It may be one that another cluster runs."""
    having = [
        {each for each, factor in ring.keyspaces[keyspace].items() if factor}
        for keyspace in _incoming(ring, name)
    ]
    unready = {each for each, stage in ring.memory.datacenters.items() if stage != "serving"}
    able = sorted(set.intersection(*having) - unready - {name})
    chosen = _options(ring, name).rebuild_from
    return next((each for each in able if chosen in ("", each)), "")


def _unfillable(ring: Ring, name: str) -> Wait | None:
    given, size = _options(ring, name).replication, len(ring.wanted_within(name))
    for keyspace, factors in sorted(ring.user_keyspaces.items()):
        if SIMPLE in factors:
            message = f"The keyspace {keyspace} uses SimpleStrategy, and would spread over {name}:"
            return Wait("SimpleStrategy", f"{message} alter it to NetworkTopologyStrategy.")
        if keyspace not in given and name not in factors:
            message = (
                f"Give the keyspace {keyspace} a factor in the replication of {name} under spec.datacenters."
            )
            return Wait("ReplicationMissing", f"{message} 0 keeps it out.")
        if given.get(keyspace, 0) > size:
            message = f"The keyspace {keyspace} is to have {given[keyspace]} replicas in {name}"
            return Wait(
                "BelowReplicationFactor", f"{message}, which has {size} nodes: change one of the two."
            )
    if _incoming(ring, name) and not _source(ring, name):
        source = _options(ring, name).rebuild_from
        which = f"{source} does not serve" if source else "no one datacenter serves"
        message = f"{name} cannot be filled, since {which} all of {', '.join(_incoming(ring, name))}:"
        return Wait("NoRebuildSource", f"{message} change rebuildFrom or replication.")
    return None


def _fill(ring: Ring, name: str) -> Record:
    if not (incoming := _incoming(ring, name)):
        return _serve(ring, name)
    owed = (
        Task(kind="Replicate", factors={keyspace: {name: factor} for keyspace, factor in incoming.items()}),
        *tasks.owe(ring, "Rebuild", ring.within(name), _source(ring, name)),
        # A rebuild reads each range from one replica, which may have missed a write that a quorum has.
        *tasks.owe(ring, "Resync", ring.within(name)),
    )
    stages = ring.memory.datacenters | {name: "filling"}
    return ring.write(
        "FillingDatacenter", f"{name} gets {', '.join(incoming)}.", datacenters=stages, owed=owed
    )


def _serve(ring: Ring, name: str) -> Record:
    stages = ring.memory.datacenters | {name: "serving"}
    return ring.write("DatacenterAdded", f"{name} takes clients.", datacenters=stages)


def _held_by(ring: Ring, name: str) -> list[str]:
    return sorted(keyspace for keyspace, factors in ring.user_keyspaces.items() if factors.get(name))


def _needed(ring: Ring, name: str) -> Wait | None:
    staying = {each for each in ring.having("serving") if ring.wanted_within(each)}
    if ring.spec.external_seeds:
        foreign = ring.keyspaces.get(names.AUTH, {}).items()
        staying |= {each for each, factor in foreign if factor} - ring.memory.datacenters.keys()
    if not staying:
        return Wait("LastDatacenter", f"{name} cannot go before another datacenter serves.")
    for keyspace in _held_by(ring, name):
        if _options(ring, name).replication.get(keyspace) != 0:
            message = (
                f"{name} holds the keyspace {keyspace}. Move its clients, then give the keyspace 0 in the"
            )
            return Wait("DatacenterInUse", f"{message} replication of {name} under spec.datacenters.")
        if not any(ring.keyspaces[keyspace].get(each) for each in staying):
            message = f"{name} has the only replicas of the keyspace {keyspace}: extend it or drop it first."
            return Wait("DatacenterInUse", message)
    return None


def _close(ring: Ring, name: str) -> Record:
    """Chores begin only once every node has answered the record, and so has shut its clients out."""
    owed: tuple[Task, ...] = ()
    if held := _held_by(ring, name):
        withdrawal = Task(kind="Replicate", factors={keyspace: {name: OUT} for keyspace in held})
        # Until the change, a quorum may be mostly of the replicas that go. So those that stay are repaired too.
        staying = ring.others(ring.within(name))
        owed = (
            *tasks.owe(ring, "Resync", ring.within(name)),
            withdrawal,
            *tasks.owe(ring, "Repair", staying),
        )
    stages = ring.memory.datacenters | {name: "closing"}
    return ring.write("ClosingDatacenter", f"{name} takes no more clients.", datacenters=stages, owed=owed)
