"""What the leader shows of each cluster. It comes from the caches, so a scrape costs the API nothing."""

import asyncio
from collections.abc import Iterator, Mapping, Sequence
from functools import partial

from pilotage.api.backup import BackupSchedule, DatabaseBackup
from pilotage.api.schema import Json, Kind
from pilotage.cluster.observe.caches import Caches
from pilotage.cluster.view import Key
from pilotage.telemetry import scrapes
from pilotage.telemetry.figures import Reading, Readings, gauge, timestamp

# Not `cluster`, which for most Prometheus setups is the Kubernetes cluster.
_OF = ("namespace", "engine", "db_cluster")
PHASE = gauge("cluster_phase", "1 for the phase that the cluster is in.", *_OF, "phase")
CONDITION = gauge("cluster_condition", "Whether a condition holds.", *_OF, "condition", "reason")
MEMBERS = gauge("cluster_members", "Members that have a pod.", *_OF)
READY = gauge("cluster_ready_members", "Members that serve clients.", *_OF)
CERTIFICATE = gauge(
    "cluster_certificate_expiry_timestamp_seconds", "When the members' certificate expires.", *_OF
)
AUTHORITY = gauge("cluster_ca_expiry_timestamp_seconds", "When the cluster's CA expires.", *_OF)
LAST_BACKUP = gauge("cluster_last_backup_timestamp_seconds", "When the last good backup began.", *_OF)
BACKUPS = gauge("cluster_backups", "DatabaseBackups in each phase.", *_OF, "phase")
FAILURES = gauge("cluster_backup_failures", "Backups that have failed since the last good one.", *_OF)
UNFINISHED = gauge(
    "cluster_unfinished_backup_timestamp_seconds", "When the oldest unfinished backup was asked for.", *_OF
)
SCHEDULED = gauge(
    "backup_schedule_valid", "Whether a schedule that is not suspended has a next time.", *_OF, "schedule"
)


async def show(store: Caches, kinds: Mapping[str, Kind]) -> None:
    """Until cancelled. Half a cache would pass for clusters that have no backups."""
    await store.synced()
    with scrapes.showing(partial(readings, store, kinds)):
        await asyncio.Event().wait()


async def readings(store: Caches, kinds: Mapping[str, Kind]) -> Readings:
    for number, key in enumerate(store.keys(), 1):
        if body := store.get(kinds[key.engine], key).get(key.name):
            for each in of_cluster(key, body.get("status", {}), store.backups(key), store.schedules(key)):
                yield each
        if number % 50 == 0:
            await asyncio.sleep(0)


def of_cluster(
    key: Key, status: Json, backups: Sequence[DatabaseBackup], schedules: Sequence[BackupSchedule]
) -> Iterator[Reading]:
    of, tls = (key.namespace, key.engine, key.name), status.get("tls", {})
    if phase := status.get("phase"):
        yield PHASE(1, *of, phase)
    for each in status.get("conditions", ()):
        yield CONDITION({"True": 1, "False": 0}.get(each["status"]), *of, each["type"], each["reason"])
    yield MEMBERS(status.get("replicas"), *of)
    yield READY(status.get("readyReplicas"), *of)
    yield CERTIFICATE(timestamp(tls.get("expires")), *of)
    yield AUTHORITY(timestamp(tls.get("authorityExpires")), *of)
    last = status.get("lastBackup", {}).get("time", "")
    yield LAST_BACKUP(timestamp(last), *of)
    # An earlier cluster of this name may have left some.
    if own := [each for each in backups if each.status.cluster_id in ("", status.get("clusterID"))]:
        yield from _of_backups(of, own, last)
    for schedule in schedules:
        if not schedule.spec.suspend:
            yield SCHEDULED(bool(schedule.status.next_schedule_time), *of, schedule.metadata.name)


def _of_backups(of: tuple[str, ...], backups: Sequence[DatabaseBackup], last: str) -> Iterator[Reading]:
    phases = [each.status.phase or "Pending" for each in backups]
    for phase in ("Pending", "Running", "Succeeded", "Failed"):
        yield BACKUPS(phases.count(phase), *of, phase)
    failed = [each for each in backups if each.status.phase == "Failed"]
    ended = [each.status.finished_at or each.metadata.creation_timestamp for each in failed]
    yield FAILURES(sum(each > last for each in ended), *of)
    waiting = [each.metadata.creation_timestamp for each in backups if not each.status.finished]
    yield UNFINISHED(timestamp(min(waiting, default="")), *of)
