"""What is written beside a pass's one action: all that concerns backups. None of it disturbs a member."""

from collections.abc import Callable
from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from pilotage.api import meta
from pilotage.api.backup import BACKUP, FINALIZER, DatabaseBackup
from pilotage.api.meta import Metadata
from pilotage.api.schema import Json, Kind, as_json
from pilotage.cluster.naming import Naming
from pilotage.cluster.view import View
from pilotage.controller.result import Wait


class Entry(Struct, frozen=True):
    """One write. `ensure` is for the cluster's own objects."""

    verb: Literal["ensure", "create", "patch", "status", "delete"]
    kind: Kind
    body: Json


class Notice(Struct, frozen=True):
    severity: Literal["Normal", "Warning"]
    reason: str
    message: str


class BackupPlan(Struct, frozen=True, kw_only=True):
    entries: tuple[Entry | Notice, ...] = ()
    hold: Wait | None = None  # No pod is to be made yet.
    restoring: Wait | None = None  # The data is not whole yet.
    status: Json = {}  # More fields for the cluster's.
    wake: datetime | None = None


BackupPlanner = Callable[
    [Any, Naming, View[Any], datetime], BackupPlan
]  # Pure. Its first argument is the engine.


def about(metadata: Metadata, **fields: Any) -> Json:
    """The beginning of a write that holds only if the object is as it was read."""
    return {"metadata": {"name": metadata.name, "resourceVersion": metadata.resource_version, **fields}}


def restate(kind: Kind, resource: Any, status: object) -> list[Entry]:
    change = _difference(as_json(resource.status), as_json(status))
    return [Entry("status", kind, about(resource.metadata) | {"status": change})] if change else []


def guard(backup: DatabaseBackup, present: bool) -> list[Entry]:
    """The finalizer, which keeps a backup's resource until its files are dealt with."""
    finalizers = meta.toggled(backup.metadata.finalizers, FINALIZER, present)
    if finalizers is None or (present and backup.metadata.deletion_timestamp):
        return []
    return [Entry("patch", BACKUP, about(backup.metadata, finalizers=finalizers))]


def _difference(old: Json, new: Json) -> Json:
    """As a merge patch."""
    changed = {key: value for key, value in new.items() if old.get(key) != value}
    nested = {k: _difference(old[k], v) for k, v in changed.items() if isinstance(old.get(k), dict)}
    return dict.fromkeys(old.keys() - new.keys()) | changed | nested
