"""Copying the selected tables from the source, which is a throwaway cluster, into the target's primary.

Invariant: a table is filled and verified in a staging database, and one RENAME then gives all the tables of a
database their places. That fails if a name is taken, so no table is overwritten, and none is ever seen half full.
"""

import contextlib
import signal
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple, TypeVar

import pymysql
from pymysql.constants import ER

from pilotage.engines.mysql.dump.definers import Definers
from pilotage.engines.mysql.dump.rules import SYSTEM_SCHEMAS, Notes
from pilotage.engines.mysql.dump.sessions import Connect, Connection, ask, code, describe, execute, identifier
from pilotage.engines.mysql.partial import catalog, json_values, rows, stored_objects, undelete, wire
from pilotage.engines.mysql.partial.catalog import Table
from pilotage.engines.mysql.partial.selection import Selection
from pilotage.engines.mysql.partial.stored_objects import Definition
from pilotage.errors import Refusal

T = TypeVar("T")
# Whatever the clusters' config says: any value that a table can hold goes in, and no limit cuts a result short.
_SESSION = """SET NAMES utf8mb4, time_zone = '+00:00', foreign_key_checks = 0,
  sql_mode = 'NO_AUTO_VALUE_ON_ZERO,ALLOW_INVALID_DATES,NO_ENGINE_SUBSTITUTION',
  sql_select_limit = 18446744073709551615, sql_big_selects = 1, max_execution_time = 0, sql_quote_show_create = 1,
  wait_timeout = 31536000, net_write_timeout = 31536000, lock_wait_timeout = 1"""
# Statements on a table with a foreign key lock its parent. While one waits, so does the application.
LOCK_ATTEMPTS = 100
LOCK_PAUSE = 2.0


class _Contents(NamedTuple):
    """What the backup holds of one selection."""

    selection: Selection
    tables: list[Table]
    triggers: list[Definition]
    others: list[Definition]


