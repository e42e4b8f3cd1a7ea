"""Telling people what a pass found: in status, in Events, in waiting operations and in the log."""

import contextlib
import logging

from msgspec.structs import replace

from pilotage.api.schema import Json, Kind
from pilotage.cluster.actions import Outcome, UpdateOperation
from pilotage.cluster.observe.caches import Caches
from pilotage.cluster.plan import operations
from pilotage.cluster.status import operation_status
from pilotage.cluster.view import Key
from pilotage.controller import clock
from pilotage.controller.result import Done, Wait
from pilotage.kube import kinds
from pilotage.kube.client import ApiError, Kube

log = logging.getLogger(__name__)

_WARNINGS = (
    *("Failed", "InvalidSpec", "NameClash", "SecretUnusable", "Refused", "OrdersRefused"),
    *("NoQuorum", "StartFailed", "RecordLost", "VolumesLost", "RestoreFailed"),
    *("DiskFull", "DiskNearlyFull", "CrashLoop"),
)


class StatusPublisher:
    def __init__(self, kube: Kube, store: Caches, kind: Kind, key: Key) -> None:
        self._kube, self._store, self._kind, self._key = kube, store, kind, key

    async def status(self, body: Json, new: Json, outcome: Outcome) -> None:
        old = body.get("status", {})
        if new != old:
            change = {"metadata": _reference(body), "status": new}
            self._store.put(self._kind, await self._kube.apply(self._kind, change, "status"))
            if new.get("primary") not in (None, "", old.get("primary")):
                await self.event(body, "Normal", "PrimaryChanged", f"{new['primary']} is the primary.")
            said = [Wait(each["reason"], each.get("message", "")) for each in old.get("conditions", ())]
            if isinstance(outcome, Wait) and outcome.reason in _WARNINGS and outcome not in said:
                await self.event(body, "Warning", outcome.reason, outcome.message)
        if not isinstance(outcome, Done | UpdateOperation):
            await self.operations(outcome.message)

    async def operations(self, message: str, rotations: bool = False) -> None:
        unfinished = self._store.operations(self._key, rotations)
        active = operations.active(unfinished)
        for each in unfinished:
            text = f"Waiting for {active.metadata.name}." if active and each is not active else message
            status = replace(each.status, phase=each.status.phase or "Pending", message=text)
            await operation_status.update_operation(self._kube, self._store, each, status)

    async def event(self, body: Json, severity: str, reason: str, message: str) -> None:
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
