"""Adding and removing datacenters.

The nodes of a new datacenter join with no data, since no keyspace has replicas there yet. If they took
clients then, reads would miss rows. A datacenter that goes may hold writes that the others lack. So each
datacenter has a stage in the record: building, filling, serving or closing.

Invariant: a datacenter takes clients only after its keyspaces were streamed in and repaired, and loses a
keyspace only when the spec says 0, another datacenter has it, and a repair has run since its clients left.

Example: dc2 is added beside dc1 with `replication: {shop: 3}`, and later removed with `{shop: 0}`.

1. building: its nodes join one at a time, with their ports for clients closed.
2. filling: `shop` gets three replicas in dc2. Each node of dc2 is rebuilt from dc1, and then repaired.
3. serving: its nodes open their ports.
4. closing: they close their ports and are repaired, `shop` loses its replicas in dc2, and dc1 is repaired.
   `scale_down` then decommissions the nodes.
"""

from collections.abc import Iterator

from msgspec.structs import replace

from pilotage.api.cassandra import Datacenter
from pilotage.api.reasons import Reason
from pilotage.cluster.actions import Record
from pilotage.controller.result import Wait
from pilotage.engines.cassandra import names
from pilotage.engines.cassandra.operator import gates, tasks
from pilotage.engines.cassandra.operator.state import Ring
from pilotage.engines.cassandra.orders import OUT, SIMPLE, Task


def join_blocked(ring: Ring, datacenter: str) -> Wait | None:
    """Say why a new datacenter's first node must not join.

    Asking this early leaves the ring untouched by a mistake.
    """
    return None if datacenter in ring.record.datacenters else _fill_blocked(ring, datacenter)


def advance(ring: Ring) -> Record | Wait | None:
    """Move a datacenter on to its next stage, once the tasks of the last are done."""
    if ring.record.owed:
        return None
    for name, stage in ring.record.datacenters.items():
        wanted = ring.wanted_in(name)
        if stage == "filling":
            return _serve(ring, name)
        if stage == "building" and wanted and {*wanted} <= ring.nodes.keys():
            return gates.task_blocked(ring) or _fill_blocked(ring, name) or _fill(ring, name)
    for name, stage in ring.record.datacenters.items():
        if stage != "closing" and not ring.wanted_in(name) and ring.wanted.keys() <= ring.nodes.keys():
            return (
                gates.place_changed(ring)
                or gates.task_blocked(ring)
                or _removal_blocked(ring, name)
                or _close(ring, name)
            )
    return None


def remarks(ring: Ring) -> Iterator[str]:
    """Name the fields of spec.datacenters that have no effect, since no datacenter is being added or removed."""
    auth_factors = ring.keyspaces.get(names.AUTH, {})  # Other clusters' datacenters are in it too.
    for entry in ring.spec.datacenters:
        name = entry.name
        if name not in ring.record.datacenters:
            if not auth_factors.get(name):
                yield f"The entry {name} of spec.datacenters has no effect while no pool is in it."
            continue
        now = {keyspace: factors.get(name, 0) for keyspace, factors in ring.user_keyspaces.items()}
        if other := sorted(key for key, factor in entry.replication.items() if now.get(key, 0) != factor):
            yield f"The replication of {', '.join(other)} in {name} has no effect while it serves: use spec.keyspaces."
        if entry.rebuild_from:
            yield f"The rebuildFrom of {name} has no effect now that it is filled."


def _options(ring: Ring, name: str) -> Datacenter:
    """Return a datacenter's entry in spec.datacenters, or an empty one, with its factors from spec.keyspaces."""
    found = next((entry for entry in ring.spec.datacenters if entry.name == name), Datacenter(name=name))
    listed = {
        entry.name: entry.replication[name] for entry in ring.spec.keyspaces if name in entry.replication
    }
    return replace(found, replication=found.replication | listed)


def _incoming_keyspaces(ring: Ring, name: str) -> dict[str, int]:
    """Return the factor of each keyspace that a new datacenter is to hold.

    A keyspace that the spec does not list keeps the factor that its owner has already given it there.
    """
    given = _options(ring, name).replication
    factors = {
        keyspace: given.get(keyspace, now.get(name, 0)) for keyspace, now in ring.user_keyspaces.items()
    }
    return {keyspace: factor for keyspace, factor in factors.items() if factor}


def _rebuild_source(ring: Ring, name: str) -> str:
    """Return a datacenter to rebuild from, or "".

    It must have every incoming keyspace, and may be one that another cluster runs.
    """
    holders = [
        {datacenter for datacenter, factor in ring.keyspaces[keyspace].items() if factor}
        for keyspace in _incoming_keyspaces(ring, name)
    ]
    unready = {datacenter for datacenter, stage in ring.record.datacenters.items() if stage != "serving"}
    able = sorted(set.intersection(*holders) - unready - {name})
    chosen = _options(ring, name).rebuild_from
    return next((datacenter for datacenter in able if chosen in ("", datacenter)), "")


