"""The binlog archive, as the operator orders it and shows it."""

from pilotage.api import mysql
from pilotage.api.mysql import MySQLCluster, Window
from pilotage.api.reasons import Reason
from pilotage.cluster.resources import backup_stores
from pilotage.cluster.view import View
from pilotage.controller.result import Wait
from pilotage.engines.mysql import settings
from pilotage.engines.mysql.orders import Archived, Archiving

AUTO_PURGE = "binlog_expire_logs_auto_purge"


def order(view: View[MySQLCluster]) -> Archiving | Wait | None:
    """Return the order to archive binlogs, a Wait if the store cannot be used, or None if none is asked for."""
    spec = view.cluster.spec
    if not spec.binlog_archive:
        return None
    store = backup_stores.find(view, spec.binlog_archive.store)
    if isinstance(store, Wait):
        return store
    if store.read_only:
        return Wait(Reason.STORE_UNUSABLE, f"The BackupStore {spec.binlog_archive.store} is readOnly.")
    if wait := backup_stores.encryption_wait(view, store):
        return wait
    given = settings.from_config(spec.config).get(AUTO_PURGE, ("ON",))
    return Archiving(
        place=backup_stores.own_place(view, mysql.KIND.name, store),
        purges=given[0].upper() not in ("OFF", "0"),
    )


def condition(view: View[MySQLCluster], reported: Archived | None) -> tuple[bool, Wait]:
    """Return the status, reason and message of the Archiving condition, from the primary's report."""
    if isinstance(wait := order(view), Wait):
        return False, wait
    if not reported:
        return False, Wait(Reason.ARCHIVE_WAITING, "Waiting for a primary to report on the archive.")
    if reported.problem:
        return False, Wait(
            Reason.ARCHIVE_FAILING, f"{reported.problem} Binlogs are kept on the volumes meanwhile."
        )
    if reported.gap and not reported.earliest:
        return False, Wait(
            Reason.ARCHIVE_BROKEN, f"No member had the binlogs that follow {reported.gap}. Take a new backup."
        )
    if not reported.earliest:
        return True, Wait(
            Reason.BACKUP_NEEDED, "Binlogs are archived. To restore a moment, take a backup to this store."
        )
    return True, Wait(Reason.ARCHIVED, f"Any moment since {reported.earliest} can be restored.")


def window(view: View[MySQLCluster], reported: Archived | None) -> Window | None:
    """Return the times that can be restored. While no primary reports them, the status keeps what it has."""
    if reported and reported.latest:
        return Window(earliest=reported.earliest, latest=reported.latest)
    return view.cluster.status.binlog_archive