class Copier:
    """Carries out one request, and keeps `report` up to date. It changes the source at will."""

    def __init__(self, source: Connect, target: Connect, staging: str, report: wire.Report) -> None:
        self._source, self._target = partial(_session, source), partial(_session, target)
        self._staging = staging
        self._report = report
        self._definers = Definers(self._target)
        self.notes = Notes()

    def copy(self, selections: list[Selection]) -> None:
        """Copy each selection in turn, once all have been checked. Raise Refusal at the first failure."""
        with self._failing("The backup cannot be read"), self._source() as source:
            found = [self._find(source, selection) for selection in selections]
            json_values.install(source, self._staging)
        with self._failing("The primary cannot be used"), self._target() as target:
            for contents in found:
                _require_free_names(self._source, target, contents)
        for contents in found:
            with self._failing(f"{contents.selection.database} cannot be restored"):
                self._restore(contents)

    def _find(self, source: Connection, selection: Selection) -> _Contents:
        database = selection.database
        if not catalog.names(source, "SCHEMATA", "SCHEMA_NAME", SCHEMA_NAME=database):
            known = set(catalog.names(source, "SCHEMATA", "SCHEMA_NAME")) - set(SYSTEM_SCHEMAS)
            raise self._missing("database", database, sorted(known))
        listed = partial(catalog.names, source, "TABLES", "TABLE_NAME", TABLE_SCHEMA=database)
        names = [] if selection.tables else listed(TABLE_TYPE="BASE TABLE")
        for name in selection.tables:
            if listed(TABLE_NAME=name, TABLE_TYPE="VIEW"):
                raise Refusal(f"{database}.{name} is a view, which has no rows: name its tables instead.")
            if not (spelled := listed(TABLE_NAME=name)):
                raise self._missing("table", name, listed(TABLE_TYPE="BASE TABLE"), f"{database}.")
            names += spelled
        tables = undelete.parents_first(
            [catalog.table(source, database, name) for name in dict.fromkeys(names)]
        )
        contents = _Contents(selection, tables, [], [])
        if selection.in_place:
            for table in tables:
                contents.triggers.extend(stored_objects.triggers(self._source, table))
            if not selection.tables:
                contents.others.extend(stored_objects.others(self._source, database))
        if not tables and not contents.others:
            raise Refusal(f"The database {database} has no tables in the backup.")
        return contents

    def _missing(self, kind: str, name: str, choices: list[str], prefix: str = "") -> Refusal:
        self._report.missing, self._report.choices = name, choices
        return Refusal(f"The backup has no {kind} {prefix}{name}.")

    def _restore(self, contents: _Contents) -> None:
        selection, staging = contents.selection, identifier(self._staging)
        with self._source() as source:
            [(collation,)] = ask(
                source,
                "SELECT DEFAULT_COLLATION_NAME FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = %s",
                selection.database,
            )
        try:
            with self._target() as target:
                ask(target, f"CREATE DATABASE {staging}")
                target.select_db(self._staging)
                counts = [self._stage(target, table, selection.in_place) for table in contents.tables]
                _patiently(
                    ask,
                    target,
                    f"CREATE DATABASE IF NOT EXISTS {identifier(selection.into)} COLLATE {collation}",
                )
                problems = _patiently(self._publish, target, contents, counts)
                for table in contents.tables if selection.in_place else ():
                    self._note_orphans(target, table)
        finally:
            # If this fails too, as in a failover, the command line drops it.
            with contextlib.suppress(pymysql.MySQLError, OSError), self._target() as target:
                _patiently(ask, target, f"DROP DATABASE IF EXISTS {staging}")
        if problems:
            raise Refusal(" ".join(problems))

    def _stage(self, target: Connection, table: Table, in_place: bool) -> int:
        """Create a table in the staging database and fill it. Return its number of rows."""

        def advance(count: int) -> None:
            self._report.progress = f"Copying {table}: {count} rows"

        advance(0)
        with self._failing(f"{table} cannot be copied"):
            original = table.within(table.database)
            with self._source() as source:
                if (
                    table.foreign_keys
                ):  # The server takes them out of the definition, so it need not be parsed.
                    drops = (f"DROP FOREIGN KEY {identifier(key.name)}" for key in table.foreign_keys)
                    _patiently(ask, source, f"ALTER TABLE {original} {', '.join(drops)}")
                ask(source, "SET character_set_results = binary")
                [(_, definition)] = ask(source, f"SHOW CREATE TABLE {original}")
            execute(target, definition)
            count = rows.copy(self._source, target, table, self._staging, advance)
            if in_place and table.foreign_keys:
                adds = (f"ADD {key.clause}" for key in table.foreign_keys)
                _patiently(ask, target, f"ALTER TABLE {table.within(self._staging)} {', '.join(adds)}")
        return count

    def _publish(self, target: Connection, contents: _Contents, counts: list[int]) -> list[str]:
        """Move the tables to their places, and create the stored objects. Return why some were not created."""
        selection, tables = contents.selection, contents.tables
        moves = [f"{table.within(self._staging)} TO {table.within(selection.into)}" for table in tables]
        with _uninterrupted():
            try:
                if contents.triggers:
                    self._lock(target, contents)
                if moves:
                    ask(target, f"RENAME TABLE {', '.join(moves)}")
            except pymysql.MySQLError:
                ask(target, "UNLOCK TABLES")
                raise
            for table, count in zip(tables, counts, strict=True):
                statement = "" if selection.in_place else undelete.statement(table, selection.into)
                self._report.tables.append(wire.Table(selection.into, table.name, count, statement))
            ask(target, "SET lock_wait_timeout = 60")
            problems = stored_objects.create(target, self._definers, self.notes, contents.triggers)
            ask(target, "UNLOCK TABLES")
            there = stored_objects.present(target, selection.into)
            new = [other for other in contents.others if (other.kind, other.name) not in there]
            for other in contents.others:
                if (other.kind, other.name) in there:
                    self.notes.add("These exist, and were left as they are", str(other))
            return problems + stored_objects.create(target, self._definers, self.notes, new)

    def _lock(self, target: Connection, contents: _Contents) -> None:
        """Lock the staged tables. The lock outlasts the RENAME, so no row is written before the triggers exist.

        The RENAME also needs the tables whose foreign keys still name a dropped one.
        """
        names = {table.within(self._staging) for table in contents.tables}
        children = ask(
            target,
            "SELECT CONSTRAINT_SCHEMA, TABLE_NAME FROM information_schema.REFERENTIAL_CONSTRAINTS "
            "WHERE UNIQUE_CONSTRAINT_SCHEMA = %s AND REFERENCED_TABLE_NAME IN %s",
            contents.selection.into,
            [table.name for table in contents.tables],
        )
        names.update(catalog.qualified(*child) for child in children)
        ask(target, "LOCK TABLES " + ", ".join(f"{name} WRITE" for name in sorted(names)))

    def _note_orphans(self, target: Connection, table: Table) -> None:
        """Note each foreign key that some row breaks: a parent may have lost rows since the backup."""
        for key in table.foreign_keys:
            own, theirs = map(identifier, key.columns), map(identifier, key.parent_columns)
            pairs = list(zip(own, theirs, strict=True))
            filled = " AND ".join(f"child.{column} IS NOT NULL" for column, _ in pairs)
            same = " AND ".join(f"parent.{other} = child.{column}" for column, other in pairs)
            query = (
                f"SELECT 1 FROM {table.within(table.database)} child "
                f"WHERE {filled} AND NOT EXISTS (SELECT 1 FROM {key.parent} parent WHERE {same}) LIMIT 1"
            )
            try:
                if ask(target, query):
                    self.notes.add(
                        "Some rows have no parent row for the foreign key", f"{key.name} of {table}"
                    )
            except pymysql.MySQLError as error:
                if code(error) not in (ER.NO_SUCH_TABLE, ER.BAD_DB_ERROR):
                    raise
                self.notes.add(
                    "The parent table does not exist, of the foreign key", f"{key.name} of {table}"
                )

    @contextlib.contextmanager
    def _failing(self, what: str) -> Iterator[None]:
        try:
            yield
        except pymysql.MySQLError as error:
            raise Refusal(f"{what}: {describe(error)}") from None
        except OSError as error:
            raise Refusal(f"{what}: {error}.") from None


