"""A backup of MySQL: the pilot receives a clone from its own server, and sends it to the store as it arrives."""

import asyncio
import logging
import shutil
from collections.abc import Sequence

from pilotage.api.restore import Manifest
from pilotage.api.schema import as_json
from pilotage.backup.pilot.driver import BackupDriver, BackupUpload, Interrupted, PartInfo
from pilotage.backup.repository.repository import Repository
from pilotage.engines.mysql import heartbeat
from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.pilot.backup import local_clone
from pilotage.engines.mysql.pilot.backup.archive import Archive, Point
from pilotage.engines.mysql.pilot.backup.clone_files import Layout, Recorder
from pilotage.engines.mysql.pilot.backup.clone_protocol import Clone, Unsupported
from pilotage.engines.mysql.pilot.observation import Observation
from pilotage.engines.mysql.pilot.server import sql
from pilotage.engines.mysql.pilot.server.mysqld import Mysqld
from pilotage.engines.mysql.pilot.volume import Volume
from pilotage.errors import Refusal

log = logging.getLogger(__name__)

LEAST_FREE = 128 * 2**20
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
        """Catch up with the primary, and upload a clone of the server. Stop if the volume fills up."""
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
                # The server keeps the redo log of the second stage on its volume, and must not run out of room.
                disk = await asyncio.to_thread(shutil.disk_usage, self._volume.data)
                if disk.free < min(LEAST_FREE, disk.total // 50):
                    raise Refusal("The volume filled up in the middle of the backup: raise storage.size.")
            return work.result()
        except sql.Error as error:
            raise Interrupted(f"mysqld did not finish the copy: {sql.message(error)}") from None
        finally:
            work.cancel()
            await asyncio.wait([work])

    async def _copy(self, server: Mysqld, job: BackupUpload) -> PartInfo:
        before, _ = await _position(server)
        try:
            layout = await _stream(server, job)
        except Unsupported as why:
            log.warning("The clone goes to the volume first, since %s", why)
            job.progress.add(-job.progress.total, -job.progress.done)
            layout = await local_clone.upload(server, self._volume, job, str(why))
        after, time = await _position(server)
        return PartInfo(
            server.version, as_json(Point(before=before, after=after, time=time)), as_json(layout)
        )

    async def tidy(self, repository: Repository, kept: Sequence[Manifest]) -> None:
        """Delete the archived binlogs that no kept backup needs."""
        await Archive(repository).prune(kept)

    async def choose(self, repository: Repository, candidates: Sequence[Manifest], time: str) -> Manifest:
        """Return the backup to restore: the newest, or the one from which `time` can be reached."""
        binlogs = Archive(repository)
        moment = await binlogs.moment(time, candidates[0])
        return await binlogs.choose(candidates, moment) if moment is not None else candidates[0]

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


async def _stream(server: Mysqld, job: BackupUpload) -> Layout:
    """Receive a clone and upload it as it comes. The Unix socket spares both ends the cost of TLS."""
    loop = asyncio.get_running_loop()
    clone = Clone(server.socket_connection, server.admin_connection)
    recorder = Recorder(lambda size: loop.call_soon_threadsafe(job.progress.add, size))
    try:
        job.files, layout = recorder.result(await job.stream(recorder.pieces(clone.events())))
    finally:
        clone.interrupt()
    size = sum(file.size for file in job.files)
    job.progress.add(size - job.progress.total, size - job.progress.done)
    return layout


async def _position(server: Mysqld) -> tuple[str, int]:
    """Return the transactions that the server has now, and the time in microseconds."""
    with server.session() as session:
        ((executed,),) = await session.run("SELECT @@global.gtid_executed")
        ((now,),) = await session.run(_NOW)
    return str(heartbeat.without_heartbeats(GtidSet.parse(executed))), int(now * 10**6)
