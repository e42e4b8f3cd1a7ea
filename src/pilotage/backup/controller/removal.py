"""Having the files of expired, deleted and failed backups removed, and then letting their resources go."""

from collections.abc import Iterator, Sequence
from datetime import datetime, timedelta
from typing import Any

from msgspec.structs import replace

from pilotage.api.backup import BACKUP, DatabaseBackup, StoreSpec
from pilotage.backup.controller import policy
from pilotage.backup.controller.backups import stamp
from pilotage.backup.controller.policy import BackupPolicy
from pilotage.backup.orders import Outcome, Tidy
from pilotage.cluster.backup_plan import Entry, about, guard, restate
from pilotage.cluster.resources import backup_stores
from pilotage.cluster.view import View
from pilotage.controller.result import Wait

RETRY = timedelta(seconds=30)


def needs_guard(view: View[Any]) -> set[str]:
    """The names of the backups whose resources must not go before their files are dealt with."""
    return {backup.metadata.name for backup in _reachable(view) if _has_work_left(backup)}


def _has_work_left(backup: DatabaseBackup) -> bool:
    status = backup.status
    erases = backup.spec.deletion_policy == "Delete" and status.phase == "Succeeded"
    return erases or status.phase == "Running" or bool(status.leftovers)


def wanted(view: View[Any]) -> list[DatabaseBackup]:
    return [backup for backup in _reachable(view) if backup.status.leftovers or _doomed(backup)]


def order(engine: BackupPolicy, view: View[Any], last: Tidy | None, now: datetime) -> Tidy | Wait | None:
    """For one place. After a failure another goes first, if there is one."""
    places = [_store(view, each) for each in wanted(view)]
    if not places:
        return None
    store = min(places, key=lambda each: last is not None and each == last.place.store)
    takers = engine.takers(view)
    members = takers if isinstance(takers, Wait) else policy.crew(view, takers[:1], store.claim)
    if isinstance(members, Wait):
        return members
    here = [backup for backup in _reachable(view) if _store(view, backup).place == store.place]
    deleted = [each.status.id for each in here if _doomed(each) and each.status.phase != "Expiring"]
    return Tidy(
        id=stamp(now),
        members=members,
        place=backup_stores.own_place(view, engine.definition.kind.name, store),
        drop=(*deleted, *(name for each in here for name in each.status.leftovers)),
        expire=tuple(each.status.id for each in here if each.status.phase == "Expiring"),
        kept=tuple(each.status.id for each in here if each.status.phase == "Succeeded" and not _doomed(each)),
    )


def settle(backups: Sequence[DatabaseBackup], tidy: Tidy, outcome: Outcome) -> Iterator[Entry]:
    """At most one write for each backup."""
    asked = {*tidy.drop, *tidy.expire}
    gone = asked - {*outcome.spared}
    for each in backups:
        status, deleted = each.status, bool(each.metadata.deletion_timestamp)
        # Leftovers are worth one try, and not a resource that cannot be deleted. Under `Delete` they are
        # worth more: an attempt that was given up may have got as far as its manifest.
        last_try = deleted and not _erased(each)
        if left := [name for name in status.leftovers if name in (asked if last_try else gone)]:
            rest = tuple(name for name in status.leftovers if name not in left)
            yield from restate(BACKUP, each, replace(status, leftovers=rest))
        elif _erased(each) and asked & {*status.leftovers}:
            yield from waiting(each, outcome.failure)
        elif _doomed(each) and status.id in gone:
            yield from guard(each, False) if deleted else [Entry("delete", BACKUP, about(each.metadata))]
        elif _doomed(each) and status.id in asked:
            yield from waiting(each, outcome.failure)


def waiting(backup: DatabaseBackup, why: str) -> list[Entry]:
    if not _doomed(backup) and not _erased(backup):
        return []
    way_out = " Set deletionPolicy to Retain to leave them." * (backup.status.phase != "Expiring")
    return restate(
        BACKUP, backup, replace(backup.status, message=f"Its files are still to be deleted. {why}{way_out}")
    )


def _erased(backup: DatabaseBackup) -> bool:
    return bool(backup.metadata.deletion_timestamp) and backup.spec.deletion_policy == "Delete"


def _doomed(backup: DatabaseBackup) -> bool:
    return backup.status.phase == "Expiring" or (_erased(backup) and backup.status.phase == "Succeeded")


def _reachable(view: View[Any]) -> list[DatabaseBackup]:
    """This cluster's backups, in stores that its pilots can reach."""
    claims = ("", *backup_stores.claims(view))
    return [
        backup
        for backup in view.backups
        if backup.status.store
        and backup.status.cluster_id == view.identity.id
        and backup.status.store.claim in claims
    ]


def _store(view: View[Any], backup: DatabaseBackup) -> StoreSpec:
    """As it is now, unless it has been deleted or pointed elsewhere."""
    then, now = backup.status.store, view.stores.get(backup.spec.store)
    assert then
    return now.spec if now and now.spec.place == then.place else then
