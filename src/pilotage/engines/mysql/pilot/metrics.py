"""A MySQL member's metrics: what its loop last saw, and mysqld's own counters."""

import ssl
from collections.abc import Iterator

from pilotage.engines.mysql import heartbeat
from pilotage.engines.mysql.pilot.backup.archiver import Archiver
from pilotage.engines.mysql.pilot.observation import Observation
from pilotage.engines.mysql.pilot.replication.flow_control import FlowControl
from pilotage.engines.mysql.pilot.replication.relay import Relay
from pilotage.engines.mysql.pilot.server import sql
from pilotage.engines.mysql.pilot.server.mysqld import Mysqld
from pilotage.engines.mysql.protocol import voters
from pilotage.engines.mysql.protocol.facts import Facts
from pilotage.pilot import metrics
from pilotage.telemetry.figures import Reading, Readings, counter, gauge, timestamp

EPOCH = gauge("mysql_epoch", "The epoch that the member knows. Each election raises it.")
WRITABLE = gauge("mysql_writable", "Whether the member takes writes.")
LAG = gauge("mysql_replication_lag_seconds", "How far a replica is behind its primary, in heartbeats.")
BACKLOG = gauge("mysql_replication_lag_transactions", "Transactions that a replica has yet to apply.")
ACKING = gauge("mysql_acknowledging_replicas", "Replicas that acknowledge the primary's commits.")
REQUIRED = gauge("mysql_required_acknowledgements", "Acknowledgements that each commit waits for.")
DELAY = gauge(
    "mysql_commit_delay_seconds", "How long the primary delays commits, so that its replicas keep up."
)
LINK = gauge("mysql_source_state", "1 for the state of a following cluster's link.", "state")
SOURCE_LAG = gauge("mysql_source_lag_seconds", "How far a following cluster is behind its source.")
ARCHIVED = gauge("mysql_archive_timestamp_seconds", "The latest moment that the binlog archive holds.")
COMMANDS = counter("mysql_commands", "Statements of the main kinds.", "command")
ROWS = counter("mysql_innodb_row_operations", "Rows that InnoDB read or changed.", "operation")
_STATUS = {
    "Uptime": gauge("mysql_uptime_seconds", "Time since mysqld started."),
    "Threads_connected": gauge("mysql_connections", "Open connections."),
    "Threads_running": gauge("mysql_running_threads", "Threads that are not asleep."),
    "max_connections": gauge("mysql_max_connections", "The limit on connections."),
    "Connections": counter("mysql_connection_attempts", "Attempts to connect."),
    "Aborted_connects": counter("mysql_failed_connections", "Those that failed."),
    "Questions": counter("mysql_queries", "Statements that clients sent, the pilot included."),
    "Slow_queries": counter("mysql_slow_queries", "Those that took over long_query_time."),
    "Bytes_received": counter("mysql_received_bytes", "Bytes from clients."),
    "Bytes_sent": counter("mysql_sent_bytes", "Bytes to clients."),
    "Created_tmp_disk_tables": counter("mysql_disk_temporary_tables", "Temporary tables that went to disk."),
    "innodb_buffer_pool_size": gauge("mysql_innodb_buffer_pool_size_bytes", "The size of the buffer pool."),
    "Innodb_buffer_pool_bytes_data": gauge("mysql_innodb_buffer_pool_data_bytes", "The data in it."),
    "Innodb_buffer_pool_bytes_dirty": gauge("mysql_innodb_buffer_pool_dirty_bytes", "What is not flushed."),
    "Innodb_buffer_pool_read_requests": counter("mysql_innodb_buffer_pool_reads", "Reads of a page."),
    "Innodb_buffer_pool_reads": counter("mysql_innodb_buffer_pool_misses", "Those that went to disk."),
    "Innodb_row_lock_waits": counter("mysql_innodb_row_lock_waits", "Waits for a row lock."),
    "Innodb_os_log_written": counter("mysql_innodb_redo_written_bytes", "Bytes written to the redo log."),
    "Rpl_semi_sync_source_tx_waits": counter(
        "mysql_acknowledgement_waits", "Commits that awaited a replica."
    ),
}
_SECONDS = {
    "Innodb_row_lock_time": (counter("mysql_innodb_row_lock_wait_seconds", "Time spent on row locks."), 1e3),
    "Rpl_semi_sync_source_tx_wait_time": (
        counter("mysql_acknowledgement_wait_seconds", "Time that commits awaited a replica."),
        1e6,
    ),
}
_LABELLED = {
    **{
        f"Com_{command}": (COMMANDS, command)
        for command in ("select", "insert", "update", "delete", "commit", "rollback")
    },
    **{f"Innodb_rows_{verb}": (ROWS, verb) for verb in ("read", "inserted", "updated", "deleted")},
}
# Of the certificate in use on the clients' port. They are empty while there is none.
_DATES = {"Ssl_server_not_before": metrics.VALID_FROM, "Ssl_server_not_after": metrics.CERTIFICATE}
_SHOW = f"SHOW GLOBAL STATUS WHERE Variable_name IN {(*_STATUS, *_SECONDS, *_LABELLED, *_DATES)}"
_VARIABLES = ("max_connections", "innodb_buffer_pool_size")


