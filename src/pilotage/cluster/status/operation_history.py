"""The history of a cluster's DatabaseOperations, which keeps each from taking effect twice.

A backup tool or a GitOps sync creates an operation again with a new UID and no status, so the operation alone
cannot tell that it has run. Its name is therefore recorded in a ConfigMap, which has no owner and is never
deleted. An operation that comes back gets the recorded outcome as its status.

Invariant: an operation is on record, with its UID, before anything acts on it.
"""

import re
from collections.abc import Callable, Collection, Mapping

import msgspec
from msgspec.structs import replace

from pilotage.api import meta, operation, stored
from pilotage.api.operation import DatabaseOperation, OperationStatus
from pilotage.api.schema import Json, Model
from pilotage.cluster.status import operation_status
from pilotage.controller import clock
from pilotage.controller.applied_hash import digest
from pilotage.controller.runner import is_transient
from pilotage.errors import Refusal
from pilotage.kube import kinds
from pilotage.kube.client import ApiError, Kube

FORMAT = 1
KEY = "history.json"
DETAILED = 200  # Of earlier operations only a digest of the name is kept, so that a ConfigMap holds 40,000.
_LONGEST_MESSAGE = 500
_OBJECT_NAME = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")
_ADVICE = "To repeat it, create it under a new name."


class Entry(Model, frozen=True, kw_only=True):
    """One operation on record."""

    name: str
    uid: str
    spec: str  # A digest.
    outcome: OperationStatus | None = None  # None until it is seen to have ended.


class History(Model, frozen=True, kw_only=True):
    """The content of the ConfigMap."""

    format: int
    operations: tuple[Entry, ...] = ()  # Oldest first.
    earlier: tuple[str, ...] = ()  # The digests of the names that have left `operations`.


class OperationHistory:
    """Reads and writes the history of one cluster or FederatedResource. `put` caches a written operation.

    The ConfigMap is read uncached, and only when an operation is new or has ended.
    """

    def __init__(self, kube: Kube, kind: str, namespace: str, name: str, put: Callable[[Json], None]) -> None:
        self._kube, self._namespace, self._put = kube, namespace, put
        self._name = f"{name}-{kind.lower()}-operations"
        self._recorded: dict[str, bool] = {}  # By UID: whether it is on record as ended.
        self.blocked = False  # The last call could not read or write the ConfigMap, which no watch covers.

    async def admit(self, operations: Collection[DatabaseOperation], target_exists: bool) -> set[str]:
        """Record the operations, end those that have come back, and return the UIDs of those that may run.

        While their target does not exist, nothing can act on operations, so new ones stay off the record.
        If the history cannot be used, they wait and say why. Only a transient error is raised.
        """
        self.blocked = False
        self._recorded = {
            op.metadata.uid: self._recorded[op.metadata.uid]
            for op in operations
            if op.metadata.uid in self._recorded
        }
        news = [op for op in operations if self._recorded.get(op.metadata.uid) != op.status.finished]
        statuses: dict[str, OperationStatus] = {}
        if news and _OBJECT_NAME.fullmatch(self._name):  # Otherwise nothing can have the target's name.
            try:
                statuses = await self._record(operations, target_exists)
            except (ApiError, Refusal) as error:
                if is_transient(error):
                    raise
                self.blocked = True
                why = f"It waits until it can be recorded in the ConfigMap {self._name}: {error}"
                statuses = {
                    op.metadata.uid: operation_status.waiting(op, why) for op in news if not _has_begun(op)
                }
        for op in operations:
            if (status := statuses.get(op.metadata.uid)) and status != op.status:
                self._put(await self._write_status(op, status))
        return {op.metadata.uid for op in operations if not op.status.finished} - statuses.keys()

    async def _record(
        self, operations: Collection[DatabaseOperation], target_exists: bool
    ) -> dict[str, OperationStatus]:
        """Bring the ConfigMap up to date, and return the final status of each operation that may not run, by UID."""
        found = await self._kube.get(kinds.CONFIG_MAP, self._namespace, self._name)
        old = History(format=FORMAT)
        if found:
            old = stored.decode(found.get("data", {}).get(KEY, ""), History, FORMAT, "Its content")
        entries = {entry.name: entry for entry in old.operations}
        earlier = set(old.earlier)
        refused, recorded = {}, {}
        for op in sorted(operations, key=lambda op: (op.metadata.creation_timestamp, op.metadata.name)):
            name, uid = op.metadata.name, op.metadata.uid
            entry = entries.get(name)
            if entry and entry.uid != uid and _may_retry(op, entry):
                entry = None
            compacted = not entry and digest(name) in earlier
            if not op.status.finished and (status := _refusal(op, entry, compacted)):
                refused[uid] = status
            elif op.status.finished or target_exists:
                if not compacted and (not entry or entry.uid == uid):
                    entries[name] = _entry(op)
                recorded[uid] = op.status.finished
        running = {op.metadata.uid for op in operations if not op.status.finished}
        if (new := _compacted(old, entries, running)) != old:
            await self._write(found, new)
        self._recorded = recorded
        return refused

    async def _write(self, found: Json | None, history: History) -> None:
        data = {KEY: msgspec.json.encode(history).decode()}
        if found:
            unchanged = {"resourceVersion": found["metadata"]["resourceVersion"]}
            change = {"metadata": unchanged, "data": data}
            await self._kube.patch(kinds.CONFIG_MAP, self._namespace, self._name, change)
        else:
            labels = {"app.kubernetes.io/managed-by": "pilotage"}
            metadata = {"name": self._name, "namespace": self._namespace, "labels": labels}
            await self._kube.create(kinds.CONFIG_MAP, {"metadata": metadata, "data": data})

    async def _write_status(self, op: DatabaseOperation, status: OperationStatus) -> Json:
        """Write a status with the times that it has, which are those of the earlier run."""
        body = {"metadata": {"resourceVersion": op.metadata.resource_version}, "status": status}
        return await self._kube.patch(operation.KIND, self._namespace, op.metadata.name, body, "status")


