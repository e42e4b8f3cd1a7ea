"""Restoring a backup as a new cluster's first member.

All of it happens in the volume's draft directory, which becomes the data only when it is complete.
"""

import asyncio
import shutil
import signal
from pathlib import Path

import msgspec

from pilotage.api.restore import Restore
from pilotage.backup.pilot.driver import RestoreSource
from pilotage.backup.pilot.runner import BackupRunner
from pilotage.backup.repository import pieces
from pilotage.engines.mysql import heartbeat
from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.orders import Settings
from pilotage.engines.mysql.pilot.accounts import users
from pilotage.engines.mysql.pilot.backup import checks, clone_files
from pilotage.engines.mysql.pilot.backup.archive import Archive
from pilotage.engines.mysql.pilot.backup.clone_files import Layout
from pilotage.engines.mysql.pilot.binlog import segments
from pilotage.engines.mysql.pilot.binlog.reader import BinlogError
from pilotage.engines.mysql.pilot.events import event_catalog
from pilotage.engines.mysql.pilot.server import mysqld, sql
from pilotage.errors import Refusal
from pilotage.pilot.run import PilotContext

BATCH = 256 * 2**20  # Of binlogs on the volume at a time.
_WHILE_RESTORING: Settings = {
    "disabled_storage_engines": (
        "",
    ),  # An earlier release's archive may create a table in one that is refused now.
    "innodb_checksum_algorithm": ("crc32",),  # Not strict, for `clone_files._first_page`.
}
_CHANNEL = "FOR CHANNEL 'restore'"
_FAILED = f"""
SELECT SERVICE_STATE = 'OFF', (SELECT {sql.APPLIER_ERROR} FROM (
  SELECT LAST_ERROR_NUMBER FROM performance_schema.replication_applier_status_by_worker UNION ALL
  SELECT LAST_ERROR_NUMBER FROM performance_schema.replication_applier_status_by_coordinator) errors)
FROM performance_schema.replication_applier_status"""


async def restore(
    context: PilotContext,
    backup_runner: BackupRunner,
    order: Restore,
    draft: Path,
    tunable: Settings,
    follows: bool,
) -> None:
    """Download the backup into `draft`, and replay the archive if the order has a goal.

    Unless the cluster `follows` a source, the backup's passwords and GTID history are then dropped.
    """
    async with backup_runner.restoring(order) as source:
        part = await source.part(source.manifest.shares[0])
        await source.fetch(part, draft)
        await asyncio.to_thread(clone_files.assemble, draft, msgspec.convert(part.details, Layout))
        server = mysqld.Mysqld(context, draft, tunable, _WHILE_RESTORING)
        try:
            with await server.connect() as session:
                await session.run("RESET REPLICA ALL", "SET GLOBAL super_read_only=OFF")
                moment = await Archive(source.repository).moment(order.goal, source.manifest)
                if moment is not None:
                    await _replay(session, source, draft, moment)
                if order.check:
                    await checks.run(session, order.check.query)
                if not follows:  # It has accounts and a history of its own.
                    await users.forget_passwords(session)
                    await session.run("RESET BINARY LOGS AND GTIDS")
            server.child.signal(signal.SIGTERM)
            await server.finish()
        except mysqld.Failure as failure:
            raise Refusal(f"mysqld does not run on the backup: {failure}") from None
        except sql.Error as error:
            raise Refusal(f"mysqld fails on the backup: {sql.message(error)}") from None
        finally:
            await server.child.kill()


async def _replay(session: sql.Session, source: RestoreSource, draft: Path, time: int) -> None:
    """Apply archived binlogs up to `time`, through the server's own applier: the stock image has no mysqlbinlog."""
    held = heartbeat.without_heartbeats(
        GtidSet.parse((await session.run("SELECT @@global.gtid_executed"))[0][0])
    )
    binlog_archive = Archive(source.repository)
    scratch = draft / ".segment"
    route = await binlog_archive.route(held, time)
    # This is safe, as the restore ends in a clean shutdown.
    await session.run("SET GLOBAL sync_binlog=0, GLOBAL innodb_flush_log_at_trx_commit=0")
    batch: list[Path] = []
    size = 0
    for name, segment in route.segments:
        await pieces.download(
            binlog_archive.bucket, binlog_archive.folder(name), [segment.file], scratch, source.progress
        )
        batch.append(draft / f"relay-restore.{len(batch) + 1:06}")
        try:
            new, reached = await asyncio.to_thread(
                segments.up_to, scratch / segment.file.path, batch[-1], held, route.history, time
            )
        except BinlogError as error:
            raise Refusal(f"The archived binlog {name} is damaged: {error}.") from None
        await asyncio.to_thread(shutil.rmtree, scratch)
        held = held | new
        size = size + segment.file.size
        if reached:
            break
        if size >= BATCH:
            await _apply(session, batch, held, time)
            batch = []
            size = 0
    if batch:
        await _apply(session, batch, held, time)


def _sizes(files: list[Path]) -> list[int]:
    return [file.stat().st_size if file.exists() else 0 for file in files]


async def _apply(session: sql.Session, relays: list[Path], goal: GtidSet, time: int) -> None:
    """Have mysqld apply these relay logs until it has executed `goal`, and then drop them and its binlogs."""
    index = "".join(f"./{relay.name}\n" for relay in relays)
    await asyncio.to_thread(relays[0].with_suffix(".index").write_text, index)
    sizes = await asyncio.to_thread(_sizes, relays)
    await session.run(
        f"CHANGE REPLICATION SOURCE TO SOURCE_HOST='none', RELAY_LOG_FILE='./{relays[0].name}', "
        f"RELAY_LOG_POS=4 {_CHANNEL}"
    )
    if await asyncio.to_thread(_sizes, relays) != sizes:
        raise Refusal("mysqld has cut the archived binlogs short: see the pod's log.")
    await session.run(f"START REPLICA SQL_THREAD {_CHANNEL}")
    while (await session.run(f"SELECT WAIT_FOR_EXECUTED_GTID_SET('{goal}', 1)"))[0][0]:
        ((stopped, code),) = await session.run(_FAILED)
        if stopped:  # Only the number: the text can quote a row, or a password.
            raise Refusal(f"An archived transaction cannot be applied (error {code}): see the pod's log.")
    await session.run("STOP REPLICA", "RESET REPLICA ALL")
    await event_catalog.settle(session, time / 1e6)
    # Otherwise the server's own binlogs would fill the volume.
    await session.run("RESET BINARY LOGS AND GTIDS")
    await session.run(f"SET GLOBAL gtid_purged='{goal}'")
