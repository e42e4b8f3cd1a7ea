"""Keeping the binlog archive up to date, and purging only the binlogs that are in it.

The primary writes it. One that was cloned a moment ago lacks the binlogs, and then a replica carries it on.
"""

import asyncio
import contextlib
import logging
import time
from itertools import pairwise
from pathlib import Path

from msgspec.structs import replace

from pilotage.api.restore import Manifest
from pilotage.backup.pilot.runner import BackupRunner
from pilotage.backup.repository import pieces
from pilotage.backup.repository.repository import Repository
from pilotage.engines.mysql import heartbeat
from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.orders import Archived, Archiving
from pilotage.engines.mysql.pilot.backup import archive
from pilotage.engines.mysql.pilot.backup.archive import Archive, Head, Name, Segment
from pilotage.engines.mysql.pilot.binlog import segments
from pilotage.engines.mysql.pilot.binlog.reader import BinlogError
from pilotage.engines.mysql.pilot.binlog.segments import Cursor
from pilotage.engines.mysql.pilot.observation import EACH_SECOND, Observation
from pilotage.engines.mysql.pilot.server import sql
from pilotage.engines.mysql.pilot.server.mysqld import Mysqld
from pilotage.errors import Refusal

log = logging.getLogger(__name__)

PERIOD = 15.0
MAX_SECONDS_BEHIND = 60.0
# Rounds that a primary waits for what it lacks: with every replica there to supply it, and with one away.
GAP_ROUNDS = 8
GAP_ROUNDS_REPLICA_AWAY = 240
SCRATCH = Path("/tmp/pilotage-segment")


