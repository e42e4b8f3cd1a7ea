"""Replication factors: the system keyspaces' follow the ring's size, and the users' limit how far it shrinks.

Invariant: system_auth gains one replica at a time, and is read at ALL before the next. So a quorum of its
replicas always includes one that has every role, and logins never fail for it.
"""

from pilotage.api.reasons import Reason
from pilotage.cluster.actions import Record
from pilotage.controller.result import Wait
from pilotage.engines.cassandra import names
from pilotage.engines.cassandra.operator import gates, tasks
from pilotage.engines.cassandra.operator.state import Ring
from pilotage.engines.cassandra.orders import SIMPLE, Task

SYSTEM_REPLICAS = 3


def adjust_system_keyspaces(ring: Ring) -> Record | Wait | None:
    """Move the system keyspaces towards three replicas in each datacenter.

    A datacenter with fewer nodes has one on each.
    """
    if not ring.keyspaces:
        return None
    for datacenter in ring.record.datacenters:
        size = len(ring.nodes_in(datacenter))
        least = min(SYSTEM_REPLICAS, size, len(ring.wanted_in(datacenter)) or 1)
        now = [ring.keyspaces.get(name, {}).get(datacenter) for name in names.SYSTEM_KEYSPACES]
        if any(factor is None or not least <= factor <= size for factor in now):
            auth = ring.keyspaces.get(names.AUTH, {}).get(datacenter, 0)
            if auth < least:
                auth += 1
            return gates.task_blocked(ring) or _set_factor(ring, datacenter, min(size, auth))
    # Another cluster's datacenter has gone. Until it is taken out, no role can be written.
    if any(
        ring.keyspaces[keyspace].keys() & {*ring.report(ring.coordinator).vanished}
        for keyspace in names.SYSTEM_KEYSPACES
    ):
        task = Task(kind="Replicate", factors={keyspace: {} for keyspace in names.SYSTEM_KEYSPACES})
        return gates.task_blocked(ring) or tasks.assign(ring, task)
    return None


def lower_before_leaving(ring: Ring, name: str) -> Record | None:
    """Lower the system keyspaces' factors to fit the ring without this node.

    The decommission then needs no force, so the server checks the factors too.
    """
    datacenter = ring.nodes[name].place.datacenter
    rest = max(1, len(ring.nodes_in(datacenter)) - 1)  # The server takes no 0 for system_auth beside a node.
    if any(ring.keyspaces[keyspace].get(datacenter, 0) > rest for keyspace in names.SYSTEM_KEYSPACES):
        return _set_factor(ring, datacenter, rest)
    return None


def _set_factor(ring: Ring, datacenter: str, factor: int) -> Record:
    """Assign the task that gives the system keyspaces this factor in one datacenter."""
    # The server refuses a system_auth that leaves out a datacenter with nodes.
    present = {name: ring.keyspaces[names.AUTH].get(name, 1) for name in ring.record.datacenters}
    factors = present | {datacenter: factor}
    return tasks.assign(ring, Task(kind="Replicate", factors=dict.fromkeys(names.SYSTEM_KEYSPACES, factors)))


def still_needed(ring: Ring, name: str) -> Wait | None:
    """Say which keyspace needs this node for its replication factor.

    It is judged by the size that the spec asks for, so that a shrink which cannot be finished is not begun.
    """
    datacenter = ring.nodes[name].place.datacenter
    local = min(len(ring.nodes_in(datacenter)) - 1, len(ring.wanted_in(datacenter)))
    everywhere = min(len(ring.nodes) - 1, len(ring.wanted))
    for keyspace, factors in sorted(ring.user_keyspaces.items()):
        for key, where, left in (
            (datacenter, f"in {datacenter}", local),
            (SIMPLE, "in the ring", everywhere),
        ):
            if factors.get(key, 0) > left:
                message = f"The keyspace {keyspace} has {factors[key]} replicas {where}, and {left} nodes are too few."
                return Wait(
                    Reason.BELOW_REPLICATION_FACTOR,
                    f"{message} Set replicas back, or lower it under spec.keyspaces.",
                )
    return None


def only_copy(ring: Ring, name: str) -> str:
    """Return a keyspace of which this node holds rows that no other does, or ""."""
    datacenter = ring.nodes[name].place.datacenter
    for keyspace, factors in sorted(ring.user_keyspaces.items()):
        if sum(factors.values()) == 1 and (factors.get(datacenter) or factors.get(SIMPLE)):
            return keyspace
    return ""
