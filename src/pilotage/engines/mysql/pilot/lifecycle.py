"""The life of the member's mysqld: creating its data, starting, stopping, rewinding and cloning."""

import asyncio
import contextlib
import logging
import secrets
import signal
import time
from collections.abc import Coroutine
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Literal

from pilotage.api.mysql import ReplicaOf
from pilotage.api.pod import PRIVATE
from pilotage.api.restore import Restore
from pilotage.backup.pilot.runner import BackupRunner
from pilotage.engines.mysql.gtid import LARGEST, GtidSet
from pilotage.engines.mysql.names import ADMIN_PORT
from pilotage.engines.mysql.orders import Rescue, Settings
from pilotage.engines.mysql.pilot.accounts import own_accounts
from pilotage.engines.mysql.pilot.backup import restore
from pilotage.engines.mysql.pilot.binlog import rewind
from pilotage.engines.mysql.pilot.replication import source
from pilotage.engines.mysql.pilot.replication.clone import Donor, Recipient
from pilotage.engines.mysql.pilot.server import mysqld, options, sql, start_failure
from pilotage.engines.mysql.pilot.server.client import MysqlServer
from pilotage.engines.mysql.pilot.volume import Volume
from pilotage.engines.mysql.pilot.witness import Witness
from pilotage.engines.mysql.pilot.zones import time_zones
from pilotage.engines.mysql.protocol.facts import Process, Server
from pilotage.engines.mysql.protocol.starting import MAX_FAILED_STARTS
from pilotage.errors import Refusal
from pilotage.pilot import certificates
from pilotage.pilot.run import PilotContext

log = logging.getLogger(__name__)
Job = Literal["starting", "busy", "cloning", "restoring"]


