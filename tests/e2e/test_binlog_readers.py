"""Users' own readers of the binlog: python-mysql-replication, and a semi-synchronous replica."""

import contextlib
import struct
import threading

import pymysql
import pytest
from pymysql.constants import COMMAND
from pymysqlreplication import BinLogStreamReader
from pymysqlreplication.event import GtidEvent, QueryEvent, XidEvent
from pymysqlreplication.row_event import WriteRowsEvent

from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.ledger import Ledger
from tests.e2e.harness import faults
from tests.e2e.harness.kube import until
from tests.e2e.harness.mysql import ask


class Reader(threading.Thread):
    """Follows the write Service, and after any error goes on from the GTIDs that it has seen committed."""

    def __init__(self, login, position):
        super().__init__(daemon=True)
        self._login, self.position = login, position
        self.keys, self.over = set(), threading.Event()

    def run(self):
        while not self.over.wait(0.05):
            with (
                contextlib.suppress(pymysql.MySQLError, OSError),
                contextlib.closing(self._stream()) as stream,
            ):
                self._read(stream)

    def _stream(self):
        login = self._login
        settings = {"host": login.host, "user": login.username, "password": login.password, "ssl": login.tls}
        return BinLogStreamReader(
            settings | {"connect_timeout": 1, "read_timeout": 5},
            server_id=77,
            auto_position=str(self.position),
            blocking=True,
            only_events=[GtidEvent, QueryEvent, XidEvent, WriteRowsEvent],
        )

    def _read(self, stream):
        gtid = GtidSet()
        for event in stream:
            if isinstance(event, GtidEvent):
                gtid = GtidSet.parse(event.gtid)
            elif isinstance(event, WriteRowsEvent):
                self.keys.update(value for row in event.rows for value in row["values"].values())
            elif isinstance(event, XidEvent) or event.query != "BEGIN":
                self.position |= gtid
            if self.over.is_set():
                return


def test_a_reader_follows_by_gtid_through_a_failover_and_sees_every_acknowledged_row(shop):
    before = shop.record
    position = shop.executed(before.primary)
    assert not any(tag for _, tag in position.parts)
    reader = Reader(shop.login("admin"), position)
    reader.start()
    try:
        with Ledger(shop.login(), pause=0.02, database="shop") as ledger:
            until(lambda: reader.keys, "the first rows", 30)
            with faults.crash(shop, before.primary):
                shop.wait_for_election(before.epoch)
            ledger.wait_for_writes()
            shop.wait_healthy().pilotage("switchover", "shop")
            ledger.wait_for_writes()
        acknowledged = {key for key, _ in ledger.acknowledged}
        until(lambda: acknowledged <= reader.keys, lambda: f"{len(acknowledged - reader.keys)} more rows", 30)
    finally:
        reader.over.set()
        reader.join()
    assert not any(tag for _, tag in shop.executed(shop.primary).parts)


@contextlib.contextmanager
def semi_synchronous_replica(shop):
    """Acknowledge every event of the primary's present binlog, as a replica with the plugin does."""
    file, position, *_ = shop.query(shop.primary, "SHOW BINARY LOG STATUS")[0]
    connection, acknowledged = shop.connect(shop.primary, "admin"), []
    ask(connection, "SET @rpl_semi_sync_replica=1, @source_binlog_checksum='NONE'")
    connection._execute_command(COMMAND.COM_BINLOG_DUMP, struct.pack("<IHI", position, 0, 78) + file.encode())
    over = threading.Event()

    def acknowledge():
        with contextlib.suppress(pymysql.MySQLError):
            while not over.is_set():  # A heartbeat comes every second.
                packet = connection._read_bytes(int.from_bytes(connection._read_bytes(4)[:3], "little"))
                if packet[1:3] == b"\xef\x01":
                    reply = b"\xef" + packet[16:20] + bytes(4) + file.encode()
                    connection._write_bytes(struct.pack("<I", len(reply)) + reply)
                    acknowledged.append(reply)

    thread = threading.Thread(target=acknowledge)
    thread.start()
    try:
        until(lambda: len(acknowledged) > 2, "some heartbeats")
        yield
    finally:
        over.set()
        thread.join()
        if connection.open:
            connection.close()


def test_a_users_semi_synchronous_replica_does_not_stand_in_for_a_voter(shop):
    before = shop.record
    with shop.login().connect(timeout=1.5) as app:
        ask(app, "CREATE TABLE t (id INT PRIMARY KEY)")
        with semi_synchronous_replica(shop):
            ask(app, "INSERT INTO t VALUES (1)")
            with faults.freeze(shop, *shop.replicas), pytest.raises(pymysql.OperationalError, match="Lost"):
                ask(app, "INSERT INTO t VALUES (2)")
    count = "rpl_semi_sync_source_wait_for_replica_count"
    until(lambda: shop.variable(shop.wait_healthy().primary, count) == before.acks, "the usual count")
