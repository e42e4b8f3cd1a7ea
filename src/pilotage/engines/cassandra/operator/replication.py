"""Replication factors: those of the system keyspaces, which follow the ring, and the users', which bind it.

Invariant: system_auth gains one replica at a time, and is read at ALL before the next. So a quorum of its
replicas always includes one that has every role, and logins never fail for it.
"""

from pilotage.cluster.actions import Record
from pilotage.controller.result import Wait
from pilotage.engines.cassandra import names
from pilotage.engines.cassandra.operator import gates, tasks
from pilotage.engines.cassandra.operator.state import Ring
from pilotage.engines.cassandra.orders import SIMPLE, Task

MOST = 3


def keep(ring: Ring) -> Record | Wait | None:
    """Three replicas in each datacenter, or one on each node of a smaller one."""
    if not ring.keyspaces:
        return None
    for datacenter in ring.memory.datacenters:
        size = len(ring.within(datacenter))
        least = min(MOST, size, len(ring.wanted_within(datacenter)) or 1)
        now = [ring.keyspaces.get(name, {}).get(datacenter) for name in names.SYSTEM_KEYSPACES]
        if any(factor is None or not least <= factor <= size for factor in now):
            auth = now[0] or 0
            return gates.settled(ring) or _change(ring, datacenter, min(size, auth + (auth < least)))
    # Another cluster's datacenter has gone. Until it is taken out, no role can be written.
    if any(
        ring.keyspaces[each].keys() & {*ring.report(ring.coordinator).vanished}
        for each in names.SYSTEM_KEYSPACES
    ):
        task = Task(kind="Replicate", factors={each: {} for each in names.SYSTEM_KEYSPACES})
        return gates.settled(ring) or tasks.give(ring, task)
    return None


def make_way(ring: Ring, name: str) -> Record | None:
    """Lower the system keyspaces first, so that the decommission needs no force, and the server checks it too."""
    datacenter = ring.nodes[name].place.datacenter
    rest = max(1, len(ring.within(datacenter)) - 1)  # The server takes no 0 for system_auth beside a node.
    if any(ring.keyspaces[each].get(datacenter, 0) > rest for each in names.SYSTEM_KEYSPACES):
        return _change(ring, datacenter, rest)
    return None


def _change(ring: Ring, datacenter: str, factor: int) -> Record:
    # The server refuses a system_auth that leaves out a datacenter with nodes.
    present = {each: ring.keyspaces[names.AUTH].get(each, 1) for each in ring.memory.datacenters}
    factors = present | {datacenter: factor}
    return tasks.give(ring, Task(kind="Replicate", factors=dict.fromkeys(names.SYSTEM_KEYSPACES, factors)))


def needs(ring: Ring, name: str) -> Wait | None:
    """Why the node cannot go. It is judged by the size that is asked for, so no half of a shrink is done."""
    datacenter = ring.nodes[name].place.datacenter
    local = min(len(ring.within(datacenter)) - 1, len(ring.wanted_within(datacenter)))
    everywhere = min(len(ring.nodes) - 1, len(ring.wanted))
    for keyspace, factors in sorted(ring.user_keyspaces.items()):
        for key, where, left in (
            (datacenter, f"in {datacenter}", local),
            (SIMPLE, "in the ring", everywhere),
        ):
            if factors.get(key, 0) > left:
                message = f"The keyspace {keyspace} has {factors[key]} replicas {where}, and {left} nodes are too few."
                return Wait(
                    "BelowReplicationFactor", f"{message} Set replicas back, or lower it by ALTER KEYSPACE."
                )
    return None


def only_copy(ring: Ring, name: str) -> str:
    """A keyspace of which the node holds rows that no other does."""
    datacenter = ring.nodes[name].place.datacenter
    for keyspace, factors in sorted(ring.user_keyspaces.items()):
        if sum(factors.values()) == 1 and (factors.get(datacenter) or factors.get(SIMPLE)):
            return keyspace
    return ""
