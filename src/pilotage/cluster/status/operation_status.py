"""Writing the status of a DatabaseOperation."""

import msgspec

from pilotage.api import operation
from pilotage.api.operation import DatabaseOperation, OperationStatus
from pilotage.api.schema import Json
from pilotage.cluster.observe.caches import Caches
from pilotage.controller import clock
from pilotage.kube.client import Kube


def waiting(target: DatabaseOperation, message: str) -> OperationStatus:
    """Return the operation's status with a new message. One that has no phase yet becomes Pending."""
    return msgspec.structs.replace(target.status, phase=target.status.phase or "Pending", message=message)


async def update(kube: Kube, caches: Caches, target: DatabaseOperation, status: OperationStatus) -> None:
    """Write an operation's status, and cache the result."""
    if written := await write(kube, target, status):
        caches.put(operation.KIND, written)


async def write(kube: Kube, target: DatabaseOperation, status: OperationStatus) -> Json | None:
    """Write an operation's status with its start and end times. Returns the new object, or None if unchanged."""
    status = msgspec.structs.replace(
        status,
        started_at=status.started_at or (clock.timestamp() if status.phase != "Pending" else ""),
        finished_at=clock.timestamp() if status.finished else "",
    )
    if status == target.status:
        return None
    metadata = target.metadata
    body = {"metadata": {"resourceVersion": metadata.resource_version}, "status": status}
    return await kube.patch(operation.KIND, metadata.namespace, metadata.name, body, "status")
