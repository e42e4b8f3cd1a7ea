"""How a DatabaseOperation moves through its phases, and the steps that are the same for every engine."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from pilotage.api.operation import DatabaseOperation, OperationStatus
from pilotage.cluster.actions import Action, RestartMember, UpdateOperation
from pilotage.cluster.engine import Pool
from pilotage.cluster.resources import workload
from pilotage.cluster.view import Member
from pilotage.controller.result import Wait


def active(operations: tuple[DatabaseOperation, ...]) -> DatabaseOperation | None:
    """One runs at a time. Repairs go first, since the others may be waiting for just that."""

    def rank(each: DatabaseOperation) -> tuple[bool, ...]:
        spec = each.spec
        forced = spec.promote is not None and not spec.promote.lossless
        return (
            not spec.recover,
            not spec.replace,
            not forced,
            not spec.promote,
            each.status.phase != "Running",
        )

    return min(operations, key=rank, default=None)


def begin(operation: DatabaseOperation, message: str, intent: dict[str, str]) -> UpdateOperation:
    return _update(operation, OperationStatus(phase="Running", message=message, intent=intent))


def succeed(operation: DatabaseOperation, message: str) -> UpdateOperation:
    return _update(operation, replace(operation.status, phase="Succeeded", message=message))


def fail(operation: DatabaseOperation, message: str) -> UpdateOperation:
    return _update(operation, replace(operation.status, phase="Failed", message=message))


def restart(
    operation: DatabaseOperation, members: Sequence[Member], well: Callable[[Member], bool]
) -> Action | None:
    """The beginning and the end. In between, the engine's roll takes the members that are `restarting`."""
    if operation.status.phase != "Running":
        pods = {member.name: member.pod.metadata.uid for member in members if member.pod}
        return begin(operation, "Restarting the members in turn.", pods)
    if all(well(member) and not restarting(operation, member) for member in members):
        return succeed(operation, "Every member has restarted.")
    return None


def restarting(operation: DatabaseOperation | None, member: Member) -> bool:
    """The member still has the pod that a running restart set out to replace."""
    if not operation or not operation.spec.restart or not member.pod:
        return False
    return operation.status.intent.get(member.name) == member.pod.metadata.uid


def pod_cause(pool: Pool | None, operation: DatabaseOperation | None, member: Member) -> str:
    """Why the member needs a new pod, if it does."""
    if member.pod and pool and member.revision != workload.revision(pool):
        return "for its new pod spec"
    return "as was asked" if restarting(operation, member) else ""


def begin_replace(operation: DatabaseOperation, member: Member) -> UpdateOperation:
    claim = member.claim.metadata.uid if member.claim else "none"
    return begin(operation, f"Replacing {member.name}.", {"claim": claim})


def replacing(operation: DatabaseOperation | None, member: Member) -> bool:
    """The member still has the volume that a running replace set out to delete."""
    if not operation or not operation.spec.replace or not member.claim:
        return False
    return operation.status.intent.get("claim") == member.claim.metadata.uid


def free_volume(member: Member) -> Action | Wait:
    """A claim that is deleted stays until its pod goes."""
    placed = member.pod is not None and bool(member.pod.spec.node_name)
    lost = placed and not (member.node and member.node.ready)
    if lost or (placed and not member.leaving):
        return RestartMember(
            f"Deleting the pod {member.name}, to free its old volume.", member.name, now=lost
        )
    return Wait("VolumeDeleting", f"Waiting for the old volume of {member.name} to be deleted.")


def _update(operation: DatabaseOperation, status: OperationStatus) -> UpdateOperation:
    return UpdateOperation(f"{operation.metadata.name}: {status.message}", operation.metadata.name, status)
