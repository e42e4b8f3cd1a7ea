"""Planning the removal of the files of expired, deleted and failed backups, and then of their resources."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

from msgspec.structs import replace

from pilotage.api.backup import BACKUP, DatabaseBackup, StoreSpec
from pilotage.backup.controller import policy
from pilotage.backup.controller.backups import compact_time
from pilotage.backup.controller.policy import BackupPolicy
from pilotage.backup.controller.writes import set_finalizer, set_status
from pilotage.backup.orders import Outcome, Tidy
from pilotage.cluster.backup_plan import Write
from pilotage.cluster.resources import backup_stores
from pilotage.cluster.view import View
from pilotage.controller.patches import metadata_patch
from pilotage.controller.result import Wait

RETRY = timedelta(seconds=30)


def needing_finalizer(view: View[Any]) -> set[str]:
    """Return the names of the backups whose resources must not go before their files are dealt with."""
    return {backup.metadata.name for backup in _reachable(view) if _has_work_left(backup)}


def _has_work_left(backup: DatabaseBackup) -> bool:
    status = backup.status
    erases = backup.spec.deletion_policy == "Delete" and status.phase == "Succeeded"
    return erases or status.phase == "Running" or bool(status.leftovers)


def due(view: View[Any]) -> list[DatabaseBackup]:
    """Return the backups that have files to be removed."""
    return [backup for backup in _reachable(view) if backup.status.leftovers or _to_be_removed(backup)]


def tidy_job(engine: BackupPolicy, view: View[Any], failed: Tidy | None, now: datetime) -> Tidy | Wait | None:
    """Return the job that removes files from one store. After a `failed` job, another store goes first."""
    stores = [_current_store(view, backup) for backup in due(view)]
    if not stores:
        return None
    store = min(stores, key=lambda spec: failed is not None and spec == failed.place.store)
    backup_members = backup_stores.encryption_wait(view, store) or engine.backup_members(view)
    members = (
        backup_members
        if isinstance(backup_members, Wait)
        else policy.assign(view, backup_members[:1], store.claim)
    )
    if isinstance(members, Wait):
        return members
    here = [backup for backup in _reachable(view) if _current_store(view, backup).place == store.place]
    deleted = [
        backup.status.id for backup in here if _to_be_removed(backup) and backup.status.phase != "Expiring"
    ]
    return Tidy(
        id=compact_time(now),
        members=members,
        place=backup_stores.own_place(view, engine.definition.kind.name, store),
        drop=(*deleted, *(name for backup in here for name in backup.status.leftovers)),
        expire=tuple(backup.status.id for backup in here if backup.status.phase == "Expiring"),
        kept=tuple(
            backup.status.id
            for backup in here
            if backup.status.phase == "Succeeded" and not _to_be_removed(backup)
        ),
    )


def record_outcome(backups: Sequence[DatabaseBackup], tidy: Tidy, outcome: Outcome) -> Iterator[Write]:
    """Yield the writes that follow from a finished removal job, at most one for each backup."""
    asked = {*tidy.drop, *tidy.expire}
    gone = asked - {*outcome.spared}
    for backup in backups:
        status = backup.status
        deleted = bool(backup.metadata.deletion_timestamp)
        # The files of abandoned attempts get one try, so that they never block the resource's deletion.
        # Under `Delete` they are retried: such an attempt may have got as far as its manifest.
        last_try = deleted and not _deleted_with_files(backup)
        if settled := [name for name in status.leftovers if name in (asked if last_try else gone)]:
            rest = tuple(name for name in status.leftovers if name not in settled)
            yield from set_status(BACKUP, backup, replace(status, leftovers=rest))
        elif _deleted_with_files(backup) and asked & {*status.leftovers}:
            yield from report_delay(backup, outcome.failure)
        elif _to_be_removed(backup) and status.id in gone:
            if deleted:
                yield from set_finalizer(backup, False)
            else:
                yield Write("delete", BACKUP, metadata_patch(backup.metadata))
        elif _to_be_removed(backup) and status.id in asked:
            yield from report_delay(backup, outcome.failure)


def report_delay(backup: DatabaseBackup, why: str) -> list[Write]:
    """Return the write that tells a backup why its files are still there."""
    if not _to_be_removed(backup) and not _deleted_with_files(backup):
        return []
    way_out = "" if backup.status.phase == "Expiring" else " Set deletionPolicy to Retain to leave them."
    return set_status(
        BACKUP, backup, replace(backup.status, message=f"Its files are still to be deleted. {why}{way_out}")
    )


def _deleted_with_files(backup: DatabaseBackup) -> bool:
    return bool(backup.metadata.deletion_timestamp) and backup.spec.deletion_policy == "Delete"


def _to_be_removed(backup: DatabaseBackup) -> bool:
    return backup.status.phase == "Expiring" or (
        _deleted_with_files(backup) and backup.status.phase == "Succeeded"
    )


def _reachable(view: View[Any]) -> list[DatabaseBackup]:
    """Return this cluster's backups that are in stores which its pilots can reach."""
    claims = ("", *backup_stores.claims(view))
    return [
        backup
        for backup in view.backups
        if backup.status.store
        and backup.status.cluster_id == view.identity.id
        and backup.status.store.claim in claims
    ]


def _current_store(view: View[Any], backup: DatabaseBackup) -> StoreSpec:
    """Return the present spec of a backup's store, or the recorded one if the store is gone or has moved."""
    recorded = backup.status.store
    current = view.stores.get(backup.spec.store)
    assert recorded
    return current.spec if current and current.spec.place == recorded.place else recorded
