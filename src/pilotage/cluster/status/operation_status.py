"""Writing the status of a DatabaseOperation."""

import msgspec

from pilotage.api import operation
from pilotage.api.operation import DatabaseOperation, OperationStatus
from pilotage.api.schema import Json
from pilotage.cluster.observe.caches import Caches
from pilotage.controller import clock
from pilotage.kube.client import Kube


async def update_operation(
    kube: Kube, store: Caches, target: DatabaseOperation, status: OperationStatus
) -> None:
    if written := await restate_operation(kube, target, status):
        store.put(operation.KIND, written)


async def restate_operation(kube: Kube, target: DatabaseOperation, status: OperationStatus) -> Json | None:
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
