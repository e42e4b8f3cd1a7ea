"""The binlog archive, as the operator orders it and shows it."""

from pilotage.api import mysql
from pilotage.api.mysql import MySQLCluster, Window
from pilotage.cluster.resources import backup_stores
from pilotage.cluster.view import View
from pilotage.controller.result import Wait
from pilotage.engines.mysql import settings
from pilotage.engines.mysql.orders import Archived, Archiving

AUTO_PURGE = "binlog_expire_logs_auto_purge"


def order(view: View[MySQLCluster]) -> Archiving | Wait | None:
    spec = view.cluster.spec
    if not spec.binlog_archive:
        return None
    store = backup_stores.find(view, spec.binlog_archive.store)
    if isinstance(store, Wait):
        return store
    if store.read_only:
        return Wait("StoreUnusable", f"The BackupStore {spec.binlog_archive.store} is readOnly.")
    given = settings.from_config(spec.config).get(AUTO_PURGE, ("ON",))
    return Archiving(
        place=backup_stores.own_place(view, mysql.KIND.name, store),
        purges=given[0].upper() not in ("OFF", "0"),
    )


def condition(view: View[MySQLCluster], said: Archived | None) -> tuple[bool, Wait]:
    if isinstance(held := order(view), Wait):
        return False, held
    if not said:
        return False, Wait("ArchiveWaiting", "Waiting for a primary to report on the archive.")
    if said.problem:
        return False, Wait("ArchiveFailing", f"{said.problem} Binlogs are kept on the volumes meanwhile.")
    if said.gap and not said.earliest:
        return False, Wait(
            "ArchiveBroken", f"No member had the binlogs that follow {said.gap}. Take a new backup."
        )
    if not said.earliest:
        return True, Wait(
            "BackupNeeded", "Binlogs are archived. To restore a moment, take a backup to this store."
        )
    return True, Wait("Archived", f"Any moment since {said.earliest} can be restored.")


def window(view: View[MySQLCluster], said: Archived | None) -> Window | None:
    if said and said.latest:
        return Window(earliest=said.earliest, latest=said.latest)
    return view.cluster.status.binlog_archive
