"""DatabaseOperations on a ring: `restart` and `replace`.

Invariant: the volume of a node that may come back is deleted only while all the others are up, and never
while it holds the only copy of a keyspace.
"""

from pilotage.api.operation import DatabaseOperation
from pilotage.cluster import actions
from pilotage.cluster.actions import Action
from pilotage.cluster.plan import operations
from pilotage.controller.result import Wait
from pilotage.engines.cassandra.operator import gates, replication, tasks
from pilotage.engines.cassandra.operator.state import Ring


def advance(ring: Ring) -> Action | Wait | None:
    """Every replace is looked at, since one dead node cannot be replaced while another is only down."""
    steps = [
        _replace(ring, each, each.spec.replace.member) for each in ring.view.operations if each.spec.replace
    ]
    operation = operations.active(ring.view.operations)
    if operation and operation.spec.restart:
        members, whole = [ring.view.member(name) for name in ring.nodes], not gates.whole(ring)
        steps.append(operations.restart(operation, members, lambda _: whole))
    elif operation and not operation.spec.replace:
        steps.append(operations.fail(operation, f"A Cassandra ring has no {operation.spec.verbs[0]}."))
    return actions.first(steps)


def _replace(ring: Ring, operation: DatabaseOperation, name: str) -> Action | Wait | None:
    member = ring.view.member(name)
    if operation.status.phase != "Running":
        if name not in ring.nodes and name not in ring.wanted:
            return operations.fail(operation, f"{name} is not a member of {ring.view.name}.")
        if name in ring.lost and ring.report(name).volume.state == "new" and not member.broken:
            return operations.begin(operation, f"Replacing {name}, whose volume is empty already.", {})
        return _refusal(ring, operation, name) or operations.begin_replace(operation, member)
    if operations.replacing(operation, member):
        if member.doomed:
            return operations.free_volume(member)
        delete = actions.DeleteVolume(f"Deleting the volume of {name}, as was asked.", name)
        return _refusal(ring, operation, name) or _unsafe(ring, name) or delete
    if name not in ring.nodes and name not in ring.wanted:
        return operations.succeed(operation, f"{name} is out of the ring, as the spec asks.")
    if ring.up(name) and not gates.whole(ring) and not tasks.owes(ring, "Resync"):
        return operations.succeed(operation, f"{name} has a new volume, filled and repaired.")
    return None


def _refusal(ring: Ring, operation: DatabaseOperation, name: str) -> Action | None:
    if name not in ring.nodes or name in ring.lost:
        return None
    if not ring.others([name, *ring.lost]):
        return operations.fail(operation, f"{name} has the ring's only data, so its volume stays.")
    if not _dead(ring, name) and (keyspace := replication.only_copy(ring, name)):
        return operations.fail(
            operation, f"{name} has the only copy of rows of {keyspace}, so its volume stays."
        )
    return None


def _dead(ring: Ring, name: str) -> bool:
    """It cannot start, or its machine is gone; and the nodes that are up do not see it either."""
    member, host_id = ring.view.member(name), ring.nodes[name].host_id
    witnesses = [ring.report(each).sight for each in ring.others([name]) if ring.up(each)]
    hopeless = member.stuck or bool(member.node and not member.node.ready)
    return hopeless and bool(witnesses) and all(host_id in sight.down for sight in witnesses)


def _unsafe(ring: Ring, name: str) -> Wait | None:
    if name in ring.lost:
        return None
    if name not in ring.nodes:
        # An unknown volume may be a node of the ring that the record is about to learn of.
        if not ring.nodes and ring.report(name).volume.host_id:
            return Wait("ReplacePending", f"{name} is replaced once the record names the ring's nodes.")
        return gates.heard(ring) or gates.no_ghost(ring) or gates.still(ring)
    if _dead(ring, name):
        return None
    if ring.memory.task or any(task.kind in ("Resync", "Repair", "Rebuild") for task in ring.memory.owed):
        return Wait("ReplacePending", f"{name} is replaced once the ring has no other work.")
    return gates.sparing(ring, name)
