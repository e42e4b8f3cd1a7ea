"""What can be wrong in the resources of backups, beyond their schemas."""

from collections.abc import Iterator
from typing import Any

from pilotage.api import backup
from pilotage.api.backup import BackupSchedule, BackupStore, DatabaseBackup, ScheduleSpec
from pilotage.api.cluster import FROM_BACKUP_RULE, OR_CREATE_RULE, Cluster, FromBackup, with_time
from pilotage.api.schema import Problem
from pilotage.cluster import validation


def problems(resource: Any) -> Iterator[Problem]:
    """Yield a resource's problems for `pilotage check`, including those that the CRDs' own rules refuse."""
    spec = resource.spec
    limit = backup.MAX_SCHEDULE_NAME if isinstance(resource, BackupSchedule) else backup.MAX_NAME
    if isinstance(resource, BackupSchedule | DatabaseBackup) and len(resource.metadata.name) > limit:
        yield Problem(("metadata", "name"), f"it may have at most {limit} characters")
    if isinstance(resource, BackupSchedule):
        yield from schedule(spec)
    elif isinstance(resource, BackupStore):
        if bool(spec.url) == bool(spec.claim):
            yield Problem(("spec",), backup.ONE_PLACE)
        elif spec.claim and (spec.endpoint or spec.region or spec.credentials_secret):
            yield Problem(("spec",), backup.ONLY_WITH_URL)
    elif isinstance(resource, Cluster) and (wanted := spec.from_backup):
        yield from from_backup(wanted)


def from_backup(wanted: FromBackup) -> Iterator[Problem]:
    """Yield the problems of a cluster's fromBackup."""
    if wanted.or_create:
        picks_one = wanted.name, wanted.backup, with_time(wanted).time, wanted.cluster and wanted.cluster.id
        if any(picks_one) or not wanted.store:
            yield Problem(("spec", "fromBackup"), OR_CREATE_RULE)
        return
    by_store = wanted.store, wanted.cluster
    if any((*by_store, wanted.backup)) if wanted.name else not all(by_store):
        yield Problem(("spec", "fromBackup"), FROM_BACKUP_RULE)


def cannot_encrypt(store: str, kind: str) -> str:
    """Say why an engine whose servers write to the store takes no backup to an encrypted one."""
    return (
        f"The BackupStore {store} has an encryptionSecret, and the servers of this {kind} "
        "write their own snapshots, which they cannot encrypt. Nothing is written: use a store without one"
    )


def schedule(spec: ScheduleSpec) -> Iterator[Problem]:
    """Yield the problems in a schedule's time zone and cron line."""
    yield from validation.time_zone(("spec", "timeZone"), spec.time_zone)
    yield from validation.cron(("spec", "schedule"), spec.schedule)
    if spec.restore_test and spec.restore_test.schedule:
        yield from validation.cron(("spec", "restoreTest", "schedule"), spec.restore_test.schedule)
