"""The loader's sessions with mysqld."""

from collections.abc import Callable
from typing import Any, TypeAlias

import pymysql
from pymysql.cursors import SSCursor

Connection: TypeAlias = "pymysql.Connection[Any]"
Connect: TypeAlias = Callable[[], Connection]


def ask(connection: Connection, statement: str, *values: object) -> list[tuple[Any, ...]]:
    """Run a statement, and return its rows."""
    with connection.cursor() as cursor:
        cursor.execute(statement, values or None)
        return list(cursor.fetchall())


def execute(connection: Connection, text: bytes) -> bool:
    """Run one statement, discard its rows as they come, and say whether it caused warnings."""
    with SSCursor(connection) as cursor:
        cursor.execute(memoryview(text))  # type: ignore[call-overload]  # Bytes would be copied for each packet.
        return bool(cursor.warning_count)


def identifier(name: str) -> str:
    """Quote a name for use in SQL."""
    return "`" + name.replace("`", "``") + "`"


def code(error: pymysql.MySQLError) -> int:
    """Return MySQL's number for an error, or 0."""
    return error.args[0] if error.args and isinstance(error.args[0], int) else 0


def describe(error: pymysql.MySQLError) -> str:
    """Return an error's number and text, as the end of a sentence."""
    return f"error {code(error)}: {str(error.args[-1]).rstrip('.')}."