class Lifecycle:
    """Owns the mysqld process, and carries out the steps that start it, end it or replace its data.

    At most one long job runs at a time, in the background, and wakes the pilot's loop when it ends.
    """

    def __init__(self, context: PilotContext, volume: Volume, backup_runner: BackupRunner) -> None:
        self._context, self._volume, self._backup_runner = context, volume, backup_runner
        self.recipient = Recipient(context, volume)
        self.client: MysqlServer | None = None  # Only while mysqld is up.
        self.failures = 0  # Starts that failed in a row.
        self._mysqld: mysqld.Mysqld | None = None
        self._job: tuple[Job, asyncio.Task[None]] | None = None
        self._query: tuple[float, asyncio.Task[Server]] | None = None  # With when it was sent.
        self._death_report: asyncio.Task[None] | None = None
        self._server: Server | None = None
        self._founder = False  # It has made the cluster's first data, and has yet to start on it.
        self._witness = Witness(Path(PRIVATE) / "holds")
        # These become the fields of `Process` with the same names.
        self._run = ""
        self._error = ""
        self._blameless = ""
        self._forgot = False
        self._clone_epoch = 0
        self._clone_error = ""
        self._holds = GtidSet()  # As mysqld last said, on the present data.

    async def observe(self, timeout: float) -> tuple[Process, Server | None]:
        """Return the state of the process, and mysqld's latest answer if it is up."""
        mute = await self._poll(self.client, timeout) if self.client else 0.0
        if self.client and self.client.mysqld.child.dying:
            log.warning("mysqld died")
            # Its status comes only once its memory is freed, which an election does not wait for.
            self._death_report = asyncio.create_task(self._note_death(self.client.mysqld))
            self._disconnect()
        if self._job and self._job[1].done():
            self._job[1].result()
            self._job = None
        server = self._server if self.client else None
        state: Job | Literal["up", "down"]
        if self._job:
            state = self._job[0]
        elif server:
            state = "up"
        else:
            state = "starting" if self.client else "down"
        process = Process(
            state=state,
            has_data=bool(server) or self._volume.has_data,
            run=self._run if state in ("starting", "up", "restoring") else "",
            mute=mute,
            failures=self.failures,
            blameless=self._blameless if self.failures else "",
            forgot=self._forgot and server is not None,
            clone_epoch=self._clone_epoch,
            error=self._error,
            clone_error=self._clone_error,
        )
        return process, server if state == "up" else None

    async def _note_death(self, server: mysqld.Mysqld) -> None:
        self._context.resource.problems.note_crash(await server.child.wait())

    async def _poll(self, client: MysqlServer, timeout: float) -> float:
        """Ask mysqld for its state, and return how long it has left that unanswered.

        A query that hangs is left open, not repeated.
        """
        late = self._query is not None
        if self._query is None:
            self._query = time.monotonic(), asyncio.create_task(client.observe())
        asked, task = self._query
        if not client.mysqld.child.dying:
            await asyncio.wait([task], timeout=0.1 if late else timeout)
        if not task.done():
            return time.monotonic() - asked
        try:
            self._on_answer(task.result())
        except sql.Error:
            # Most likely it is dying, which is worth knowing at once.
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(client.mysqld.child.wait(), 0 if client.mysqld.child.dying else 0.1)
            self._query = asked, asyncio.create_task(client.observe())
            return time.monotonic() - asked
        return 0.0

    def _on_answer(self, server: Server) -> None:
        if not self._server:
            self._forgot = self._volume.notes.intact and self._witness.contradicts(server)
        if not self._forgot and server.holds != self._holds:
            self._witness.record(server)
        self._server, self._holds = server, server.holds
        self._query = None

    def rename_run(self) -> None:
        """Give this run of mysqld a new name, so that nothing said of the old one applies to it."""
        self._run = secrets.token_hex(6)

    def found(self, tunable: Settings, backup: Restore | None, origin: ReplicaOf | None) -> None:
        """Begin to create the cluster's first data: from a backup, from an outside source, or empty."""
        seed = origin if origin and origin.seed == "Clone" else None

        async def found() -> None:
            await self._volume.clear_draft()
            if backup:
                await restore.restore(
                    self._context,
                    self._backup_runner,
                    backup,
                    self._volume.draft,
                    tunable,
                    origin is not None,
                )
            elif seed:
                await self.recipient.copy(tunable, await source.access(self._context, seed))
            else:
                await mysqld.initialise(self._context, self._volume.draft, tunable)
            await self._volume.adopt_draft(intact=True, took_writes=True, untried=False)
            self._founder = True
            self.failures = 0

        self.rename_run()  # So that the pause after a failed restore counts from its end.
        self._start_job("restoring" if backup or seed else "busy", found())

    def start(self, tunable: Settings, follows: bool) -> None:
        """Begin to start mysqld. `follows` says that the cluster replicates from an outside source."""

        async def start() -> None:
            await self._kill_mysqld()
            data = self._volume.data
            self._blameless = ""
            server = self._mysqld = mysqld.Mysqld(self._context, data, tunable)
            try:
                session = await server.connect()
                await time_zones.prepare(session, tunable, self._founder, follows)
                accounts = await own_accounts.read(session)
                await self._volume.note(settings=tunable, untried=False)
            except (mysqld.Failure, sql.Error, OSError):
                status = None if server.refused_the_pilot else server.child.status
                await server.child.kill()
                if self.failures + 1 >= MAX_FAILED_STARTS:
                    self._blameless = await start_failure.other_cause(
                        self._context, data, self._volume.notes, tunable, status
                    )
                raise
            self._founder = False
            self.client = MysqlServer(server, session, data, accounts, self._context.wakeup.notify)
            server.child.watch(self._on_death)
            self.failures, self._error = 0, ""

        self.rename_run()
        self._start_job("starting", start())

    async def stop(self) -> None:
        """Begin an orderly shutdown, after which all that the member acknowledged is on disk."""

        async def stop(server: mysqld.Mysqld) -> None:
            server.child.signal(signal.SIGTERM)
            await server.finish()
            await self._volume.sync_relay_logs()
            await self._volume.note(boot="", led=False)

        assert self.client
        await self.client.demote()
        await self.client.stop_replicating()
        self._start_job("busy", stop(self.client.mysqld))
        self._disconnect()

    async def kill(self) -> None:
        """Cancel the job in progress, and SIGKILL mysqld."""
        if self._job:
            self._job[1].cancel()
            await asyncio.wait([self._job[1]])
            self._job = None
        await self._kill_mysqld()
        self._disconnect()

    async def disown(self) -> None:
        """Carry out `steps.Disown`: stop counting as intact, and give up the server's UUID."""
        log.warning(
            "The volume may have gone back in time. This member counts in no election until it has caught up"
        )
        await self._volume.note(intact=False)
        await self.kill()
        await self._volume.drop_uuid()

    async def _kill_mysqld(self) -> None:
        if self._mysqld:
            await self._mysqld.child.kill()

    def _on_death(self) -> None:
        if self.client:
            self.client.close()  # Or an open query would wait for the last of its memory to be freed.
        self._context.wakeup.notify()

    async def rewind(self, keep: GtidSet) -> None:
        """Carry out `steps.Rewind`: save the transactions that `keep` lacks, and cut them from the binlog."""
        await self._kill_mysqld()
        await self._save_diverged(keep)
        if await self._volume.work(rewind.rewind, self._volume.data, keep):
            log.info("Rewound the binlog to what the primary holds")
            await self._volume.note(repaired_by="rewind")
        await self._volume.note(led=False)

    async def clone(
        self, keep: GtidSet, unique: bool, tunable: Settings, epoch: int, address: str, password: str
    ) -> None:
        """Begin `steps.Clone`: save what `keep` lacks, and replace the data with a copy of the primary's."""
        account = options.replication_account(self._context.environment.pod)
        donor = Donor(address, ADMIN_PORT, account, password, str(certificates.CA))

        async def clone() -> None:
            kept_data = await self._save_before_clone(keep, unique) if self._volume.has_data else None
            await self.recipient.copy(tunable, donor, may_erase=kept_data is None)
            await self._volume.adopt_draft(
                Path(kept_data.file) if kept_data else None,
                intact=False,
                repaired_by="clone",
                rescue=kept_data or self._volume.notes.rescue,
            )
            await self._volume.note(took_writes=False, untried=True)
            self.failures, self._error = 0, ""
            self._clone_error = ""
            self._holds = GtidSet()

        await self.kill()
        self._clone_epoch = epoch
        self._start_job("cloning", clone())

    async def _save_before_clone(self, keep: GtidSet, unique: bool) -> Rescue | None:
        """Save what the logs have beyond `keep`.

        If that may not be all, return where to keep the whole data directory.
        """
        await self._save_diverged(keep)
        markers = GtidSet.of(self._context.environment.cluster_id, 1, LARGEST)
        lost = await self._volume.work(rewind.unsavable, self._volume.data, keep | markers, self._holds)
        if not lost and not unique:
            return None
        folder = self._volume.rescued / f"data-{datetime.now(UTC):%Y%m%dT%H%M%SZ}"
        log.warning("The old data may hold rows that no other member has, and will be kept in %s", folder)
        return Rescue(file=str(folder), count=lost.count(), gtids=rewind.abridged(str(lost)))

    async def _save_diverged(self, keep: GtidSet) -> None:
        if saved := await self._volume.work(rewind.rescue, self._volume.data, keep, self._volume.rescued):
            log.warning("Saved %d transactions that the primary lacks to %s", saved.count, saved.file)
            await self._volume.note(rescue=saved)

    def _start_job(self, job: Job, work: Coroutine[Any, Any, None]) -> None:
        async def guarded() -> None:
            try:
                await work
            except (mysqld.Failure, sql.Error, OSError, Refusal) as error:
                cause = sql.message(error) if isinstance(error, sql.Error) else str(error)
                log.warning("Failed while %s: %s", job, cause)
                if job == "cloning":  # Kept apart, as mysqld may start on the old data before the next try.
                    self._clone_error = cause
                else:
                    self._error, self.failures = cause, self.failures + 1

        self._job = job, asyncio.create_task(guarded())
        self._job[1].add_done_callback(lambda _: self._context.wakeup.notify())

    def _disconnect(self) -> None:
        if self._query:
            # Retrieve its exception, or asyncio would log it.
            self._query[1].add_done_callback(lambda task: task.cancelled() or task.exception())
            self._query[1].cancel()
        if self.client:
            self.client.close()
        self.client = self._server = self._query = None
