"""The loader's sessions with mysqld."""

from collections.abc import Callable
from typing import Any, TypeAlias

import pymysql

Connection: TypeAlias = "pymysql.Connection[Any]"
Connect: TypeAlias = Callable[[], Connection]


def ask(connection: Connection, statement: str, *values: object) -> list[tuple[Any, ...]]:
    with connection.cursor() as cursor:
        cursor.execute(statement, values or None)
        return list(cursor.fetchall())


def identifier(name: str) -> str:
    return "`" + name.replace("`", "``") + "`"


def code(error: pymysql.MySQLError) -> int:
    return error.args[0] if error.args and isinstance(error.args[0], int) else 0


def describe(error: pymysql.MySQLError) -> str:
    return f"error {code(error)}: {str(error.args[-1]).rstrip('.')}."