def _require_free_names(source: Connect, target: Connection, contents: _Contents) -> None:
    """Refuse now what the RENAME would refuse after all the copying.

    The names of constraints and triggers are unique in a database, and a table that was renamed keeps its own.
    """
    into = contents.selection.into
    checks = partial(
        catalog.names, view="TABLE_CONSTRAINTS", column="CONSTRAINT_NAME", CONSTRAINT_TYPE="CHECK"
    )
    wanted = [("trigger", trigger.name) for trigger in contents.triggers]
    with source() as original:
        for table in contents.tables:
            own = checks(original, TABLE_SCHEMA=table.database, TABLE_NAME=table.name)
            wanted += [("table", table.name), *(("check constraint", name) for name in own)]
            wanted += [("foreign key", key.name) for key in table.foreign_keys if contents.selection.in_place]
    taken = {
        "table": catalog.names(target, "TABLES", "TABLE_NAME", TABLE_SCHEMA=into),
        "trigger": catalog.names(target, "TRIGGERS", "TRIGGER_NAME", TRIGGER_SCHEMA=into),
        "check constraint": checks(target, TABLE_SCHEMA=into),
        "foreign key": checks(target, TABLE_SCHEMA=into, CONSTRAINT_TYPE="FOREIGN KEY"),
    }
    for kind, name in wanted:
        if name in taken[kind]:
            raise Refusal(f"The {kind} {into}.{name} exists, and is not replaced: give another --into.")


def _session(connect: Connect) -> Connection:
    connection = connect()
    ask(connection, _SESSION)
    return connection


def _patiently(action: Callable[..., T], *arguments: object) -> T:
    """Do something that needs metadata locks, in short attempts between which others get their turn."""
    for _ in range(LOCK_ATTEMPTS - 1):
        try:
            return action(*arguments)
        except pymysql.MySQLError as error:
            if code(error) not in (ER.LOCK_WAIT_TIMEOUT, ER.LOCK_DEADLOCK):
                raise
        time.sleep(LOCK_PAUSE)
    return action(*arguments)


@contextlib.contextmanager
def _uninterrupted() -> Iterator[None]:
    """Put off an interruption until the block has ended."""
    before = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, before)
