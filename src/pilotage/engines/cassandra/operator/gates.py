"""What must hold before a node is stopped or a range moves.

Each gate is named for an obstacle. It returns a `Wait` that describes the obstacle, or None if the way is
clear. The members in `ignoring` are neither asked nor asked about.
"""

from collections.abc import Collection

from pilotage.api.reasons import Reason
from pilotage.cluster.plan import pools
from pilotage.controller.result import Wait
from pilotage.engines.cassandra.operator.state import Ring


def node_down(ring: Ring, ignoring: Collection[str] = ()) -> Wait | None:
    """Wait until every node is up, and sees every other as up."""
    names = ring.nodes_except(ignoring)
    if down := [ring.view.member(name) for name in names if not ring.is_up(name)]:
        return pools.why_unhealthy(max(down, key=lambda member: member.stuck))
    for witness in names:
        for name in names:
            if not ring.sees(witness, name):
                return Wait(Reason.NODE_UNSEEN, f"Waiting for {witness} to see {name} as up.")
    return None


def down_or_stale(ring: Ring, ignoring: Collection[str] = ()) -> Wait | None:
    """Wait until every node is up, by reports that were made since the record last changed."""
    if wait := node_down(ring, ignoring):
        return wait
    for name in ring.nodes_except(ignoring):
        if not ring.is_fresh(name):
            return Wait(Reason.ORDERS_PENDING, f"Waiting for {name} to report.")
    return None


def ranges_moving(ring: Ring, ignoring: Collection[str] = ()) -> Wait | None:
    """Wait until no node joins, leaves or moves, whoever began it."""
    for name in ring.nodes_except(ignoring):
        if changing := ring.report(name).sight.changing:
            return Wait(
                Reason.RANGES_MOVING, f"Waiting for the node at {changing[0]} to finish joining or leaving."
            )
    return None


def unknown_node_down(ring: Ring) -> Wait | None:
    """Wait while the ring has a node that is down and that the record does not name."""
    ours = {node.host_id for node in ring.nodes.values()}
    for name in ring.nodes:
        sight = ring.report(name).sight
        if unknown := set(sight.down) - ours:
            host_id = min(unknown)
            return Wait(
                Reason.STRANGER_DOWN,
                f"The node {host_id} at {sight.owners.get(host_id)} is down, and is not a member of this cluster. "
                f"Bring it back, or run `nodetool removenode {host_id}` in {name}.",
            )
    return None


def stop_blocked(ring: Ring, name: str) -> Wait | None:
    """Wait until the ring can do without this node for as long as a restart takes."""
    for other in ring.nodes_except([name]):
        if ring.view.member(other).claim_deleted:
            return Wait(
                Reason.VOLUME_DELETING, f"The claim of {other} was deleted: delete its pod to replace it."
            )
    return (
        down_or_stale(ring, [name])
        or ranges_moving(ring)
        or unknown_node_down(ring)
        or _peer_unready(ring, name)
    )


def _peer_unready(ring: Ring, name: str) -> Wait | None:
    """Wait until the other serving nodes are in the Service.

    A node is up a moment before its probe says so. A member that is out of the Service already need not wait,
    since stopping it takes nothing away.
    """
    if not ring.view.member(name).ready:
        return None
    for other in ring.nodes_except([name]):
        if ring.serves(other) and not (member := ring.view.member(other)).ready:
            return pools.why_unhealthy(member)
    return None


def task_blocked(ring: Ring) -> Wait | None:
    """Wait until a task can begin: all nodes are up and idle, no range moves, and the schema is agreed."""
    if wait := down_or_stale(ring) or ranges_moving(ring) or unknown_node_down(ring):
        return wait
    # A task that the record still holds is taken back before another is given.
    holder = ring.record.task.member if ring.record.task else ""
    if busy := [name for name in ring.nodes_except([holder]) if ring.report(name).busy]:
        return Wait(Reason.NODE_BUSY, f"Waiting for {busy[0]} to end its last task.")
    return schema_disagrees(ring)


def schema_disagrees(ring: Ring) -> Wait | None:
    """Wait until all the nodes report the same schema version."""
    if len({ring.report(name).sight.schema for name in ring.nodes}) > 1:
        return Wait(Reason.SCHEMA_DISAGREES, "Waiting for the nodes to agree on the schema.")
    return None


def place_changed(ring: Ring) -> Wait | None:
    """Wait while the spec changes the cluster name, or a pool's datacenter, rack or num_tokens.

    The spec is compared with the ring, not with the last spec, so that a typo can be reverted.
    """
    cluster = next((node.place.cluster for node in ring.nodes.values()), "")
    for set_name, pool in ring.pools.items():
        actual = ring.place(set_name)
        asked = ring.requested_place(pool)
        if cluster not in ("", asked.cluster):
            message = f"The ring is named {cluster!r}, and cannot be renamed: set clusterName back."
            return Wait(Reason.CLUSTER_NAME_CHANGED, message)
        for reason, field, old, new in (
            (Reason.DATACENTER_CHANGED, "datacenter", actual.datacenter, asked.datacenter),
            (Reason.RACK_CHANGED, "rack", actual.rack, asked.rack),
            (Reason.TOKENS_CHANGED, "num_tokens", actual.tokens, asked.tokens),
        ):
            if old != new:
                message = f"The nodes of the pool {pool.name} joined with {field} {old}, which cannot change:"
                return Wait(reason, f"{message} set it back, or add another pool and remove this one.")
    return None