def _fill_blocked(ring: Ring, name: str) -> Wait | None:
    """Say what in the keyspaces or the spec keeps a new datacenter from being filled."""
    given = _options(ring, name).replication
    size = len(ring.wanted_in(name))
    for keyspace, factors in sorted(ring.user_keyspaces.items()):
        if SIMPLE in factors:
            message = f"The keyspace {keyspace} uses SimpleStrategy, and would spread over {name}:"
            return Wait(Reason.SIMPLE_STRATEGY, f"{message} alter it to NetworkTopologyStrategy.")
        if keyspace not in given and name not in factors:
            message = (
                f"Give the keyspace {keyspace} a factor in the replication of {name} under spec.datacenters."
            )
            return Wait(Reason.REPLICATION_MISSING, f"{message} 0 keeps it out.")
        if given.get(keyspace, 0) > size:
            message = f"The keyspace {keyspace} is to have {given[keyspace]} replicas in {name}"
            return Wait(
                Reason.BELOW_REPLICATION_FACTOR, f"{message}, which has {size} nodes: change one of the two."
            )
    if _incoming_keyspaces(ring, name) and not _rebuild_source(ring, name):
        source = _options(ring, name).rebuild_from
        which = f"{source} does not serve" if source else "no one datacenter serves"
        message = (
            f"{name} cannot be filled, since {which} all of {', '.join(_incoming_keyspaces(ring, name))}:"
        )
        return Wait(Reason.NO_REBUILD_SOURCE, f"{message} change rebuildFrom or replication.")
    return None


def _fill(ring: Ring, name: str) -> Record:
    """Record the tasks that bring a datacenter its data. With no keyspace to hold, it serves at once."""
    if not (incoming := _incoming_keyspaces(ring, name)):
        return _serve(ring, name)
    owed = (
        Task(kind="Replicate", factors={keyspace: {name: factor} for keyspace, factor in incoming.items()}),
        *tasks.owed_with(ring, "Rebuild", ring.nodes_in(name), _rebuild_source(ring, name)),
        # A rebuild reads each range from one replica, which may have missed a write that a quorum has.
        *tasks.owed_with(ring, "Resync", ring.nodes_in(name)),
    )
    stages = ring.record.datacenters | {name: "filling"}
    return ring.update_record(
        Reason.FILLING_DATACENTER,
        f"{name} is being filled with {', '.join(incoming)}.",
        datacenters=stages,
        owed=owed,
    )


def _serve(ring: Ring, name: str) -> Record:
    stages = ring.record.datacenters | {name: "serving"}
    return ring.update_record(Reason.DATACENTER_ADDED, f"{name} takes clients.", datacenters=stages)


def _keyspaces_in(ring: Ring, name: str) -> list[str]:
    return sorted(keyspace for keyspace, factors in ring.user_keyspaces.items() if factors.get(name))


def _removal_blocked(ring: Ring, name: str) -> Wait | None:
    """Say why the ring cannot do without a datacenter."""
    staying = {datacenter for datacenter in ring.datacenters_at("serving") if ring.wanted_in(datacenter)}
    if ring.spec.external_seeds:
        foreign = ring.keyspaces.get(names.AUTH, {}).items()
        staying |= {datacenter for datacenter, factor in foreign if factor} - ring.record.datacenters.keys()
    if not staying:
        return Wait(Reason.LAST_DATACENTER, f"{name} cannot be removed before another datacenter serves.")
    for keyspace in _keyspaces_in(ring, name):
        if _options(ring, name).replication.get(keyspace) != 0:
            message = (
                f"{name} holds the keyspace {keyspace}. Move its clients, then give the keyspace 0 in the"
            )
            return Wait(Reason.DATACENTER_IN_USE, f"{message} replication of {name} under spec.datacenters.")
        if not any(ring.keyspaces[keyspace].get(datacenter) for datacenter in staying):
            message = f"{name} has the only replicas of the keyspace {keyspace}: extend it or drop it first."
            return Wait(Reason.DATACENTER_IN_USE, message)
    return None


def _close(ring: Ring, name: str) -> Record:
    """Close a datacenter to clients, and record the tasks that take its keyspaces away.

    A task begins only once every node has answered the record, and so has shut its clients out.
    """
    owed: tuple[Task, ...] = ()
    if held := _keyspaces_in(ring, name):
        withdrawal = Task(kind="Replicate", factors={keyspace: {name: OUT} for keyspace in held})
        # Until the change, a quorum may be mostly of the replicas that go. So those that stay are repaired too.
        staying = ring.nodes_except(ring.nodes_in(name))
        owed = (
            *tasks.owed_with(ring, "Resync", ring.nodes_in(name)),
            withdrawal,
            *tasks.owed_with(ring, "Repair", staying),
        )
    stages = ring.record.datacenters | {name: "closing"}
    return ring.update_record(
        Reason.CLOSING_DATACENTER, f"{name} takes no more clients.", datacenters=stages, owed=owed
    )