def _has_begun(op: DatabaseOperation) -> bool:
    return op.status.phase not in (None, "Pending")


def _entry(op: DatabaseOperation) -> Entry:
    outcome = replace(op.status, intent={}, message=op.status.message[:_LONGEST_MESSAGE])
    return Entry(
        name=op.metadata.name,
        uid=op.metadata.uid,
        spec=digest(op.spec),
        outcome=outcome if op.status.finished else None,
    )


def _may_retry(op: DatabaseOperation, entry: Entry) -> bool:
    """Whether this is a hub's request that has not succeeded, which the hub makes again under its name.

    That is a lossless promotion for one epoch. It raises the epoch, and so cannot take effect twice.
    """
    promote = op.spec.promote
    succeeded = entry.outcome is not None and entry.outcome.phase == "Succeeded"
    return promote is not None and promote.lossless and promote.epoch is not None and not succeeded


def _refusal(op: DatabaseOperation, entry: Entry | None, compacted: bool) -> OperationStatus | None:
    """Return the final status of an unfinished operation that has existed before, or None if it may run."""
    if entry and entry.uid == op.metadata.uid:
        return None
    if entry and entry.spec != digest(op.spec):
        message = "Another operation has had this name, so this one is not run. Create it under a new name."
    elif entry and entry.outcome:
        message = f"It ran before, and is not run again. {_ADVICE} It ended with: {entry.outcome.message}"
        return replace(entry.outcome, message=message)
    elif entry or compacted:
        message = f"It has existed before, and is not run again. How it ended is not on record. {_ADVICE}"
    elif meta.RESTORED in op.metadata.labels and not _has_begun(op):  # From a backup that has no history.
        message = (
            "It was restored from a backup, and may have run before, so it is not run. "
            f"To repeat it, create it under a new name, without the label {meta.RESTORED}."
        )
    else:
        return None
    return OperationStatus(phase="Failed", message=message, finished_at=clock.timestamp())


def _compacted(old: History, entries: Mapping[str, Entry], running: Collection[str]) -> History:
    """Return the history with these entries, of which all but the latest and the running are cut down to digests."""
    listed = list(entries.values())
    dropped = [entry.name for entry in listed[:-DETAILED] if entry.uid not in running]
    kept = [entry for entry in listed[:-DETAILED] if entry.uid in running] + listed[-DETAILED:]
    return History(format=FORMAT, operations=tuple(kept), earlier=(*old.earlier, *map(digest, dropped)))
