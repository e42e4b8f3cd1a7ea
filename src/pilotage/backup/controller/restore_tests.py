"""Restore tests: a schedule's latest backup is restored into a throwaway cluster, with `fromBackup.check`.

The test's state is in the status of the backup, and the throwaway is an ordinary cluster with its own reconciler.
It has passed once that is Ready.

Invariant: a test is on record before its cluster is created, and a cluster that no running test names is deleted.
So the operator may die at any point, and a failure is cleaned up as a success is.
"""

from collections.abc import Sequence
from datetime import datetime
from typing import Any, NamedTuple

import msgspec
from msgspec.structs import replace

from pilotage.api import times, units
from pilotage.api.backup import (
    BACKUP,
    SCHEDULED_BY,
    TEST_OF,
    TEST_STARTED,
    BackupSchedule,
    DatabaseBackup,
    RestoreTest,
    RestoreTestResult,
    restore_test_name,
)
from pilotage.api.cluster import ClusterStatus
from pilotage.api.meta import Metadata
from pilotage.api.reasons import Reason
from pilotage.api.schema import Json, as_json
from pilotage.backup import throwaway
from pilotage.backup.controller import validation
from pilotage.backup.controller.policy import HOW_TO_START_OVER
from pilotage.backup.controller.writes import set_status
from pilotage.cluster.backup_plan import Event, Write
from pilotage.cluster.naming import Naming
from pilotage.cluster.view import View
from pilotage.controller import cron
from pilotage.controller.patches import metadata_patch

_FAILURES = (Reason.RESTORE_FAILED, Reason.REFUSED, Reason.INVALID_SPEC)
_EVENTS = {
    "Running": ("Normal", Reason.RESTORE_TEST_RUNNING),
    "Passed": ("Normal", Reason.RESTORE_TEST_PASSED),
    "Failed": ("Warning", Reason.RESTORE_TEST_FAILED),
}


class Step(NamedTuple):
    """What is to be done for a cluster's restore tests."""

    writes: list[Write]
    event: Event | None = None
    polling: bool = True  # A throwaway cluster is about. Its changes do not wake this cluster's reconciler.
    next_time: datetime | None = None


def advance(naming: Naming, view: View[Any], now: datetime) -> Step:
    """Follow the running test; or else delete the last one's cluster; or else begin a test that is due."""
    if running := next((backup for backup in view.backups if backup.status.tested == "Running"), None):
        return _follow(naming, view, running, now)
    if found := _own_cluster(view):
        return Step(_delete(naming, found))
    next_times = []
    for schedule in view.schedules:
        spec = schedule.spec
        if not spec.restore_test or spec.suspend or any(validation.schedule(spec)):
            continue
        if backup := _due(view, schedule, now):
            name = backup.metadata.name
            result = RestoreTestResult(backup=name, phase="Running", started_at=times.text(now))
            return _record(backup, replace(result, message=f"Creating {restore_test_name(view.name)}."))
        if spec.restore_test.schedule:
            next_times.append(cron.next_time(spec.restore_test.schedule, spec.time_zone, now))
    return Step([], polling=False, next_time=min(next_times, default=None))


def last_result(schedule: BackupSchedule, backups: Sequence[DatabaseBackup]) -> RestoreTestResult | None:
    """Return the last test of these backups that has ended. The schedule remembers it after its backup has expired."""
    results = (schedule.status.last_restore_test, *(backup.status.restore_test for backup in backups))
    ended = [result for result in results if result and result.phase != "Running"]
    return max(ended, key=lambda result: result.started_at, default=None)


def _due(view: View[Any], schedule: BackupSchedule, now: datetime) -> DatabaseBackup | None:
    """Return the schedule's latest good backup, if it is to be tested now."""
    spec = schedule.spec
    assert spec.restore_test
    good = [
        backup
        for backup in view.backups
        if backup.metadata.labels.get(SCHEDULED_BY) == schedule.metadata.name
        and (backup.status.phase, backup.status.cluster_id) == ("Succeeded", view.identity.id)
        and not backup.metadata.deletion_timestamp
    ]
    latest = max(good, key=lambda backup: backup.status.started_at, default=None)
    if not latest or not spec.restore_test.schedule:
        return latest if latest and not latest.status.restore_test else None
    last = last_result(schedule, good)
    since = last.started_at if last else schedule.metadata.creation_timestamp
    return (
        latest
        if times.text(cron.last_time(spec.restore_test.schedule, spec.time_zone, now)) > since
        else None
    )


