"""The metrics of each cluster, which the leader exports. They come from the caches, and cost no request."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from pilotage.api.backup import TEST_OF, BackupSchedule, DatabaseBackup
from pilotage.api.schema import Json, Kind
from pilotage.cluster.observe.caches import Caches
from pilotage.cluster.view import Key
from pilotage.telemetry import scrapes
from pilotage.telemetry.figures import Reading, Readings, gauge, timestamp

# Not `cluster`, which for most Prometheus setups is the Kubernetes cluster.
_LABELS = ("namespace", "engine", "db_cluster")
PHASE = gauge("cluster_phase", "1 for the phase that the cluster is in.", *_LABELS, "phase")
CONDITION = gauge("cluster_condition", "Whether a condition holds.", *_LABELS, "condition", "reason")
MEMBERS = gauge("cluster_members", "Members that have a pod.", *_LABELS)
READY = gauge("cluster_ready_members", "Members that serve clients.", *_LABELS)
CERTIFICATE = gauge(
    "cluster_certificate_expiry_timestamp_seconds", "When the members' certificate expires.", *_LABELS
)
AUTHORITY = gauge("cluster_ca_expiry_timestamp_seconds", "When the cluster's CA expires.", *_LABELS)
LAST_BACKUP = gauge("cluster_last_backup_timestamp_seconds", "When the last good backup began.", *_LABELS)
LAST_PROVEN = gauge(
    "cluster_last_proven_backup_timestamp_seconds",
    "When the last backup that passed a restore test began.",
    *_LABELS,
)
BACKUPS = gauge("cluster_backups", "DatabaseBackups in each phase.", *_LABELS, "phase")
FAILURES = gauge("cluster_backup_failures", "Backups that have failed since the last good one.", *_LABELS)
UNFINISHED = gauge(
    "cluster_unfinished_backup_timestamp_seconds",
    "When the oldest unfinished backup was asked for.",
    *_LABELS,
)
SCHEDULED = gauge(
    "backup_schedule_valid", "Whether a schedule that is not suspended has a next time.", *_LABELS, "schedule"
)
TEST_FAILED = gauge(
    "backup_schedule_restore_test_failed",
    "Whether a schedule's last restore test failed.",
    *_LABELS,
    "schedule",
)
TEST_SECONDS = gauge(
    "backup_schedule_restore_test_seconds",
    "How long a schedule's last restore test took.",
    *_LABELS,
    "schedule",
)


async def export(caches: Caches, kinds: Mapping[str, Kind]) -> None:
    """Export the metrics until cancelled. It waits for the caches, or clusters would seem to have no backups."""
    await caches.synced()
    with scrapes.registered(partial(readings, caches, kinds)):
        await asyncio.Event().wait()


async def readings(caches: Caches, kinds: Mapping[str, Kind]) -> Readings:
    """Yield the metrics of every cluster, and let other tasks run in between."""
    for number, key in enumerate(caches.keys(), 1):
        body = caches.get(kinds[key.engine], key).get(key.name)
        if body and TEST_OF not in body["metadata"].get(
            "labels", {}
        ):  # Nobody is to be paged for a throwaway.
            for reading in of_cluster(
                key, body.get("status", {}), caches.backups(key), caches.schedules(key)
            ):
                yield reading
        if number % 50 == 0:
            await asyncio.sleep(0)


def of_cluster(
    key: Key, status: Json, backups: Sequence[DatabaseBackup], schedules: Sequence[BackupSchedule]
) -> Iterator[Reading]:
    """Yield the metrics of one cluster."""
    labels = (key.namespace, key.engine, key.name)
    tls = status.get("tls", {})
    if phase := status.get("phase"):
        yield PHASE(1, *labels, phase)
    for condition in status.get("conditions", ()):
        value = {"True": 1, "False": 0}.get(condition["status"])
        yield CONDITION(value, *labels, condition["type"], condition["reason"])
    yield MEMBERS(status.get("replicas"), *labels)
    yield READY(status.get("readyReplicas"), *labels)
    yield CERTIFICATE(timestamp(tls.get("expires")), *labels)
    yield AUTHORITY(timestamp(tls.get("authorityExpires")), *labels)
    last = status.get("lastBackup", {}).get("time", "")
    yield LAST_BACKUP(timestamp(last), *labels)
    yield LAST_PROVEN(timestamp(status.get("lastProvenBackup", {}).get("time")), *labels)
    # An earlier cluster of this name may have left some.
    if own := [backup for backup in backups if backup.status.cluster_id in ("", status.get("clusterID"))]:
        yield from _of_backups(labels, own, last)
    for schedule in schedules:
        if not schedule.spec.suspend:
            yield SCHEDULED(bool(schedule.status.next_schedule_time), *labels, schedule.metadata.name)
        if schedule.spec.restore_test and (test := schedule.status.last_restore_test):
            yield TEST_FAILED(test.phase == "Failed", *labels, schedule.metadata.name)
            yield TEST_SECONDS(test.seconds, *labels, schedule.metadata.name)


def _of_backups(
    labels: tuple[str, ...], backups: Sequence[DatabaseBackup], last_success: str
) -> Iterator[Reading]:
    phases = [backup.status.phase or "Pending" for backup in backups]
    for phase in ("Pending", "Running", "Succeeded", "Failed"):
        yield BACKUPS(phases.count(phase), *labels, phase)
    failed = [backup for backup in backups if backup.status.phase == "Failed"]
    ended = [backup.status.finished_at or backup.metadata.creation_timestamp for backup in failed]
    yield FAILURES(sum(time > last_success for time in ended), *labels)
    waiting = [backup.metadata.creation_timestamp for backup in backups if not backup.status.finished]
    yield UNFINISHED(timestamp(min(waiting, default="")), *labels)
