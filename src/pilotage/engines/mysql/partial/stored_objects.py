"""Reading triggers, routines, views and events from the source, and creating them in the target."""

from collections.abc import Iterable
from typing import NamedTuple

import pymysql
from pymysql.cursors import DictCursor

from pilotage.engines.mysql.dump.definers import Definers
from pilotage.engines.mysql.dump.rules import Notes, Rules
from pilotage.engines.mysql.dump.sessions import Connect, Connection, ask, describe
from pilotage.engines.mysql.dump.statements import Dialect, Statement
from pilotage.engines.mysql.partial import catalog

_SETTINGS = ("character_set_client", "collation_connection", "sql_mode", "time_zone")


class Definition(NamedTuple):
    """The statement that creates an object, and the settings of the session in which it was written."""

    kind: str
    database: str
    name: str
    text: bytes
    settings: dict[str, str]

    def __str__(self) -> str:
        return f"{self.kind} {self.database}.{self.name}"


def triggers(source: Connect, table: catalog.Table) -> list[Definition]:
    """Return a table's triggers, in the order in which they fire."""
    with source() as connection:
        found = ask(
            connection,
            "SELECT 'trigger', TRIGGER_NAME FROM information_schema.TRIGGERS "
            "WHERE EVENT_OBJECT_SCHEMA = %s AND EVENT_OBJECT_TABLE = %s ORDER BY ACTION_ORDER",
            table.database,
            table.name,
        )
        return _read(connection, table.database, found)


def others(source: Connect, database: str) -> list[Definition]:
    """Return a database's routines, views and events, in that order."""
    with source() as connection:
        return _read(connection, database, present(connection, database))


def present(connection: Connection, database: str) -> list[tuple[str, str]]:
    """Return the kind and name of each routine, view and event of a database."""
    places = {
        "function": ("ROUTINES", "ROUTINE_NAME", {"ROUTINE_SCHEMA": database, "ROUTINE_TYPE": "FUNCTION"}),
        "procedure": ("ROUTINES", "ROUTINE_NAME", {"ROUTINE_SCHEMA": database, "ROUTINE_TYPE": "PROCEDURE"}),
        "view": ("VIEWS", "TABLE_NAME", {"TABLE_SCHEMA": database}),
        "event": ("EVENTS", "EVENT_NAME", {"EVENT_SCHEMA": database}),
    }
    return [
        (kind, name)
        for kind, (view, column, equal) in places.items()
        for name in catalog.names(connection, view, column, **equal)
    ]


def _read(connection: Connection, database: str, objects: Iterable[tuple[str, str]]) -> list[Definition]:
    ask(connection, "SET character_set_results = binary")  # The text then comes as its author sent it.
    found = []
    for kind, name in objects:
        with DictCursor(connection) as cursor:
            cursor.execute(f"SHOW CREATE {kind} {catalog.qualified(database, name)}")
            [row] = cursor.fetchall()
        text = row.get("SQL Original Statement") or row[f"Create {kind.title()}"]
        settings = {setting: row[setting].decode() for setting in _SETTINGS if setting in row}
        found.append(Definition(kind, database, name, text, settings))
    return found


def create(target: Connection, definers: Definers, notes: Notes, definitions: list[Definition]) -> list[str]:
    """Create the objects, and return why some could not be. A view that needs a later one is tried again."""
    failed: list[tuple[Definition, str]] = []
    for definition in definitions:
        try:
            _create(target, definers, notes, definition)
        except pymysql.MySQLError as error:
            failed.append((definition, f"The {definition} was not created: {describe(error)}"))
    if 0 < len(failed) < len(definitions):
        return create(target, definers, notes, [definition for definition, _ in failed])
    return [why for _, why in failed]


def _create(target: Connection, definers: Definers, notes: Notes, definition: Definition) -> None:
    settings = {"sql_mode": ""} | definition.settings
    modes = settings["sql_mode"].split(",")
    dialect = Dialect(
        settings["character_set_client"], "NO_BACKSLASH_ESCAPES" not in modes, "ANSI_QUOTES" in modes
    )
    stored = Rules(definition.database, notes).apply(Statement(1, definition.text), dialect).stored
    assert stored
    target.select_db(definition.database)
    ask(target, "SET " + ", ".join(f"{name} = %s" for name in settings), *settings.values())
    try:
        definers.define(target, definition.text, stored, notes)
    finally:
        ask(target, "SET NAMES utf8mb4, sql_mode = ''")
