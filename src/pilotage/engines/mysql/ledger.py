"""Writes numbered rows to MySQL, to check later that every acknowledged one is there.

Run as a program, it is the writers of `pilotage drill`.
"""

import contextlib
import sys
from collections.abc import Collection, Iterator
from pathlib import Path
from typing import Any

import pymysql
from pymysql.constants import ER

from pilotage.client import ledger
from pilotage.client.writers import serve
from pilotage.engines.mysql.login import Login

STATEMENT_TIMEOUT = 1.0
FAILURES = (pymysql.MySQLError, OSError)
GONE = (ER.NO_SUCH_TABLE, ER.BAD_DB_ERROR)
# Up to 800 writes a second: enough to time a gap to a few milliseconds, and little load.
DRILL_PAUSE = 0.005


class Ledger(ledger.Ledger):
    """A ledger with a table of its own: in `database`, or else in a scratch database."""

    failures = FAILURES

    def __init__(self, login: Login, writers: int = 4, pause: float = 0, database: str = "") -> None:
        super().__init__(login.host, writers, pause)
        self.database = database or self.name
        self.table = f"`{self.database.replace('`', '``')}`.`{self.name}`"
        self._login = login
        self._scratch = not database

    def _create(self) -> None:
        if self._scratch:
            self._query(f"CREATE DATABASE IF NOT EXISTS `{self.database}`")
        self._query(f"CREATE TABLE IF NOT EXISTS {self.table} (id BIGINT PRIMARY KEY)")

    @contextlib.contextmanager
    def _writer(self, address: str) -> Iterator[ledger.Write]:
        limits = {"connect_timeout": ledger.CONNECT_TIMEOUT, "timeout": STATEMENT_TIMEOUT}
        with self._login.connect(address=address, **limits) as connection:
            yield lambda key: connection.query(f"INSERT INTO {self.table} VALUES ({key})")

    def _held(self, keys: Collection[int], timeout: float) -> set[int]:
        return {key for (key,) in self._query(f"SELECT id FROM {self.table}", timeout, empty_on=GONE)}

    def drop(self, timeout: float = 20) -> None:
        target = f"DATABASE IF EXISTS `{self.database}`" if self._scratch else f"TABLE IF EXISTS {self.table}"
        self._query(f"DROP {target}", timeout=timeout)

    def _cause(self, error: Exception) -> str:
        return str(_code(error) or type(error).__name__)

    def _query(self, statement: str, timeout: float = 30, empty_on: Collection[int] = ()) -> list[Any]:
        def attempt() -> list[Any]:
            try:
                with self._login.connect(timeout=timeout) as connection, connection.cursor() as cursor:
                    cursor.execute(statement)
                    return list(cursor.fetchall())
            except pymysql.MySQLError as error:
                if _code(error) in empty_on:
                    return []
                raise

        return self._retry(attempt, timeout)


def _code(error: Exception) -> object:
    """Return MySQL's number for an error, if it has one."""
    return error.args[0] if isinstance(error, pymysql.MySQLError) and error.args else None


if __name__ == "__main__":
    serve(Ledger(Login.from_folder(Path(sys.argv[1])), pause=DRILL_PAUSE))
