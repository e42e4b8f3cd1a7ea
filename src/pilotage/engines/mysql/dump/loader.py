"""Running a dump's statements on the primary, in one session, until the first that fails.

The session is never opened again. A new one would lack the dump's settings, and after a failover nobody
knows whether the last statement was committed.
"""

from collections.abc import Iterable

import pymysql
from pymysql.constants import SERVER_STATUS

from pilotage.engines.mysql.dump.definers import NEEDS_PRIVILEGE, Definers
from pilotage.engines.mysql.dump.rules import Notes, Rules, Step
from pilotage.engines.mysql.dump.seeding import Seed
from pilotage.engines.mysql.dump.sessions import Connect, Connection, ask, code, describe, execute, identifier
from pilotage.engines.mysql.dump.statements import Dialect, LineError, Splitter
from pilotage.engines.mysql.dump.wire import Report
from pilotage.errors import Refusal

_LOST = (
    "The connection to the primary was lost, as in a failover, and this statement may have been committed."
)
_ADVICE = {
    1046: "The file selects none: give --database.",
    NEEDS_PRIVILEGE: "An import runs as admin, who cannot change the server itself.",
    **dict.fromkeys((1053, 1927, 2006, 2013, 3032, 3169), _LOST),
}
# Binary data in a string, deprecated syntax, and the name utf8.
_HARMLESS_WARNINGS = (1300, 1287, 1681, 3719)
_DIALECT = "SELECT CAST(@@character_set_client AS BINARY), CAST(@@sql_mode AS BINARY) LIMIT 1"


class Loader:
    """Loads one dump, and keeps `report` up to date.

    `connect` opens a session as admin. With `superuser`, which opens one with full rights, the dump is a seed.
    """

    def __init__(
        self, connect: Connect, database: str, report: Report, superuser: Connect | None = None
    ) -> None:
        self._connect = connect
        self._database = database
        self._report = report
        self._superuser = superuser
        self.notes = Notes()
        self._definers = Definers(connect)

    def load(self, chunks: Iterable[bytes]) -> None:
        """Run every statement in the text. Raise Refusal at the first that fails."""
        try:
            with self._connect() as connection:
                self._load(connection, chunks)
        except pymysql.MySQLError as error:
            raise Refusal(f"The primary answers with {describe(error)}") from None
        except OSError as error:
            raise Refusal(f"The primary cannot be reached: {error}.") from None

    def _load(self, connection: Connection, chunks: Iterable[bytes]) -> None:
        ((server, limit, read_only),) = ask(
            connection, "SELECT @@server_uuid, @@max_allowed_packet, @@read_only"
        )
        if read_only:
            raise Refusal("The primary is read-only. A cluster that follows a source takes no import.")
        seed = Seed(self._superuser, server) if self._superuser else None
        self._prepare(connection)
        splitter = Splitter(chunks, limit)
        dump_rules = Rules(self._database, self.notes)
        splitter.dialect = _dialect(connection)
        line = 0
        for statement in splitter:
            line = statement.line
            step = dump_rules.apply(statement, splitter.dialect)
            try:
                if step.gtids is not None:
                    self._report.gtids = str(step.gtids)
                    if seed:
                        seed.accept_gtids(line, step.gtids)
                if seed and step.stored:
                    seed.check(line, step.stored)
                if step.text:
                    self._run(connection, line, step)
                    self._report.statements = self._report.statements + 1
                    self._report.line = line
                if step.changes_dialect:
                    splitter.dialect = _dialect(connection)
            except pymysql.MySQLError as error:
                raise LineError(line, f"{describe(error)} {_ADVICE.get(code(error), '')}".rstrip()) from None
            del statement, step  # Or two long statements would be in memory at once.
        if not line:
            raise Refusal("The file holds no statement.")
        connection.ping()  # It brings the session's status up to date.
        if connection.server_status & SERVER_STATUS.SERVER_STATUS_IN_TRANS:  # type: ignore[attr-defined]
            raise Refusal("The file ends inside a transaction, which is rolled back: it lacks a COMMIT.")
        execute(connection, b"UNLOCK TABLES")
        self._definers.verify()
        if seed:
            seed.record()

    def _prepare(self, connection: Connection) -> None:
        # The file may come from a slow pipe, and the cluster's config may have a short timeout.
        ask(connection, "SET SESSION wait_timeout = 31536000")
        if name := self._database:
            if not ask(connection, "SELECT 1 FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = %s", name):
                ask(connection, f"CREATE DATABASE {identifier(name)}")
                self.notes.add("The database did not exist, and was created", name)
            connection.select_db(name)
        # Results may now come in any character set, and this decodes all bytes.
        connection.encoding = "latin1"

    def _run(self, connection: Connection, line: int, step: Step) -> None:
        if step.stored:
            self._definers.remember(
                line, self._definers.define(connection, step.text, step.stored, self.notes)
            )
        elif execute(connection, step.text) and step.inserts:
            # A dump's sql_mode is not strict, so a value that does not fit is changed with only a warning.
            codes = {int(row[1]) for row in ask(connection, "SHOW WARNINGS")}.difference(_HARMLESS_WARNINGS)
            for number in sorted(codes):
                self.notes.add(f"Rows were inserted with MySQL's warning {number}, on these lines", str(line))


def _dialect(connection: Connection) -> Dialect:
    ((charset, mode),) = ask(connection, _DIALECT)
    modes = mode.split(b",")
    return Dialect(charset.decode(), b"NO_BACKSLASH_ESCAPES" not in modes, b"ANSI_QUOTES" in modes)
