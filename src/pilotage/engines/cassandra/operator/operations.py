"""DatabaseOperations on a ring: `restart` and `replace`.

Invariant: the volume of a node that may come back is deleted only while all the others are up, and never
while it holds the only copy of a keyspace.
"""

from pilotage.api.operation import DatabaseOperation
from pilotage.api.reasons import Reason
from pilotage.cluster import actions
from pilotage.cluster.actions import Action
from pilotage.cluster.plan import operations
from pilotage.controller.result import Wait
from pilotage.engines.cassandra.operator import gates, replication, tasks
from pilotage.engines.cassandra.operator.state import Ring


def advance(ring: Ring) -> Action | Wait | None:
    """Return the next step of the open operations.

    Every replace is looked at, not only the oldest: one dead node cannot be replaced while another is only
    down.
    """
    steps = [
        _replace(ring, request, request.spec.replace.member)
        for request in ring.view.operations
        if request.spec.replace
    ]
    operation = operations.active(ring.view.operations)
    if operation and operation.spec.restart:
        members = [ring.view.member(name) for name in ring.nodes]
        all_up = not gates.node_down(ring)
        steps.append(operations.restart(operation, members, lambda _: all_up))
    elif operation and not operation.spec.replace:
        steps.append(operations.fail(operation, f"A Cassandra ring has no {operation.spec.verbs[0]}."))
    return actions.first(steps)


def _replace(ring: Ring, operation: DatabaseOperation, name: str) -> Action | Wait | None:
    """Take a replace one step on: begin it, delete the volume, or end it once the new node is repaired.

    The volume's loss is all that this brings about. `replacement` then does what it does for any lost volume.
    """
    member = ring.view.member(name)
    if operation.status.phase != "Running":
        if name not in ring.nodes and name not in ring.wanted:
            return operations.fail(operation, f"{name} is not a member of {ring.view.name}.")
        if name in ring.lost and ring.report(name).volume.state == "new" and not member.broken:
            return operations.begin(operation, f"Replacing {name}, whose volume is empty already.", {})
        return _refusal(ring, operation, name) or operations.begin_replace(operation, member)
    if operations.replacing(operation, member):
        if member.claim_deleted:
            return operations.free_volume(member)
        delete = actions.DeleteVolume(f"Deleting the volume of {name}, as was asked.", name)
        return _refusal(ring, operation, name) or _deletion_blocked(ring, name) or delete
    if name not in ring.nodes and name not in ring.wanted:
        return operations.succeed(operation, f"{name} is out of the ring, as the spec asks.")
    if ring.is_up(name) and not gates.node_down(ring) and not tasks.is_owed(ring, "Resync"):
        return operations.succeed(operation, f"{name} has a new volume, filled and repaired.")
    return None


def _refusal(ring: Ring, operation: DatabaseOperation, name: str) -> Action | None:
    """Fail the operation if the volume holds data that no other node has."""
    if name not in ring.nodes or name in ring.lost:
        return None
    if not ring.nodes_except([name, *ring.lost]):
        return operations.fail(operation, f"{name} has the ring's only data, so its volume stays.")
    if not _is_dead(ring, name) and (keyspace := replication.only_copy(ring, name)):
        return operations.fail(
            operation, f"{name} has the only copy of rows of {keyspace}, so its volume stays."
        )
    return None


def _is_dead(ring: Ring, name: str) -> bool:
    """Say whether a node cannot start or its machine is gone, and all the nodes that are up see it as down."""
    member = ring.view.member(name)
    host_id = ring.nodes[name].host_id
    witnesses = [ring.report(other).sight for other in ring.nodes_except([name]) if ring.is_up(other)]
    hopeless = member.stuck or bool(member.node and not member.node.ready)
    return hopeless and bool(witnesses) and all(host_id in sight.down for sight in witnesses)


def _deletion_blocked(ring: Ring, name: str) -> Wait | None:
    """Say why the volume may not be deleted yet."""
    if name in ring.lost:
        return None
    if name not in ring.nodes:
        # An unknown volume may be a node of the ring that the record is about to learn of.
        if not ring.nodes and ring.report(name).volume.host_id:
            return Wait(Reason.REPLACE_PENDING, f"{name} is replaced once the record names the ring's nodes.")
        return gates.down_or_stale(ring) or gates.unknown_node_down(ring) or gates.ranges_moving(ring)
    if _is_dead(ring, name):
        return None
    if ring.record.task or any(task.kind in ("Resync", "Repair", "Rebuild") for task in ring.record.owed):
        return Wait(Reason.REPLACE_PENDING, f"{name} is replaced once the ring has no other work.")
    return gates.stop_blocked(ring, name)
