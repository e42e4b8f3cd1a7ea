"""Creates the keyspaces that the spec lists, and brings their replication factors to it.

ALTER KEYSPACE moves no data. From one replica to three, a quorum could be the two that are empty. So a factor
changes by one at a time, and the keyspace is repaired in between.

Invariant: every quorum of a keyspace's replicas includes one that has each acknowledged write.

Example: shop goes from 1 to 3 replicas in dc1, and later to 2.

1. It gets 2. A quorum is then both, which includes the old replica. A repair fills the new one.
2. It gets 3. Any two include one that has everything. A repair fills the third.
3. For the lowering, a repair puts what only the third and one other had on both that stay. It gets 2.
4. It is repaired again, for the writes since the last repair began, and each node drops what it no longer owns.
"""

from collections.abc import Iterator

from pilotage.api.cassandra import Keyspace
from pilotage.api.reasons import Reason
from pilotage.cluster.actions import Record
from pilotage.cluster.plan.rollout import has_current_pilot
from pilotage.controller.result import Wait
from pilotage.engines.cassandra import names
from pilotage.engines.cassandra.operator import gates, tasks
from pilotage.engines.cassandra.operator.state import Ring
from pilotage.engines.cassandra.orders import OUT, SIMPLE, Task


def advance(ring: Ring) -> Record | Wait | None:
    """Return the next step for the listed keyspaces: create those that are missing, and then change factors."""
    if not ring.keyspaces or not ring.wanted.keys() <= ring.nodes.keys():
        return None
    for entry in ring.spec.keyspaces:
        if entry.name not in ring.keyspaces and any((factors := _ours(ring, entry)).values()):
            return gates.task_blocked(ring) or _create(ring, entry.name, factors)
    steps = [_next_change(ring, entry) for entry in ring.spec.keyspaces if entry.name in ring.keyspaces]
    return next((step for step in steps if isinstance(step, Record)), next(filter(None, steps), None))


def _next_change(ring: Ring, entry: Keyspace) -> Record | Wait | None:
    """Return the step that changes one of a keyspace's factors by one.

    Clusters that share the ring take the datacenters in the same order, raises first, so only one of them acts.
    Nothing is lowered while a datacenter that is listed lacks replicas, even one that does not exist yet.
    """
    name, now, ours = entry.name, ring.keyspaces[entry.name], _ours(ring, entry)
    changes = sorted(
        (wanted < now.get(datacenter, 0), datacenter)
        for datacenter, wanted in entry.replication.items()
        if wanted != now.get(datacenter, 0)
    )
    if not (mine := next((change for change in changes if change[1] in ours), None)):
        return None
    lower, datacenter = mine
    # One that has no replica yet is filled at once when it is added, and holds up only a lowering.
    if before := [other for _, other in changes[: changes.index(mine)] if lower or now.get(other)]:
        message = (
            f"The keyspace {name} changes in {datacenter} once it has {entry.replication[before[0]]} replicas"
        )
        return Wait(Reason.REPLICATION_PENDING, f"{message} in {before[0]}.")
    # Before its cleanup, a node that is given a range back would have stale rows in it.
    if any(task.kind != "Cleanup" or not lower for task in ring.record.owed):
        return None
    factor = now.get(datacenter, 0) + (-1 if lower else 1)
    return (
        gates.task_blocked(ring)
        or _held(ring, name, datacenter, factor)
        or _step(ring, name, datacenter, factor)
    )


def remarks(ring: Ring) -> Iterator[str]:
    """Name the datacenters under spec.keyspaces that no cluster has, for the Healthy condition's message."""
    known = {*ring.record.datacenters, *ring.keyspaces.get(names.AUTH, {})}
    for entry in ring.spec.keyspaces:
        if unknown := sorted(
            name for name, factor in entry.replication.items() if factor and name not in known
        ):
            yield f"The factor of {entry.name} in {', '.join(unknown)} has no effect while no pool is there."


def _ours(ring: Ring, entry: Keyspace) -> dict[str, int]:
    """Return a keyspace's factors in this cluster's datacenters, but for those that are being added or removed."""
    settled = [name for name in ring.datacenters_at("serving") if ring.wanted_in(name)]
    return {name: factor for name, factor in entry.replication.items() if name in settled}


def _create(ring: Ring, name: str, factors: dict[str, int]) -> Record | Wait:
    if not has_current_pilot(ring.view.member(ring.coordinator)):
        message = f"The pilot of {ring.coordinator} is too old to create the keyspace {name}."
        return Wait(Reason.ORDERS_REFUSED, f"{message} Run `pilotage restart {ring.view.name}`.")
    present = {datacenter: factor for datacenter, factor in factors.items() if factor}
    return tasks.assign(ring, Task(kind="CreateKeyspace", factors={name: present}))


def _held(ring: Ring, name: str, datacenter: str, factor: int) -> Wait | None:
    """Say why the keyspace cannot be given this factor."""
    now = ring.keyspaces[name]
    if SIMPLE in now:
        message = f"The keyspace {name} uses SimpleStrategy, which has no factor for {datacenter}:"
        return Wait(Reason.SIMPLE_STRATEGY, f"{message} alter it to NetworkTopologyStrategy, and repair it.")
    if not any((now | {datacenter: factor}).values()):
        message = f"{datacenter} has the only replicas of the keyspace {name}: extend it or drop it first."
        return Wait(Reason.DATACENTER_IN_USE, message)
    return None


def _step(ring: Ring, name: str, datacenter: str, factor: int) -> Record:
    """Record the tasks that change one factor by one."""
    now, local = ring.keyspaces[name], ring.nodes_in(datacenter)
    alter = Task(kind="Replicate", factors={name: {datacenter: factor or OUT}})

    def repairs(members: list[str]) -> list[Task]:
        return [Task(kind="Resync", member=member, keyspace=name) for member in members]

    if factor > now.get(datacenter, 0):
        # Another cluster may have changed its factor just now, and not yet repaired.
        shared = any(count for other, count in now.items() if other not in ring.record.datacenters)
        owed = (*repairs(local if shared else []), alter, *repairs(local))
    else:
        others = [other for other, count in now.items() if count and other != datacenter]
        holders = local if factor else next(filter(None, map(ring.nodes_in, others)), [])
        owed = (*repairs(local), alter, *repairs(holders), *tasks.owed_with(ring, "Cleanup", local))
    message = f"The keyspace {name} goes from {now.get(datacenter, 0)} to {factor} replicas in {datacenter}."
    return ring.update_record(Reason.CHANGING_REPLICATION, message, owed=owed)
