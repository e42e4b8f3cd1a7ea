"""Publishing what a reconciliation found: in the cluster's status, in Events, on operations and in the log."""

import contextlib
import logging

from pilotage.api.reasons import Reason
from pilotage.api.schema import Json, Kind
from pilotage.cluster.actions import Outcome, UpdateOperation
from pilotage.cluster.observe.caches import Caches
from pilotage.cluster.plan import operations
from pilotage.cluster.status import growth_condition, operation_status
from pilotage.cluster.view import Key
from pilotage.controller import clock
from pilotage.controller.result import Done, Wait
from pilotage.kube import kinds
from pilotage.kube.client import ApiError, Kube

log = logging.getLogger(__name__)

_WARNING_REASONS = (
    *(
        Reason.FAILED,
        Reason.INVALID_SPEC,
        Reason.NAME_CLASH,
        Reason.SECRET_UNUSABLE,
        Reason.SERVICE_REFUSED,
        Reason.REFUSED,
        Reason.ORDERS_REFUSED,
    ),
    *(Reason.NO_QUORUM, Reason.START_FAILED, Reason.RECORD_LOST, Reason.VOLUMES_LOST, Reason.RESTORE_FAILED),
    *(Reason.DISK_FULL, Reason.DISK_NEARLY_FULL, Reason.CRASH_LOOP),
)


class StatusPublisher:
    """Writes the status and the Events of one cluster, and the messages of the operations that wait for it."""

    def __init__(self, kube: Kube, caches: Caches, kind: Kind, key: Key) -> None:
        self._kube, self._caches, self._kind, self._key = kube, caches, kind, key

    async def status(self, body: Json, new: Json, outcome: Outcome) -> None:
        """Write the status if it has changed, with an Event for a new primary or a new warning.

        Unfinished operations are then told what the cluster is doing.
        """
        old = body.get("status", {})
        if new != old:
            change = {"metadata": _reference(body), "status": new}
            self._caches.put(self._kind, await self._kube.apply(self._kind, change, "status"))
            if new.get("primary") not in (None, "", old.get("primary")):
                await self.event(body, "Normal", Reason.PRIMARY_CHANGED, f"{new['primary']} is the primary.")
            reported = [
                Wait(condition["reason"], condition.get("message", ""))
                for condition in old.get("conditions", ())
            ]
            if isinstance(outcome, Wait) and outcome.reason in _WARNING_REASONS and outcome not in reported:
                await self.event(body, "Warning", outcome.reason, outcome.message)
            known = {wait.reason for wait in reported}
            for condition in new.get("conditions", ()):
                if condition["reason"] in growth_condition.OBSTACLES and condition["reason"] not in known:
                    await self.event(body, "Warning", condition["reason"], condition["message"])
        if not isinstance(outcome, Done | UpdateOperation):
            await self.waiting_operations(outcome.message)

    async def waiting_operations(self, message: str, rotations: bool = False) -> None:
        """Set the message of each unfinished operation: `message` on the active one, and its name on the rest."""
        unfinished = self._caches.operations(self._key, rotations)
        active = operations.active(unfinished)
        for operation in unfinished:
            text = f"Waiting for {active.metadata.name}." if active and operation is not active else message
            status = operation_status.waiting(operation, text)
            await operation_status.update(self._kube, self._caches, operation, status)

    async def event(self, body: Json, severity: str, reason: str, message: str) -> None:
        """Log a message, and record it as an Event on the cluster."""
        log.log(logging.WARNING if severity == "Warning" else logging.INFO, "%s: %s", reason, message)
        now = clock.timestamp()
        event = {
            "metadata": {"generateName": f"{self._key.name}-", "namespace": self._key.namespace},
            "involvedObject": _reference(body)
            | {"apiVersion": self._kind.api_version, "kind": self._kind.name},
            "source": {"component": "pilotage"},
            "type": severity,
            "reason": reason,
            "message": message[:1024],
            "count": 1,
            "firstTimestamp": now,
            "lastTimestamp": now,
        }
        with contextlib.suppress(ApiError):  # An Event is not worth repeating an action for.
            await self._kube.create(kinds.EVENT, event)


def _reference(body: Json) -> Json:
    return {name: body["metadata"][name] for name in ("name", "namespace", "uid")}
