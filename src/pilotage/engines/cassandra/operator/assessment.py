"""Sums up a ring's health, for its status and its disruption budget."""

from pilotage.api.cassandra import NodeStatus, RepairStatus
from pilotage.api.reasons import Reason
from pilotage.api.schema import as_json
from pilotage.cluster.engine import Assessment
from pilotage.cluster.plan import pools
from pilotage.controller.result import Wait
from pilotage.engines.cassandra.operator import gates
from pilotage.engines.cassandra.operator.state import Ring, orders
from pilotage.engines.cassandra.orders import ENTRIES, EXITS

_NO_NODES = Wait(Reason.NO_NODES, "The pools have no replicas, so the cluster is no part of the ring.")


def assess(ring: Ring) -> Assessment:
    """Say whether the ring serves clients and can spare a pod, and build Cassandra's fields of the status."""
    task = ring.record.task
    moving = bool(task and task.kind in ENTRIES + EXITS)
    complete = ring.wanted.keys() <= ring.nodes.keys()
    formed = bool(ring.nodes) and (complete or ring.view.cluster.status.phase not in ("", "Creating"))
    repair = RepairStatus(
        last_success=ring.repaired,
        running=task.member if task and task.kind in ("Repair", "Resync") else "",
        warning=ring.report(ring.coordinator).repair_warning,
    )
    unformed = Wait(Reason.FORMING, "Waiting for the nodes to join the ring.") if ring.wanted else _NO_NODES
    status = {
        "ring": [as_json(_node_status(ring, name)) for name in sorted(ring.nodes)],
        "repair": as_json(repair),
    }
    return Assessment(
        unready=_unready(ring) if formed else unformed,
        # An eviction would break a stream, or take a second replica of ranges that are moving.
        well=formed
        and not moving
        and not ring.lost
        and not gates.node_down(ring)
        and not _restart_is_near(ring),
        formed=formed,
        roles={},
        status={name: value for name, value in status.items() if value},
    )


def _restart_is_near(ring: Ring) -> bool:
    """Say whether a server has settings for which it may be restarted now. Its pod is still Ready just then."""
    given = {name: orders(ring.view.member(name)) for name in ring.nodes}
    behind = (given[name] for name in given if ring.report(name).revision not in ("", given[name].revision))
    put_off = ring.view.window_closed or ring.spec.paused
    return any(member.restart or not put_off for member in behind)


def _unready(ring: Ring) -> Wait | None:
    """Say why clients are not served. They are while some serving datacenter has most of its nodes ready."""
    for datacenter in ring.datacenters_at("serving"):
        members = [ring.view.member(name) for name in ring.nodes_in(datacenter)]
        if 2 * sum(member.ready for member in members) > len(members):
            return None
    down = [member for member in map(ring.view.member, ring.nodes) if not member.ready]
    return pools.why_unhealthy(down[0]) if down else Wait(Reason.FORMING, "No datacenter takes clients yet.")


def _node_status(ring: Ring, name: str) -> NodeStatus:
    node = ring.nodes[name]
    witnesses = ring.nodes_except([name]) or [name]
    if name in ring.lost:
        state = "Lost"
    elif ring.report(name).sight.mode == "LEAVING":
        state = "Leaving"
    elif ring.is_up(name) and any(ring.is_up(witness) and ring.sees(witness, name) for witness in witnesses):
        state = "Up"
    else:
        state = "Down"
    return NodeStatus(
        name=name, datacenter=node.place.datacenter, rack=node.place.rack, host_id=node.host_id, state=state
    )
