"""Writers that remember every write that was acknowledged, and when.

    with Ledger(Login.from_secret(admin)) as ledger:
        since = time.monotonic()
        ...  # a fault
        ledger.wait_for_writes()
    assert not ledger.lost()
    print(ledger.gap(since))

Times are those of `time.monotonic()`.
"""

import itertools
import secrets
import socket
import threading
import time
from collections import Counter
from typing import Any, Self

import pymysql
from pymysql.constants import ER

from pilotage.engines.mysql.login import Login

# A SYN that was sent to a dead endpoint would be sent again only after a second.
CONNECT_TIMEOUT = 0.25
STATEMENT_TIMEOUT = 1.0
RETRY_PAUSE = 0.02
FAILURES = (pymysql.MySQLError, OSError)
GONE = (ER.NO_SUCH_TABLE, ER.BAD_DB_ERROR)


class Ledger:
    """Writes to a table of its own: in `database`, or else in a scratch database."""

    def __init__(self, login: Login, writers: int = 4, pause: float = 0, database: str = "") -> None:
        name = f"pilotage_ledger_{secrets.token_hex(4)}"
        self.database = database or name
        self.table = f"`{self.database.replace('`', '``')}`.`{name}`"
        self.acknowledged: list[tuple[int, float]] = []  # Each key, and when.
        self.errors: Counter[str] = Counter()
        self._login, self._pause, self._scratch = login, pause, not database
        self._address = ""
        self._keys = itertools.count(1)
        self._newest = 0.0  # When the latest write that was acknowledged had been sent.
        self._progress = threading.Condition()
        self._stopping = threading.Event()
        self._began, self._ended = 0.0, 0.0
        self._threads = [threading.Thread(target=self._write, daemon=True) for _ in range(writers)]

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    def start(self) -> None:
        """Return once writes are being acknowledged."""
        if self._scratch:
            self._query(f"CREATE DATABASE IF NOT EXISTS `{self.database}`")
        self._query(f"CREATE TABLE IF NOT EXISTS {self.table} (id BIGINT PRIMARY KEY)")
        # A Service keeps its address, and a slow DNS is not the database's gap.
        self._address = str(socket.getaddrinfo(self._login.host, None, type=socket.SOCK_STREAM)[0][4][0])
        for thread in self._threads:
            thread.start()
        try:
            self.wait_for_writes()
        except TimeoutError:
            self.stop()
            raise
        self._began = time.monotonic()

    def stop(self) -> None:
        self._ended = self._ended or time.monotonic()
        self._stopping.set()
        for thread in filter(threading.Thread.is_alive, self._threads):
            thread.join()

    def wait_for_writes(self, timeout: float = 60) -> None:
        """Wait until a write that was sent after this call is acknowledged."""
        called = time.monotonic()
        with self._progress:
            if not self._progress.wait_for(lambda: self._newest > called, timeout):
                raise TimeoutError(f"no write was acknowledged in {timeout:g} s; errors: {dict(self.errors)}")

    def silence(self, since: float = 0) -> tuple[float, float]:
        """The start and the end of the longest time with no acknowledgement, up to now or the stop."""
        start, end = max(since, self._began), self._ended or time.monotonic()
        moments = [start, *(when for _, when in self.acknowledged[:] if start < when < end), end]
        return max(itertools.pairwise(moments), key=lambda pair: pair[1] - pair[0])

    def gap(self, since: float = 0) -> float:
        start, end = self.silence(since)
        return end - start

    def lost(self, timeout: float = 60) -> list[int]:
        """The acknowledged keys that the primary lacks."""
        promised = {key for key, _ in self.acknowledged[:]}
        try:
            rows = self._query(f"SELECT id FROM {self.table}", timeout)
        except pymysql.MySQLError as error:
            if _code(error) not in GONE:
                raise
            rows = []
        return sorted(promised - {key for (key,) in rows})

    def drop(self, timeout: float = 20) -> None:
        """Remove the table, and the scratch database."""
        target = f"DATABASE IF EXISTS `{self.database}`" if self._scratch else f"TABLE IF EXISTS {self.table}"
        self._query(f"DROP {target}", timeout=timeout)

    def _query(self, statement: str, timeout: float = 30) -> list[Any]:
        """Try until the statement is answered, or `timeout` has passed."""
        deadline = time.monotonic() + timeout
        while True:
            try:
                with self._login.connect(timeout=timeout) as connection, connection.cursor() as cursor:
                    cursor.execute(statement)
                    return list(cursor.fetchall())
            except FAILURES as error:
                if _code(error) in GONE or time.monotonic() > deadline:
                    raise
                time.sleep(0.2)

    def _write(self) -> None:
        while not self._stopping.is_set():
            try:
                self._write_until_failure()
            except FAILURES as error:
                with self._progress:
                    self.errors[str(_code(error) or type(error).__name__)] += 1
                self._stopping.wait(RETRY_PAUSE)

    def _write_until_failure(self) -> None:
        limits = {"connect_timeout": CONNECT_TIMEOUT, "timeout": STATEMENT_TIMEOUT}
        with self._login.connect(address=self._address, **limits) as connection:
            while not self._stopping.is_set():
                # A key is never sent twice: a write that failed may yet have been committed.
                key, sent = next(self._keys), time.monotonic()
                connection.query(f"INSERT INTO {self.table} VALUES ({key})")
                with self._progress:
                    self.acknowledged.append((key, time.monotonic()))
                    self._newest = max(self._newest, sent)
                    self._progress.notify_all()
                if self._pause:
                    time.sleep(self._pause)


def _code(error: Exception) -> object:
    """MySQL's number for an error, if it has one."""
    return error.args[0] if isinstance(error, pymysql.MySQLError) and error.args else None
