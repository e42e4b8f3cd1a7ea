"""When a BackupSchedule begins a backup, and which of its backups expire."""

from collections import Counter
from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any
from zoneinfo import ZoneInfo

from cronsim import CronSim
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
from pilotage.cluster.backup_plan import Entry, about, restate
from pilotage.cluster.view import View

FAILURES_KEPT = 3


def advance(
    schedule: BackupSchedule,
    backups: Sequence[DatabaseBackup],
    cluster_id: str,
    now: datetime,
    unfit: str = "",
) -> tuple[list[Entry], datetime | None]:
    """The writes, and the next time. Of the times that were missed, only the last is made up for.

    `unfit` is why its store cannot be used, which is told before a backup runs into it.
    """
    spec, name = schedule.spec, schedule.metadata.name
    own = [each for each in backups if each.metadata.labels.get(SCHEDULED_BY) == name]
    ours = [each for each in own if each.status.cluster_id in ("", cluster_id)]
    success = max((each.status.started_at for each in ours if each.status.phase == "Succeeded"), default="")
    status = replace(
        schedule.status,
        last_success=success,
        next_schedule_time="",
        observed_generation=schedule.metadata.generation,
    )
    if why := "; ".join(map(str, validation.schedule(spec))) or "It is suspended" * spec.suspend:
        return restate(SCHEDULE, schedule, replace(status, message=f"{why}.")), None
    zone, second = ZoneInfo(spec.time_zone), now.replace(microsecond=0)
    due = next(CronSim(spec.schedule, (second + timedelta(seconds=1)).astimezone(zone), reverse=True))
    following = next(CronSim(spec.schedule, second.astimezone(zone)))
    entries = list(_expire(spec, ours))
    latest = max(ours, key=lambda each: each.metadata.creation_timestamp, default=None)
    if times.text(due) > (status.last_schedule_time or schedule.metadata.creation_timestamp):
        new = _create(schedule, due)
        made = any(each.metadata.name == new.body["metadata"]["name"] for each in backups)
        if made or all(each.status.finished for each in own):
            entries += [] if made else [new]
            status = replace(status, last_schedule_time=times.text(due))
    troubled = latest is not None and latest.status.phase in ("Pending", "Failed")
    message = (
        f"{latest.metadata.name} is {latest.status.phase}: {latest.status.message}"
        if latest and troubled
        else unfit
    )
    status = replace(status, message=message, next_schedule_time=times.text(following))
    return entries + restate(SCHEDULE, schedule, status), following


def spare(view: View[Any]) -> list[Entry]:
    """A forced recovery keeps the cluster's ID and may lose any data, so no later backup stands in for these."""
    forced = next(
        (each for each in view.operations if each.spec.recover and each.status.phase == "Running"), None
    )
    if not forced:
        return []
    why = f"It may hold what the recovery {forced.metadata.name} has lost."
    return [
        Entry("patch", BACKUP, about(each.metadata, annotations={KEEP: why}))
        for each in view.backups
        if (each.status.phase, each.status.cluster_id) == ("Succeeded", view.identity.id)
        and SCHEDULED_BY in each.metadata.labels
        and KEEP not in each.metadata.annotations
    ]


def _create(schedule: BackupSchedule, due: datetime) -> Entry:
    """Named by its time, so that it is never made twice. It has no owner, so that it outlives the schedule."""
    name, spec = schedule.metadata.name, schedule.spec
    suffix = times.text(due)[:16].replace("-", "").replace(":", "").replace("T", "-")
    metadata = {
        "name": f"{name}-{suffix}",
        "namespace": schedule.metadata.namespace,
        "labels": {SCHEDULED_BY: name},
    }
    return Entry(
        "create", BACKUP, {"metadata": metadata, "spec": {"cluster": spec.cluster, "store": spec.store}}
    )


def _expire(spec: ScheduleSpec, backups: Sequence[DatabaseBackup]) -> Iterator[Entry]:
    """Good backups are counted in each place, so that a new store empties no old one."""
    newest_first = sorted(
        (
            each
            for each in backups
            if not each.metadata.deletion_timestamp and KEEP not in each.metadata.annotations
        ),
        key=lambda each: (each.metadata.creation_timestamp, each.metadata.name),
        reverse=True,
    )
    later: Counter[object] = Counter()
    for each in newest_first:
        if each.status.phase == "Succeeded" and each.status.store:
            if later[each.status.store.place] >= spec.retention.count:
                message = f"The schedule keeps {spec.retention.count}."
                yield from restate(BACKUP, each, replace(each.status, phase="Expiring", message=message))
            later[each.status.store.place] += 1
    misdirected = [
        each for each in newest_first if each.status.phase == "Pending" and each.spec.store != spec.store
    ]
    for each in (
        misdirected + [each for each in newest_first if each.status.phase == "Failed"][FAILURES_KEPT:]
    ):
        yield Entry("delete", BACKUP, about(each.metadata))
