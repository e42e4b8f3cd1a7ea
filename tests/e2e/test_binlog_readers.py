"""python-mysql-replication, as the tools for change data capture use it."""

import contextlib
import threading

import pymysql
from pymysqlreplication import BinLogStreamReader
from pymysqlreplication.event import GtidEvent, QueryEvent, XidEvent
from pymysqlreplication.row_event import WriteRowsEvent

from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.ledger import Ledger
from tests.e2e.harness import faults
from tests.e2e.harness.kube import until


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
