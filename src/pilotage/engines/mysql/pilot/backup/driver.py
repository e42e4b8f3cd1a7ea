"""A backup of MySQL: the server clones itself onto its volume, and the clone is sent to the store."""

import asyncio
import contextlib
import shutil
from collections.abc import Sequence
from pathlib import Path

from pilotage.api import times
from pilotage.api.restore import Manifest
from pilotage.api.schema import as_json
from pilotage.backup.pilot.driver import BackupDriver, BackupUpload, Interrupted, PartInfo
from pilotage.backup.repository.repository import Repository
from pilotage.engines.mysql import heartbeat
from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.pilot.backup import archive
from pilotage.engines.mysql.pilot.backup.archive import Archive, Point
from pilotage.engines.mysql.pilot.observation import Observation
from pilotage.engines.mysql.pilot.server import sql
from pilotage.engines.mysql.pilot.server.mysqld import Mysqld
from pilotage.engines.mysql.pilot.volume import Volume
from pilotage.errors import Refusal

SPARE = 256 * 2**20  # Left free for the server, which goes on writing.
CATCH_UP_TIMEOUT = 300.0
# The later of two clocks, since a moment to restore is judged by the primary's.
_NOW = """
SELECT GREATEST(
  UNIX_TIMESTAMP(NOW(6)), IFNULL(MAX(UNIX_TIMESTAMP(LAST_APPLIED_TRANSACTION_ORIGINAL_COMMIT_TIMESTAMP)), 0))
FROM performance_schema.replication_applier_status_by_worker"""


class CloneDriver(BackupDriver):
    """MySQL's backup driver."""

    def __init__(self, observation: Observation, volume: Volume) -> None:
        self._observation = observation
        self._volume = volume

    async def take(self, job: BackupUpload) -> PartInfo:
        """Catch up with the primary, clone the server, and upload the clone. Stop if the volume fills up."""
        try:
            async with asyncio.timeout(CATCH_UP_TIMEOUT):
                server = await self._wait_until_caught_up()
        except TimeoutError:
            raise Interrupted(
                f"The replica did not catch up with the primary in {CATCH_UP_TIMEOUT:.0f} s."
            ) from None
        work = asyncio.create_task(self._copy(server, job))
        try:
            while not (await asyncio.wait([work], timeout=0.5))[0]:
                if (await asyncio.to_thread(shutil.disk_usage, self._volume.data)).free < SPARE // 2:
                    raise Refusal("The volume filled up beside the copy of the data: raise storage.size.")
            return work.result()
        except sql.Error as error:
            raise Interrupted(f"mysqld did not finish the copy: {sql.message(error)}") from None
        finally:
            work.cancel()
            await asyncio.wait([work])
            await asyncio.to_thread(shutil.rmtree, self._volume.copy, True)

    async def _copy(self, server: Mysqld, job: BackupUpload) -> PartInfo:
        await asyncio.to_thread(self._make_room)
        point = await _clone(server, copy := self._volume.copy)
        files, folders = await asyncio.to_thread(_contents, copy)
        await job.put(files)
        return PartInfo(server.version, as_json(point), {"folders": folders})

    async def tidy(self, repository: Repository, kept: Sequence[Manifest]) -> None:
        """Delete the archived binlogs that no kept backup needs."""
        await Archive(repository).prune(kept)

    async def choose(self, repository: Repository, candidates: Sequence[Manifest], time: str) -> Manifest:
        """Return the backup to restore: the newest, or the one from which `time` can be reached."""
        return (
            await Archive(repository).choose(candidates, archive.micros(times.parse(time)))
            if time
            else candidates[0]
        )

    async def _wait_until_caught_up(self) -> Mysqld:
        """Wait until this server has all that was acknowledged so far, and return it.

        A replica has that once it has applied a heartbeat that was issued after the wait began.
        """
        wanted = 0
        began = self._observation.facts and self._observation.facts.record
        while True:
            facts = self._observation.facts
            server = self._observation.mysqld
            if (
                not (began and facts and facts.record and facts.server and server)
                or facts.record.epoch != began.epoch
            ):
                raise Interrupted("mysqld stopped, or the primary changed.")
            if facts.leading:
                return server
            if (primary := facts.primary) and primary.lead:
                wanted = wanted or primary.lead.issued + 2
                if heartbeat.latest(facts.server.executed, primary.uuid) >= wanted:
                    return server
            await asyncio.sleep(0.05)

    def _make_room(self) -> None:
        """Remove what an earlier attempt left, and refuse if a copy of the data would not fit."""
        data = self._volume.data
        shutil.rmtree(self._volume.copy, ignore_errors=True)
        size = 0
        for path in (*data.rglob("*.ibd"), *data.glob("ibdata*"), *data.glob("undo*")):
            with contextlib.suppress(FileNotFoundError):
                size += path.stat().st_size
        if (free := shutil.disk_usage(data).free) < size + SPARE:
            raise Refusal(
                f"A copy of the data needs {(size + SPARE) >> 20:,} MiB on the volume, which has {free >> 20:,} free: "
                "raise storage.size."
            )


def _contents(root: Path) -> tuple[dict[str, Path], list[str]]:
    """Return the files and the folders below `root`, by their relative names."""
    found = {str(path.relative_to(root)): path for path in sorted(root.rglob("*"))}
    files = {name: path for name, path in found.items() if path.is_file()}
    return files, [name for name, path in found.items() if path.is_dir()]


async def _clone(server: Mysqld, target: Path) -> Point:
    """Clone the server into a local directory, and return where in the history the clone stands."""

    async def executed() -> str:
        return str(
            heartbeat.without_heartbeats(
                GtidSet.parse((await session.run("SELECT @@global.gtid_executed"))[0][0])
            )
        )

    with server.session() as session:
        ((thread,),) = await session.run("SELECT CONNECTION_ID()")
        before = await executed()
        try:
            await session.run(f"CLONE LOCAL DATA DIRECTORY={sql.text(str(target))}")
        except asyncio.CancelledError:
            with contextlib.suppress(sql.Error):  # mysqld does not notice that the session is gone.
                await session.run(f"KILL {thread}")
            raise
        after = await executed()
        ((now,),) = await session.run(_NOW)
        return Point(before=before, after=after, time=int(now * 10**6))
