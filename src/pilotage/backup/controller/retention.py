"""Which of a schedule's backups expire."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from datetime import datetime

from msgspec.structs import replace

from pilotage.api import times
from pilotage.api.backup import BACKUP, KEEP, DatabaseBackup, Retention, ScheduleSpec
from pilotage.backup.controller.writes import set_status
from pilotage.cluster.backup_plan import Write
from pilotage.controller.patches import metadata_patch

FAILURES_KEPT = 3


def expire(
    spec: ScheduleSpec, backups: Sequence[DatabaseBackup], now: datetime, archived: bool
) -> tuple[list[Write], datetime | None]:
    """Return the writes that expire good backups and delete old failed ones, and when the next grows too old.

    `backups` are those that this schedule made of the cluster's present ID, so a manual backup never expires. One
    with the annotation `KEEP` neither expires nor counts. Good backups are judged separately in each store, so that
    moving to a new one does not empty the old. A backup that still waits for an earlier store is deleted too.
    While a schedule is suspended or invalid, or the cluster is paused, this is not called.

    An expired backup's data goes whatever its `deletionPolicy` says, but only while a later backup is whole
    in the store, and no restore reads it. `removal.py` plans that, and a pilot does it in `backup/pilot/tidy_job.py`.
    """
    newest_first = sorted(
        (
            backup
            for backup in backups
            if not backup.metadata.deletion_timestamp and KEEP not in backup.metadata.annotations
        ),
        key=lambda backup: (
            backup.status.started_at or backup.metadata.creation_timestamp,
            backup.metadata.name,
        ),
        reverse=True,
    )
    by_store = defaultdict(list)
    for backup in newest_first:
        if backup.status.phase == "Succeeded" and backup.status.store:
            by_store[backup.status.store.place].append(backup)
    writes = []
    for good in by_store.values():
        for backup, why in _expired(spec, good, now, archived and good[0].spec.store == spec.store):
            writes += set_status(BACKUP, backup, replace(backup.status, phase="Expiring", message=why))
    for_another_store = [
        backup
        for backup in newest_first
        if backup.status.phase == "Pending" and backup.spec.store != spec.store
    ]
    failed = [backup for backup in newest_first if backup.status.phase == "Failed"]
    for backup in for_another_store + failed[FAILURES_KEPT:]:
        writes.append(Write("delete", BACKUP, metadata_patch(backup.metadata)))
    ends = (_end(spec.retention, backup) for good in by_store.values() for backup in good)
    return writes, min((end for end in ends if end and end > now), default=None)


def _expired(
    spec: ScheduleSpec, good: Sequence[DatabaseBackup], now: datetime, archived: bool
) -> Iterator[tuple[DatabaseBackup, str]]:
    """Yield those of one store's good backups, newest first, that are too many or too old, each with why.

    These stay: the newest; the newest that has passed a restore test; one that is being tested; and with a binlog
    archive, the newest of those that are too old, since the start of the window is restored from it.
    """
    retention = spec.retention
    proven = next((backup for backup in good if backup.status.tested == "Passed"), None)
    window_reached = not archived
    for number, backup in enumerate(good):
        too_old = bool((end := _end(retention, backup)) and end <= now)
        needed = not number or backup.status.tested == "Running" or (backup is proven and spec.restore_test)
        if retention.most and number >= retention.most and not needed:
            yield backup, f"The schedule keeps {retention.most}."
        elif too_old and window_reached and not needed:
            yield backup, f"The schedule keeps backups for {retention.max_age}."
        window_reached = window_reached or too_old


def _end(retention: Retention, backup: DatabaseBackup) -> datetime | None:
    """Return when a backup grows too old. Its age counts from its end, the first moment that it can restore."""
    return times.parse(backup.status.finished_at) + retention.oldest if retention.oldest else None