def _follow(naming: Naming, view: View[Any], backup: DatabaseBackup, now: datetime) -> Step:
    result = backup.status.restore_test
    assert result
    name = restore_test_name(view.name)
    asking = (
        schedule.spec.restore_test
        for schedule in view.schedules
        if schedule.metadata.name == backup.metadata.labels.get(SCHEDULED_BY)
    )
    wanted = next(asking, None)
    if not wanted or backup.metadata.deletion_timestamp or backup.status.cluster_id != view.identity.id:
        return Step(set_status(BACKUP, backup, replace(backup.status, restore_test=None)))

    def ended(passed: bool, message: str, at: datetime = now) -> Step:
        seconds = max(0, int((at - times.parse(result.started_at)).total_seconds()))
        outcome = replace(result, message=message, finished_at=times.text(at), seconds=seconds)
        return _record(backup, replace(outcome, phase="Passed" if passed else "Failed"))

    found = _own_cluster(view)
    if view.restore_test and not found:
        return ended(False, f"Another {naming.kind.name} has the name {name}, which the test needs.")
    current = found and found["metadata"].get("annotations", {}).get(TEST_STARTED) == result.started_at
    status = msgspec.convert(found.get("status", {}) if found and current else {}, ClusterStatus)
    ready, healthy = status.condition("Ready"), status.condition("Healthy")
    if ready and ready.status == "True":
        return ended(True, "It was restored, and passed its checks.", times.parse(ready.last_transition_time))
    message = (
        healthy.message.replace(f" It is tried again. {HOW_TO_START_OVER}", "") if healthy else result.message
    )
    if healthy and healthy.reason in _FAILURES:
        return ended(False, message)
    if now - times.parse(result.started_at) > units.period(wanted.timeout):
        return ended(False, f"It did not end within {wanted.timeout}. {message}")
    if not found:
        return Step([Write("create", naming.kind, _manifest(naming, view, backup, wanted))])
    if not current:
        return Step(_delete(naming, found))
    return Step(
        set_status(BACKUP, backup, replace(backup.status, restore_test=replace(result, message=message)))
    )


def _record(backup: DatabaseBackup, result: RestoreTestResult) -> Step:
    severity: Any
    severity, reason = _EVENTS[result.phase]
    writes = set_status(BACKUP, backup, replace(backup.status, restore_test=result))
    return Step(writes, Event(severity, reason, f"{result.backup}: {result.message}"))


def _manifest(naming: Naming, view: View[Any], backup: DatabaseBackup, wanted: RestoreTest) -> Json:
    assert backup.status.restore_test
    owned = naming.owned(restore_test_name(view.name), {TEST_STARTED: backup.status.restore_test.started_at})
    spec = as_json(view.cluster.spec) | {"version": view.identity.version or view.cluster.spec.version}
    return throwaway.cluster(
        naming.kind,
        owned | {"labels": {TEST_OF: view.identity.id}},
        spec,
        {"name": backup.metadata.name, "check": {"query": wanted.query}},
        size=backup.status.size,
        resources=as_json(wanted.resources) if wanted.resources else None,
        storage_class=wanted.storage_class_name,
    )


def _own_cluster(view: View[Any]) -> Json | None:
    found = view.restore_test
    return found if found and found["metadata"].get("labels", {}).get(TEST_OF) == view.identity.id else None


def _delete(naming: Naming, found: Json) -> list[Write]:
    metadata = msgspec.convert(found["metadata"], Metadata)
    return [] if metadata.deletion_timestamp else [Write("delete", naming.kind, metadata_patch(metadata))]