class Archiver:
    """The pilot's background task that uploads acknowledged transactions, and purges archived binlogs."""

    def __init__(self, backup_runner: BackupRunner, observation: Observation, data: Path) -> None:
        self._backup_runner = backup_runner
        self._observation = observation
        self._data = data
        self._cursor: tuple[Mysqld, GtidSet, Cursor] | None = None
        self._stuck: tuple[Head, int] | None = None
        self._manifests: dict[str, Manifest] = {}
        self._report: Archived | None = None
        self._until = 0
        self._purged = GtidSet()  # The server's, as of this round.

    @property
    def report(self) -> Archived | None:
        """The archive's state for the pilot's report. Only the primary has one."""
        behind = self._until and time.time() - self._until / 1e6 > MAX_SECONDS_BEHIND
        if self._report and behind and not self._report.problem:
            return replace(
                self._report, problem=f"The archive is more than {MAX_SECONDS_BEHIND:.0f} s behind."
            )
        return self._report

    async def run(self) -> None:
        last = None
        due = 0.0
        while True:
            facts = self._observation.facts
            server = self._observation.mysqld
            order = facts.orders.archive if facts else None
            if not order or not facts or not facts.leading:
                self._report = None
                self._until = 0
            role = order, facts and facts.leading
            if (
                order
                and server
                and self._observation.acknowledged
                and (role != last or time.monotonic() >= due)
            ):
                last = role
                due = time.monotonic() + PERIOD
                await self._try_round(order, server)
            await self._observation.next(EACH_SECOND)

    async def _try_round(self, order: Archiving, server: Mysqld) -> None:
        """Run one round, and report a failure in place of raising it."""
        try:
            return await self._round(order, server)
        except (Refusal, OSError, BinlogError) as error:
            problem = str(error)
        except Exception as error:  # Nothing here is worth the server's life.
            log.exception("Archiving failed")
            problem = f"The pilot failed with {type(error).__name__}; see the pod's log."
        log.warning("Cannot archive binlogs: %s", problem)
        self._report = replace(self._report or Archived(), problem=problem)
        self._cursor = None

    async def _round(self, order: Archiving, server: Mysqld) -> None:
        """Archive what is new, if that falls to this member, and then purge."""
        repository = await self._backup_runner.repository(order.place)
        binlog_archive = Archive(repository)
        head = await binlog_archive.head()
        facts = self._observation.facts
        safe = self._observation.acknowledged
        if not facts or not facts.record or not safe or (head and head.epoch > facts.record.epoch):
            return
        assert facts.server
        self._purged = facts.server.purged
        lead = facts.primary.lead if facts.primary else None
        if facts.leading:
            head = await self._extend_as_primary(binlog_archive, server, head, safe, facts.record.epoch)
            first = archive.earliest(head, await self._backups(repository))
            self._report = Archived(
                earliest=first,
                latest=archive.text(head.until),
                gap=archive.text(head.broken) if head.broken else "",
            )
            self._until = head.until
        elif head and lead and not heartbeat.without_heartbeats(lead.purged) <= GtidSet.parse(head.gtids):
            head = await self._extend(binlog_archive, server, replace(head, epoch=lead.epoch), safe) or head
        if head and order.purges:
            await self._purge(server, GtidSet.parse(head.gtids))

    async def _extend_as_primary(
        self, binlog_archive: Archive, server: Mysqld, head: Head | None, safe: GtidSet, epoch: int
    ) -> Head:
        """Extend the archive as the primary. If no member supplies missing binlogs in time, go on after a gap."""
        paths = await asyncio.to_thread(segments.binlogs, self._data)
        if not head:
            start = str(await asyncio.to_thread(segments.previous, paths[-1], self._purged))
            head = Head(epoch=epoch, gtids=start, missing=start)
            await binlog_archive.move_head(head)  # First, so that segments with no head mean damage.
        while not (moved := await self._extend(binlog_archive, server, replace(head, epoch=epoch), safe)):
            gap = await asyncio.to_thread(segments.previous, paths[0], self._purged) - GtidSet.parse(
                head.gtids
            )
            rounds = self._stuck[1] + 1 if self._stuck and self._stuck[0] == head else 1
            self._stuck = head, rounds
            if rounds < (GAP_ROUNDS if self._observation.all_following else GAP_ROUNDS_REPLICA_AWAY):
                raise Refusal(
                    "The primary lacks binlogs that are not archived. Waiting for a replica to supply them."
                )
            log.warning("No member has the binlogs of %s: the archive goes on after a gap", gap)
            with_gap = {name: str(GtidSet.parse(getattr(head, name)) | gap) for name in ("gtids", "missing")}
            head = replace(head, **with_gap, broken=head.until)
        return moved

    async def _extend(
        self, binlog_archive: Archive, server: Mysqld, head: Head, safe: GtidSet
    ) -> Head | None:
        """Upload what is in `safe` and follows the head, and return the new head.

        Return None if this member's binlogs do not reach back to the head.
        """
        # Smaller than the head only after a forced recovery has given up transactions.
        archived = GtidSet.parse(head.gtids) & safe
        missing = GtidSet.parse(head.missing) & safe
        paths = await asyncio.to_thread(segments.binlogs, self._data)
        if self._cursor and self._cursor[:2] == (server, archived) and self._cursor[2].file in paths:
            cursor = self._cursor[2]
        elif first := await asyncio.to_thread(segments.first_needed, paths, self._purged, archived):
            cursor = Cursor(first)
        else:
            return None
        for path in paths[paths.index(cursor.file) :]:
            cursor = cursor if path == cursor.file else Cursor(path)
            cut = await asyncio.to_thread(segments.acknowledged, cursor, SCRATCH, archived, safe)
            if self._observation.mysqld is not server:  # A rewind or a clone may have changed the files.
                raise Refusal("mysqld stopped while its binlogs were being archived.")
            if cut.gtids:
                name = Name((archived | cut.gtids).count(), cut.last)
                [file] = await pieces.upload(
                    binlog_archive.bucket, binlog_archive.folder(name), {"binlog": SCRATCH}, pieces.Progress()
                )
                await binlog_archive.add(
                    name, Segment(previous=str(archived), gtids=str(cut.gtids), file=file)
                )
                archived |= cut.gtids
            await asyncio.to_thread(SCRATCH.unlink)
            head = replace(head, gtids=str(archived), missing=str(missing), until=max(head.until, cut.until))
            await binlog_archive.move_head(head)
            self._cursor = server, archived, cut.cursor
            if cut.stopped:
                break
        return head

    async def _backups(self, repository: Repository) -> list[Manifest]:
        """Return the backups' manifests.

        Each is read once, but for the oldest, which a listing may go on showing after it was deleted.
        """
        known = self._manifests
        self._manifests = {}
        for backup in await repository.ids():
            with contextlib.suppress(Refusal):
                if found := (self._manifests and known.get(backup)) or await repository.manifest(backup):
                    self._manifests[backup] = found
        return list(self._manifests.values())

    async def _purge(self, server: Mysqld, archived: GtidSet) -> None:
        """Purge expired binlogs that are archived. mysqld refuses during a backup, and is asked again."""
        with contextlib.suppress(sql.Error), server.session() as session:
            ((seconds,),) = await session.run("SELECT @@binlog_expire_logs_seconds")
            if keep := await asyncio.to_thread(self._oldest_to_keep, seconds, archived):
                await session.run(f"PURGE BINARY LOGS TO {sql.text(keep.name)}")

    def _oldest_to_keep(self, seconds: int, archived: GtidSet) -> Path | None:
        """Return the first binlog after those that are both expired and archived, if there are any."""
        keep = None
        for path, following in pairwise(segments.binlogs(self._data)):
            expired = seconds and time.time() - path.stat().st_mtime > seconds
            if not expired or not segments.previous(following, self._purged) <= archived:
                break
            keep = following
        return keep
