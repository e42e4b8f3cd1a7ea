"""When a BackupSchedule begins a backup, and which of its backups expire."""

from collections import Counter
from collections.abc import Iterator, Sequence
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
    ScheduleSpec,
)
from pilotage.backup.controller import validation
from pilotage.backup.controller.writes import set_status
from pilotage.cluster.backup_plan import Write
from pilotage.cluster.view import View
from pilotage.controller import cron
from pilotage.controller.patches import metadata_patch

FAILURES_KEPT = 3


def advance(
    schedule: BackupSchedule,
    backups: Sequence[DatabaseBackup],
    cluster_id: str,
    now: datetime,
    store_problem: str = "",
) -> tuple[list[Write], datetime | None]:
    """Return a schedule's writes, and the time of its next backup. Of missed times, only the last is made up.

    `store_problem` says why its store cannot be used, which the status shows before a backup runs into it.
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
        next_schedule_time="",
        observed_generation=schedule.metadata.generation,
    )
    if problems := "; ".join(map(str, validation.schedule(spec))):
        return set_status(SCHEDULE, schedule, replace(status, message=f"{problems}.")), None
    if spec.suspend:
        return set_status(SCHEDULE, schedule, replace(status, message="It is suspended.")), None
    due = cron.last_time(spec.schedule, spec.time_zone, now)
    next_time = cron.next_time(spec.schedule, spec.time_zone, now)
    writes = list(_expire(spec, ours))
    latest = max(ours, key=lambda backup: backup.metadata.creation_timestamp, default=None)
    if times.text(due) > (status.last_schedule_time or schedule.metadata.creation_timestamp):
        new = _create(schedule, due)
        made = any(backup.metadata.name == new.body["metadata"]["name"] for backup in backups)
        if made or all(backup.status.finished for backup in scheduled):
            if not made:
                writes.append(new)
            status = replace(status, last_schedule_time=times.text(due))
    message = store_problem
    if latest and latest.status.phase in ("Pending", "Failed"):
        message = f"{latest.metadata.name} is {latest.status.phase}: {latest.status.message}"
    status = replace(status, message=message, next_schedule_time=times.text(next_time))
    return writes + set_status(SCHEDULE, schedule, status), next_time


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


def _expire(spec: ScheduleSpec, backups: Sequence[DatabaseBackup]) -> Iterator[Write]:
    """Yield the writes that expire backups beyond the retention count, and delete old failed ones.

    `backups` are those that this schedule made of the cluster's present ID, so a manual backup never expires. One
    with the annotation `KEEP` neither expires nor counts. Good backups are counted separately in each store, so that
    moving to a new one does not empty the old. A backup that still waits for an earlier store is deleted too.
    While a schedule is suspended or invalid, or the cluster is paused, this is not called.

    An expired backup's data goes whatever its `deletionPolicy` says, but only while a later backup is really
    in the store, and no restore reads it. `removal.py` plans that, and a pilot does it in `backup/pilot/tidy_job.py`.
    """
    newest_first = sorted(
        (
            backup
            for backup in backups
            if not backup.metadata.deletion_timestamp and KEEP not in backup.metadata.annotations
        ),
        key=lambda backup: (backup.metadata.creation_timestamp, backup.metadata.name),
        reverse=True,
    )
    newer: Counter[object] = Counter()
    for backup in newest_first:
        if backup.status.phase == "Succeeded" and backup.status.store:
            if newer[backup.status.store.place] >= spec.retention.count:
                message = f"The schedule keeps {spec.retention.count}."
                yield from set_status(
                    BACKUP, backup, replace(backup.status, phase="Expiring", message=message)
                )
            newer[backup.status.store.place] += 1
    for_another_store = [
        backup
        for backup in newest_first
        if backup.status.phase == "Pending" and backup.spec.store != spec.store
    ]
    failed = [backup for backup in newest_first if backup.status.phase == "Failed"]
    for backup in for_another_store + failed[FAILURES_KEPT:]:
        yield Write("delete", BACKUP, metadata_patch(backup.metadata))
