"""How a DatabaseOperation moves through its phases, and the steps that are the same for every engine."""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from pilotage.api.operation import DatabaseOperation, OperationStatus
from pilotage.api.reasons import Reason
from pilotage.cluster.actions import Action, RestartMember, UpdateOperation
from pilotage.cluster.view import Member
from pilotage.controller.result import Wait


def active(operations: tuple[DatabaseOperation, ...]) -> DatabaseOperation | None:
    """Return the one operation that may run now.

    Those that repair a cluster go first, since the others may be waiting for just that: recover, replace, a
    forced promote, then a lossless one. After that, one that is running goes before the oldest that is
    pending.
    """

    def rank(operation: DatabaseOperation) -> tuple[bool, ...]:
        spec = operation.spec
        forced = spec.promote is not None and not spec.promote.lossless
        return (
            not spec.recover,
            not spec.replace,
            not forced,
            not spec.promote,
            operation.status.phase != "Running",
        )

    return min(operations, key=rank, default=None)


def begin(operation: DatabaseOperation, message: str, intent: dict[str, str]) -> UpdateOperation:
    """Return the action that marks an operation Running.

    `intent` records what it will change, so it never acts twice.
    """
    return _update(operation, OperationStatus(phase="Running", message=message, intent=intent))


def succeed(operation: DatabaseOperation, message: str) -> UpdateOperation:
    return _update(operation, replace(operation.status, phase="Succeeded", message=message))


def fail(operation: DatabaseOperation, message: str) -> UpdateOperation:
    return _update(operation, replace(operation.status, phase="Failed", message=message))


def restart(
    operation: DatabaseOperation, members: Sequence[Member], well: Callable[[Member], bool]
) -> Action | None:
    """Return the action that begins or completes a restart operation, if one is due.

    In between, `rollout` replaces the pods of the members that are `restarting`.
    """
    if operation.status.phase != "Running":
        pods = {member.name: member.pod.metadata.uid for member in members if member.pod}
        return begin(operation, "Restarting the members in turn.", pods)
    if all(well(member) and not restarting(operation, member) for member in members):
        return succeed(operation, "Every member has restarted.")
    return None


def restarting(operation: DatabaseOperation | None, member: Member) -> bool:
    """Return whether the member still has the pod that a running restart set out to replace."""
    if not operation or not operation.spec.restart or not member.pod:
        return False
    return operation.status.intent.get(member.name) == member.pod.metadata.uid


def begin_replace(operation: DatabaseOperation, member: Member) -> UpdateOperation:
    """Return the action that begins a replace operation, and records which claim it is to delete."""
    claim = member.claim.metadata.uid if member.claim else "none"
    return begin(operation, f"Replacing {member.name}.", {"claim": claim})


def replacing(operation: DatabaseOperation | None, member: Member) -> bool:
    """Return whether the member still has the volume that a running replace set out to delete."""
    if not operation or not operation.spec.replace or not member.claim:
        return False
    return operation.status.intent.get("claim") == member.claim.metadata.uid


def free_volume(member: Member) -> Action | Wait:
    """Return the step that lets a deleted claim go: Kubernetes keeps it for as long as a scheduled pod uses it."""
    scheduled = member.pod is not None and bool(member.pod.spec.node_name)
    node_lost = scheduled and not (member.node and member.node.ready)
    if node_lost or (scheduled and not member.leaving):
        return RestartMember(
            f"Deleting the pod {member.name}, to free its old volume.", member.name, now=node_lost
        )
    return Wait(Reason.VOLUME_DELETING, f"Waiting for the old volume of {member.name} to be deleted.")


def _update(operation: DatabaseOperation, status: OperationStatus) -> UpdateOperation:
    return UpdateOperation(f"{operation.metadata.name}: {status.message}", operation.metadata.name, status)