class MemberMetrics:
    """The sources of a scrape. It has a session of its own, so that a scrape never delays an election."""

    def __init__(self, observation: Observation, flow_control: FlowControl) -> None:
        self._observation, self._flow_control = observation, flow_control
        self._session: tuple[Mysqld, sql.Session] | None = None
        self.relay_and_archiver: tuple[Relay, Archiver] | None = None  # Once the volume is open.
        self.starts = 0

    async def of_member(self) -> Readings:
        """Yield what the pilot knows without asking mysqld."""
        yield metrics.STARTS(self.starts)
        yield DELAY(self._flow_control.delay)
        if self._observation.facts:
            for reading in of_facts(self._observation.facts):
                yield reading
        if not self.relay_and_archiver:
            return
        relay, archiver = self.relay_and_archiver
        if link := relay.report:
            yield LINK(1, link.state)
            yield SOURCE_LAG(relay.lag)
        if archived := archiver.report:
            yield ARCHIVED(timestamp(archived.latest) or None)

    def of_server(self) -> Readings:
        """Yield mysqld's own counters, and whether it answered."""
        return metrics.of_server(self._query_server, sql.Error)

    async def _query_server(self) -> Readings:
        server = self._observation.mysqld
        if self._session and self._session[0] is not server:
            self._session[1].close()
            self._session = None
        if not server:
            return
        if self._session is None:
            self._session = server, server.session()
        _, session = self._session
        found = dict(await session.run(_SHOW))
        [variables] = await session.run("SELECT " + ", ".join(f"@@global.{name}" for name in _VARIABLES))
        found |= zip(_VARIABLES, variables, strict=True)
        for name, value in found.items():
            if name in _STATUS:
                yield _STATUS[name](float(value))
            elif name in _SECONDS:
                metric, per_second = _SECONDS[name]
                yield metric(float(value) / per_second)
            elif name in _LABELLED:
                metric, label = _LABELLED[name]
                yield metric(float(value), label)
            elif value:
                yield _DATES[name](ssl.cert_time_to_seconds(value))


def of_facts(facts: Facts) -> Iterator[Reading]:
    """Yield the epoch, and the member's part in replication."""
    record, server, primary = facts.record, facts.server, facts.primary
    yield EPOCH(record.epoch if record else None)
    if facts.process.mute:  # What it last said may no longer be so.
        return
    yield WRITABLE(bool(server and server.writable and not server.offline))
    if record and server and facts.leading:
        yield ACKING(len(voters.acking(facts, record)))
        yield REQUIRED(server.need)
    elif server and primary:
        beats = heartbeat.latest(primary.executed, primary.uuid) - heartbeat.latest(
            server.executed, primary.uuid
        )
        # The two were looked at up to a heartbeat apart.
        yield LAG(max(0, beats - 1) * facts.tick)
        yield BACKLOG(heartbeat.without_heartbeats(primary.executed - server.executed).count())
