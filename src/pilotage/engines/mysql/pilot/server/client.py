"""A running mysqld: what it is asked, and the statements behind each step."""

import asyncio
from collections.abc import Callable, Sequence
from pathlib import Path

import msgspec

from pilotage.engines.mysql import heartbeat
from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.names import ADMIN_PORT
from pilotage.engines.mysql.pilot.accounts import own_accounts
from pilotage.engines.mysql.pilot.clients.access import HAS_GATE, Access
from pilotage.engines.mysql.pilot.server import options, sql, threads
from pilotage.engines.mysql.pilot.server.commit_progress import CommitProgress
from pilotage.engines.mysql.pilot.server.mysqld import Mysqld
from pilotage.engines.mysql.pilot.server.recheck import Recheck
from pilotage.engines.mysql.protocol.facts import Server
from pilotage.pilot import certificates
from pilotage.pilot.wakeup import Wakeup

_OWN_CHANNEL = "FOR CHANNEL ''"  # Within the cluster.
_SOURCE_REFUSED = (1236, 13114)
# Users' own semi-synchronous replicas. mysqld counts their acknowledgements, though no election asks them.
_OTHER_ACKERS = """(
SELECT COUNT(DISTINCT thread.THREAD_ID) FROM performance_schema.threads thread
STRAIGHT_JOIN performance_schema.user_variables_by_thread variable ON variable.THREAD_ID = thread.THREAD_ID
WHERE PROCESSLIST_COMMAND LIKE 'Binlog Dump%' AND PROCESSLIST_USER NOT LIKE 'pilotage\\_replica\\__'
  AND VARIABLE_NAME IN ('rpl_semi_sync_replica', 'rpl_semi_sync_slave') AND VARIABLE_VALUE <> '0')"""
_COUNT = "rpl_semi_sync_source_wait_for_replica_count"
_VARIABLES = f"""@@server_uuid, @@global.gtid_executed, @@global.gtid_purged,
  @@super_read_only = 0, @@read_only = 1, @@offline_mode = 1, {HAS_GATE},
  IF(@@rpl_semi_sync_source_enabled, CAST(@@{_COUNT} AS SIGNED) - {_OTHER_ACKERS}, 0),
  @@rpl_semi_sync_replica_enabled = 1"""
# One value, because describing a column costs the client more than reading it.
_OBSERVE = f"""
SELECT JSON_ARRAY({_VARIABLES},
  (SELECT COUNT(*) FROM performance_schema.replication_applier_status WHERE CHANNEL_NAME = 'source'),
  receiver.SERVICE_STATE, receiver.RECEIVED_TRANSACTION_SET, receiver.LAST_ERROR_NUMBER,
  receiver.LAST_ERROR_MESSAGE, applier.SERVICE_STATE,
  IF(applier.SERVICE_STATE = 'OFF', (
    SELECT {sql.APPLIER_ERROR} FROM (
      SELECT CHANNEL_NAME, LAST_ERROR_NUMBER FROM performance_schema.replication_applier_status_by_worker UNION ALL
      SELECT CHANNEL_NAME, LAST_ERROR_NUMBER FROM performance_schema.replication_applier_status_by_coordinator
    ) errors WHERE CHANNEL_NAME = ''), 0))
FROM (SELECT 1) one
LEFT JOIN performance_schema.replication_connection_status receiver ON receiver.CHANNEL_NAME = ''
LEFT JOIN performance_schema.replication_applier_status applier ON applier.CHANNEL_NAME = ''"""
# The same without the replication tables. A channel to an outside source that is being changed counts as present.
_OBSERVE_RELAYING = f"SELECT JSON_ARRAY({_VARIABLES}, 1, NULL, NULL, NULL, NULL, NULL, 0)"
_FOLLOWERS = "PROCESSLIST_USER LIKE 'pilotage\\_replica\\_%' AND PROCESSLIST_COMMAND <> 'clone'"
_APPLIERS = "NAME = 'thread/sql/replica_worker'"


