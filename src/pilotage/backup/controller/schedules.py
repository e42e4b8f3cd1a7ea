"""When a BackupSchedule begins a backup, and what its status says."""

from collections.abc import Sequence
from datetime import datetime
from typing import Any

from msgspec.structs import replace

from pilotage.api import times
from pilotage.api.backup import (
    BACKUP,
    KEEP,
    SCHEDULE,
    SCHEDULED_BY,
    BackupSchedule,
    DatabaseBackup,
)
from pilotage.backup.controller import restore_tests, retention, validation
from pilotage.backup.controller.writes import set_status
from pilotage.cluster.backup_plan import Write
from pilotage.cluster.view import View
from pilotage.controller import cron
from pilotage.controller.patches import metadata_patch


def advance(
    schedule: BackupSchedule,
    backups: Sequence[DatabaseBackup],
    cluster_id: str,
    now: datetime,
    store_problem: str = "",
    archived: bool = False,
    unprotected: bool = False,
) -> tuple[list[Write], datetime | None]:
    """Return a schedule's writes, and when it next has work. Of missed times, only the last is made up.

    `store_problem` says why its store cannot be used, which the status shows before a backup runs into it.
    `archived` says that the cluster keeps a binlog archive in that store. `unprotected` says that it was restored,
    and has no backup under its new ID: its first is then taken at once, since nothing that it writes is safe before.
    """
    spec, name = schedule.spec, schedule.metadata.name
    scheduled = [backup for backup in backups if backup.metadata.labels.get(SCHEDULED_BY) == name]
    ours = [backup for backup in scheduled if backup.status.cluster_id in ("", cluster_id)]
    success = max(
        (backup.status.started_at for backup in ours if backup.status.phase == "Succeeded"), default=""
    )
    status = replace(
        schedule.status,
        last_success=success,
        last_proven=max(
            (backup.status.started_at for backup in ours if backup.status.tested == "Passed"), default=""
        ),
        last_restore_test=restore_tests.last_result(schedule, ours),
        next_schedule_time="",
        observed_generation=schedule.metadata.generation,
    )
    if problems := "; ".join(map(str, validation.schedule(spec))):
        return set_status(SCHEDULE, schedule, replace(status, message=f"{problems}.")), None
    if spec.suspend:
        return set_status(SCHEDULE, schedule, replace(status, message="It is suspended.")), None
    due = cron.last_time(spec.schedule, spec.time_zone, now)
    next_time = cron.next_time(spec.schedule, spec.time_zone, now)
    writes, next_expiry = retention.expire(spec, ours, now, archived)
    latest = max(ours, key=lambda backup: backup.metadata.creation_timestamp, default=None)
    if unprotected and not ours:
        due = now
    if times.text(due) > (status.last_schedule_time or schedule.metadata.creation_timestamp):
        new = _create(schedule, due)
        made = any(backup.metadata.name == new.body["metadata"]["name"] for backup in backups)
        if made or all(backup.status.finished for backup in scheduled):
            if not made:
                writes.append(new)
            status = replace(status, last_schedule_time=times.text(due))
    message = store_problem
    if spec.restore_test and (test := status.last_restore_test) and test.phase == "Failed":
        message = message or f"The restore test of {test.backup} failed: {test.message}"
    if latest and latest.status.phase in ("Pending", "Failed"):
        message = f"{latest.metadata.name} is {latest.status.phase}: {latest.status.message}"
    status = replace(status, message=message, next_schedule_time=times.text(next_time))
    return writes + set_status(SCHEDULE, schedule, status), min(next_time, next_expiry or next_time)


def keep_for_recovery(view: View[Any]) -> list[Write]:
    """Return the writes that mark the scheduled backups with `KEEP` when a forced recovery runs.

    Such a recovery keeps the cluster's ID and may lose any data, so no later backup can stand in for these. They
    stay until a person removes the annotation.
    """
    forced = next((op for op in view.operations if op.spec.recover and op.status.phase == "Running"), None)
    if not forced:
        return []
    why = f"It may hold what the recovery {forced.metadata.name} has lost."
    return [
        Write("patch", BACKUP, metadata_patch(backup.metadata, annotations={KEEP: why}))
        for backup in view.backups
        if (backup.status.phase, backup.status.cluster_id) == ("Succeeded", view.identity.id)
        and SCHEDULED_BY in backup.metadata.labels
        and KEEP not in backup.metadata.annotations
    ]


def _create(schedule: BackupSchedule, due: datetime) -> Write:
    """Return the write that creates the backup for one scheduled time.

    It is named after that time, so it is never made twice. It has no owner, so it outlives the schedule.
    """
    name, spec = schedule.metadata.name, schedule.spec
    suffix = times.text(due)[:16].replace("-", "").replace(":", "").replace("T", "-")
    metadata = {
        "name": f"{name}-{suffix}",
        "namespace": schedule.metadata.namespace,
        "labels": {SCHEDULED_BY: name},
    }
    return Write(
        "create", BACKUP, {"metadata": metadata, "spec": {"cluster": spec.cluster, "store": spec.store}}
    )
