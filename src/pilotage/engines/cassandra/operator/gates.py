"""What must hold before a node is stopped, or a range moves. Each gate returns why it does not."""

from collections.abc import Collection

from pilotage.cluster.plan import pools
from pilotage.controller.result import Wait
from pilotage.engines.cassandra.operator.state import Ring


def whole(ring: Ring, but: Collection[str] = ()) -> Wait | None:
    """Every node is up, in every node's view."""
    names = ring.others(but)
    if down := [ring.view.member(name) for name in names if not ring.up(name)]:
        return pools.trouble(max(down, key=lambda member: member.stuck))
    for witness in names:
        for name in names:
            if not ring.sees(witness, name):
                return Wait("NodeUnseen", f"Waiting for {witness} to see {name} as up.")
    return None


def heard(ring: Ring, but: Collection[str] = ()) -> Wait | None:
    """The same, by reports that were made since the record last changed."""
    late = [name for name in ring.others(but) if not ring.fresh(name)]
    return whole(ring, but) or (Wait("OrdersPending", f"Waiting for {late[0]} to report.") if late else None)


def still(ring: Ring, but: Collection[str] = ()) -> Wait | None:
    """No range is moving, whoever began it."""
    for name in ring.others(but):
        if changing := ring.report(name).sight.changing:
            return Wait(
                "RangesMoving", f"Waiting for the node at {changing[0]} to finish joining or leaving."
            )
    return None


def no_ghost(ring: Ring) -> Wait | None:
    ours = {node.host_id for node in ring.nodes.values()}
    for name in ring.nodes:
        sight = ring.report(name).sight
        for host_id in sorted(set(sight.down) - ours):
            return Wait(
                "StrangerDown",
                f"The node {host_id} at {sight.owners.get(host_id)} is down, and is none of this cluster's. "
                f"Bring it back, or run `nodetool removenode {host_id}` in {name}.",
            )
    return None


def sparing(ring: Ring, name: str) -> Wait | None:
    """One node can stop."""
    for other in ring.others([name]):
        if ring.view.member(other).doomed:
            return Wait("VolumeDeleting", f"The claim of {other} was deleted: delete its pod to replace it.")
    return heard(ring, [name]) or still(ring) or no_ghost(ring) or _in_service(ring, name)


def _in_service(ring: Ring, name: str) -> Wait | None:
    """A node is up a moment before its probe says so. One that is out of the Service already takes nothing from it."""
    for other in ring.others([name]) if ring.view.member(name).ready else ():
        if ring.serves(other) and not (member := ring.view.member(other)).ready:
            return pools.trouble(member)
    return None


def settled(ring: Ring) -> Wait | None:
    """A task can begin."""
    if wait := heard(ring) or still(ring) or no_ghost(ring):
        return wait
    # A task that the record still holds is taken back before another is given.
    holder = ring.memory.task.member if ring.memory.task else ""
    if busy := [name for name in ring.others([holder]) if ring.report(name).busy]:
        return Wait("NodeBusy", f"Waiting for {busy[0]} to end its last task.")
    return agreed(ring)


def agreed(ring: Ring) -> Wait | None:
    if len({ring.report(name).sight.schema for name in ring.nodes}) > 1:
        return Wait("SchemaDisagrees", "Waiting for the nodes to agree on the schema.")
    return None


def unchanged(ring: Ring) -> Wait | None:
    """Judged against the ring, not the last spec, so that a typo can be reverted."""
    cluster = next((node.place.cluster for node in ring.nodes.values()), "")
    for set_name, pool in ring.pools.items():
        actual, asked = ring.place(set_name), ring.asked(pool)
        if cluster not in ("", asked.cluster):
            message = f"The ring is named {cluster!r}, and cannot be renamed: set clusterName back."
            return Wait("ClusterNameChanged", message)
        for reason, field, old, new in (
            ("DatacenterChanged", "datacenter", actual.datacenter, asked.datacenter),
            ("RackChanged", "rack", actual.rack, asked.rack),
            ("TokensChanged", "num_tokens", actual.tokens, asked.tokens),
        ):
            if old != new:
                message = f"The nodes of the pool {pool.name} joined with {field} {old}, which cannot change:"
                return Wait(reason, f"{message} set it back, or add another pool and remove this one.")
    return None
