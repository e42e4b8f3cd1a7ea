"""How a DatabaseOperation moves through its phases."""

from msgspec.structs import replace

from pilotage.api.operation import DatabaseOperation, OperationStatus
from pilotage.operator.actions import UpdateOperation


def active(operations: tuple[DatabaseOperation, ...]) -> DatabaseOperation | None:
    """One runs at a time. Repairs go first, since the others may be waiting for just that."""
    return min(
        operations,
        key=lambda each: (not each.spec.recover, not each.spec.replace, each.status.phase != "Running"),
        default=None,
    )


def begin(operation: DatabaseOperation, message: str, intent: dict[str, str]) -> UpdateOperation:
    return _update(operation, OperationStatus(phase="Running", message=message, intent=intent))


def succeed(operation: DatabaseOperation, message: str) -> UpdateOperation:
    return _update(operation, replace(operation.status, phase="Succeeded", message=message))


def fail(operation: DatabaseOperation, message: str) -> UpdateOperation:
    return _update(operation, replace(operation.status, phase="Failed", message=message))


def _update(operation: DatabaseOperation, status: OperationStatus) -> UpdateOperation:
    return UpdateOperation(f"{operation.metadata.name}: {status.message}", operation.metadata.name, status)