class MysqlServer:
    """Observes a running mysqld, and carries out the steps of `protocol.steps` on it.

    `changed` is called when a slow heartbeat or marker has ended, or Pilotage's accounts are damaged.
    """

    def __init__(
        self,
        mysqld: Mysqld,
        session: sql.Session,
        data: Path,
        accounts: own_accounts.State,
        changed: Callable[[], None],
    ) -> None:
        self.mysqld = mysqld
        self._session = session
        self.access = Access(session, mysqld.session)
        self._changed = changed
        self._commits: set[asyncio.Task[None]] = set()
        self._idle_session: sql.Session | None = None
        self._shut_out: set[str] = set()
        # It is read-only and has no channel within the cluster, so the replication tables can go unread.
        self._may_skip_channels = False
        self._commit_error = self._locked_out = ""
        self._progress = CommitProgress(data, mysqld.session)
        self._progress_watch: asyncio.Task[None] | None = None
        self._accounts_recheck, self._accounts_due = Recheck(), Wakeup()
        self._accounts_watch = asyncio.create_task(self._watch_accounts(accounts))

    async def _watch_accounts(self, made: own_accounts.State) -> None:
        with self.mysqld.session() as session:
            self._locked_out = await own_accounts.wait_for_damage(session, made, self._accounts_due)
        self._changed()

    async def observe(self) -> Server:
        """Read the server's state in one query."""
        beating = len(self._commits)
        values = msgspec.json.decode(await self._read_state())
        uuid, executed, purged, writable, read_only, offline, gate, need, unsealed, relaying, *channel = (
            values
        )
        receiver, received, receiver_code, receiver_error, applier, applier_code = channel
        self._may_skip_channels = receiver is None and bool(read_only)
        done = GtidSet.parse(executed)
        self.mysqld.written = heartbeat.without_heartbeats(done)
        if self._accounts_recheck.due(self.mysqld.written, own_accounts.PERIOD):
            self._accounts_due.notify()
        return Server(
            uuid=uuid,
            executed=done,
            holds=done | GtidSet.parse(received or ""),
            purged=GtidSet.parse(purged),
            writable=bool(writable),
            read_only=bool(read_only),
            offline=bool(offline) or (bool(gate) and self.access.only_gated),
            gated=bool(gate) and not offline,
            need=int(need),
            shut_out=tuple(sorted(self._shut_out)),
            beating=beating,
            progress=self._progress.count,
            commit_error="" if beating else self._commit_error,
            locked_out=self._locked_out,
            relaying=bool(relaying),
            channel=receiver is not None,
            receiving=receiver in ("ON", "CONNECTING"),
            applying=applier == "ON",
            unsealed=bool(unsealed),
            unservable=receiver_code in _SOURCE_REFUSED,
            receiver_error=(receiver_error or "")[:300],
            # Only the number: the text can quote a row, or a password.
            applier_error=f"error {applier_code}; see the pod's log" if applier_code else "",
        )

    async def _read_state(self) -> str:
        """Return the state as JSON, without waiting for a change of the channel to an outside source.

        Starting that channel's applier syncs the disk once for each worker, and stopping it waits for a running
        transaction. A query that waited for either would have a sound primary taken for hung, and killed.
        """
        lock = self.mysqld.channel_lock
        if lock.locked() and self._may_skip_channels:
            return str((await self._session.run(_OBSERVE_RELAYING))[0][0])
        async with lock:
            return str((await self._session.run(_OBSERVE))[0][0])

    def close(self) -> None:
        for watch in filter(None, (self._accounts_watch, self._progress_watch)):
            watch.cancel()
        for session in filter(None, (self._session, self._idle_session)):
            session.close()

    async def admit(self, writable: bool) -> None:
        """Let clients in, and let them write if `writable`."""
        if writable:
            self._may_skip_channels = False
        await self.access.admit(writable)

    async def require(self, need: int) -> None:
        """Have each commit wait for `need` voters, whatever other replicas acknowledge."""
        if need:
            await self._session.run(f"SET GLOBAL {_COUNT}={need} + {_OTHER_ACKERS}")
        await self._session.run(f"SET GLOBAL rpl_semi_sync_source_enabled={int(bool(need))}")

    async def demote(self) -> None:
        """Disconnect the replicas, and stop waiting for acknowledgements."""
        await threads.kill(self._session, _FOLLOWERS)
        await self.require(0)  # Left on, it would block this server's applier.

    async def commit(self, gtid: GtidSet, current: Sequence[str] = ()) -> None:
        """Commit an empty transaction in the background. `current` names the replicas that are up to date."""
        task = asyncio.create_task(self._commit(gtid))
        self._commits.add(task)
        task.add_done_callback(self._on_commit_end)
        await asyncio.wait([task], timeout=0.02)
        if not task.done():
            task.add_done_callback(lambda _: self._changed())
            if not self._progress_watch:
                accounts = [options.replication_account(member) for member in current]
                self._progress_watch = asyncio.create_task(self._progress.watch(accounts))

    def _on_commit_end(self, task: asyncio.Task[None]) -> None:
        self._commits.discard(task)
        if self._progress_watch and not self._commits:
            self._progress_watch.cancel()
            self._progress_watch = None

    async def _commit(self, gtid: GtidSet) -> None:
        session = self._idle_session or self.mysqld.session()
        self._idle_session = None
        try:
            # Only a new, explicit GTID makes an empty transaction wait for its acknowledgement.
            await session.run(f"SET gtid_next='{gtid}'", "BEGIN", "COMMIT")
            self._commit_error = ""
        except sql.Error as error:  # It decides nothing: what counts is whether the GTID shows as executed.
            self._commit_error = sql.message(error)[:300]
        if self._idle_session:
            session.close()
        else:
            self._idle_session = session

    async def shut_out(self, member: str) -> None:
        """Lock a member's replication account here and end its sessions, so that it acknowledges nothing more."""
        account = options.replication_account(member)
        await self._alter_here(f"{account}@'%' ACCOUNT LOCK")
        while await threads.kill(self._session, f"PROCESSLIST_USER = '{account}'"):
            await asyncio.sleep(0.01)
        self._shut_out.add(member)

    async def readmit(self, member: str) -> None:
        """Unlock a member's replication account."""
        self._shut_out.discard(member)
        await self._alter_here(f"{options.replication_account(member)}@'%' ACCOUNT UNLOCK")

    async def readmit_all(self) -> None:
        """Unlock every account that was shut out. The server must be read-only and offline."""
        if self._shut_out:
            await self._session.run("SET GLOBAL super_read_only=OFF")
            for member in sorted(self._shut_out):
                await self.readmit(member)
            await self.access.make_read_only()

    async def _alter_here(self, change: str) -> None:
        """Alter an account on this server only, without the binlog."""
        await self._session.run("SET sql_log_bin=OFF", f"ALTER USER {change}", "SET sql_log_bin=ON")

    async def attach(self, address: str, account: str, password: str, acking: bool, channel: bool) -> None:
        """Start receiving from the primary at `address`. `channel` says that the channel exists already."""
        self._may_skip_channels = False
        source = f"CHANGE REPLICATION SOURCE TO SOURCE_HOST={sql.text(address)}, SOURCE_PORT={ADMIN_PORT}"
        if not channel:
            await self._session.run(
                f"{source}, SOURCE_AUTO_POSITION=1, SOURCE_SSL=1, SOURCE_SSL_CA='{certificates.CA}', "
                f"SOURCE_RETRY_COUNT=1, SOURCE_CONNECT_RETRY=1 {_OWN_CHANNEL}",
                f"START REPLICA SQL_THREAD {_OWN_CHANNEL}",
            )
        else:
            # With the applier running, and nothing else changed, this keeps the relay log.
            await self._session.run(f"{source} {_OWN_CHANNEL}")
        await self._session.run(
            f"SET GLOBAL rpl_semi_sync_replica_enabled={int(acking)}",
            f"START REPLICA IO_THREAD USER='{account}' PASSWORD={sql.text(password)} {_OWN_CHANNEL}",
        )

    async def seal(self) -> None:
        """Let the present link go on acknowledging, and no later one.

        mysqld reads the setting when a link is made.
        """
        await self._session.run("SET GLOBAL rpl_semi_sync_replica_enabled=OFF")

    async def detach(self) -> None:
        """Stop receiving from the primary. The relay log is kept."""
        await self._session.run(f"STOP REPLICA IO_THREAD {_OWN_CHANNEL}")

    async def apply(self) -> None:
        """Start applying the relay log."""
        await self._session.run(f"START REPLICA SQL_THREAD {_OWN_CHANNEL}")

    async def stop_replicating(self) -> None:
        """Stop the receiver and the applier.

        A half-received transaction would hold this up for a minute, so workers that linger are killed.
        """
        stopping = asyncio.create_task(self._session.run("STOP REPLICA"))
        try:
            with self.mysqld.session() as other:
                while not (await asyncio.wait([stopping], timeout=0.03))[0]:
                    await threads.kill(other, _APPLIERS)
            await stopping
        finally:
            stopping.cancel()

    async def drop_channel(self) -> None:
        """Stop replicating, and delete every channel with its relay log."""
        await self.stop_replicating()
        await self._session.run("RESET REPLICA ALL", "SET GLOBAL rpl_semi_sync_replica_enabled=OFF")
