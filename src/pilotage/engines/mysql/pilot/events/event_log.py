"""Reading the CREATE EVENT and ALTER EVENT statements of a binlog."""

import re
import struct
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from pymysql.charset import charset_by_id

from pilotage.engines.mysql.pilot.binlog import reader

ENABLED = "ENABLED"
DISABLED = "DISABLED"
REPLICATED = "REPLICA_SIDE_DISABLED"

_HEAD = 1 << 16  # Enough for all of a statement but its body.
_HEADER = struct.Struct("<IB4xI6x")  # Time, type and size.
_QUERY = struct.Struct("<8xB2xH")  # The lengths of the default database and of the session's variables.
_QUERY_TYPE = 2
_SQL_MODE = 1
_CHARSET = 4
_CATALOG = 6
_WIDTHS = {0: 4, _SQL_MODE: 8, 3: 4}  # Of the variables that come before the character set.
_ANSI_QUOTES = 1 << 2
_NO_BACKSLASH_ESCAPES = 1 << 20
# mysqld blanks the `!` of a versioned comment that it skipped, so any that is left holds code.
_SKIPPED = r"\s+|/\*!\d*|\*/|/\*.*?\*/|(?:--\s|#)[^\n]*"

Name = tuple[str, str]  # A database, and an event in it.


class Change(NamedTuple):
    """What one CREATE EVENT or ALTER EVENT did to an event's name and status."""

    time: int  # It became the event's LAST_ALTERED.
    before: Name
    after: Name
    status: str  # Empty if the statement leaves it as it was.
    unless_exists: bool = False  # CREATE EVENT IF NOT EXISTS is logged even if it does nothing.


def changes(path: Path) -> list[Change]:
    """Return the changes to scheduled events in a binlog, in order."""
    found = []
    with reader.opened(path) as log:
        for transaction in log.transactions():
            if transaction.whole and not transaction.empty:
                start = transaction.start
                end = transaction.end
                if change := _change(next(log.chunks(start, min(end, start + _HEAD))), end - start):
                    found.append(change)
    return found


def begun(path: Path) -> int:
    """Return the Unix time at which mysqld opened the binlog."""
    with path.open("rb") as file:
        return int.from_bytes(file.read(len(reader.MAGIC) + 4)[-4:], "little")


def _change(transaction: bytes, length: int) -> Change | None:
    """Return the change that a transaction makes to an event, if any.

    DDL is a GTID event and one query event. It is never compressed.
    """
    _, _, start = _HEADER.unpack_from(transaction)
    time, kind, size = _HEADER.unpack_from(transaction, start)
    if kind != _QUERY_TYPE or start + size != length:
        return None
    body = transaction[start + _HEADER.size : length - 4]
    database_size, variables_size = _QUERY.unpack_from(body)
    variables = body[_QUERY.size :][:variables_size]
    rest = body[_QUERY.size + variables_size :]
    mode, encoding = _session(variables)
    text = rest[database_size + 1 :].decode(encoding, "replace")
    return parse(text, rest[:database_size].decode(errors="replace"), mode, time)


def _session(variables: bytes) -> tuple[int, str]:
    """Return the sql_mode and the encoding of a statement."""
    mode = at = 0
    while at < len(variables) and (variables[at] in _WIDTHS or variables[at] == _CATALOG):
        if variables[at] == _SQL_MODE:
            mode = int.from_bytes(variables[at + 1 : at + 9], "little")
        at += 1 + (_WIDTHS.get(variables[at]) or 1 + variables[at + 1])
    try:
        if variables[at] == _CHARSET:
            encoding: str = charset_by_id(int.from_bytes(variables[at + 1 : at + 3], "little")).encoding
            "a".encode(encoding)
            return mode, encoding
    except LookupError:  # Python lacks a few of MySQL's character sets. Their ASCII is the same.
        pass
    return mode, "utf-8"


def parse(statement: str, database: str, mode: int = 0, time: int = 0) -> Change | None:
    """Return what a statement that mysqld accepted does to an event's name and status, if it is about one."""
    tokens = _Tokens(statement, mode)
    creates = tokens.take("CREATE")
    if not creates and not tokens.take("ALTER"):
        return None
    if tokens.take("DEFINER"):
        tokens.take("=")
        tokens.pop()
        while tokens.next.startswith(("@", "(", ")")):
            tokens.pop()
    if not tokens.take("EVENT"):
        return None
    unless_exists = tokens.take("IF") and tokens.take("NOT") and tokens.take("EXISTS")
    before = after = tokens.name(database)
    status = ENABLED if creates else ""
    while (word := tokens.pop().upper()) not in ("", "DO"):
        if word == "RENAME" and tokens.take("TO"):
            after = tokens.name(database)
        elif word == "ENABLE":
            status = ENABLED
        elif word == "DISABLE":
            status = REPLICATED if tokens.take("ON") else DISABLED
    return Change(time, before, after, status, unless_exists)


class _Tokens:
    """The tokens of a statement, without its comments."""

    def __init__(self, statement: str, mode: int) -> None:
        self._rest = self._split(statement, mode)
        self.next = next(self._rest, "")

    @staticmethod
    def _split(statement: str, mode: int) -> Iterator[str]:
        if mode & _NO_BACKSLASH_ESCAPES:
            escaping = ""
        elif mode & _ANSI_QUOTES:
            escaping = "'"
        else:
            escaping = "'\""
        quoted = "|".join(
            rf"{quote}(?:\\.|[^{quote}\\]|{quote}{quote})*+{quote}"
            if quote in escaping
            else f"{quote}(?:[^{quote}]|{quote}{quote})*+{quote}"
            for quote in "`'\""
        )
        token = rf"@*(?:{quoted})|@+[\w$.]+|[\w$\x80-\uffff]+|."
        for match in re.finditer(f"{_SKIPPED}|({token})", statement, re.DOTALL | re.ASCII):
            if match[1]:
                yield match[1]

    def pop(self) -> str:
        token = self.next
        self.next = next(self._rest, "")
        return token

    def take(self, word: str) -> bool:
        """Consume the next token if it is this word, and return whether it was."""
        return self.next.upper() == word and bool(self.pop())

    def name(self, database: str) -> Name:
        first = _unquoted(self.pop())
        return (first, _unquoted(self.pop())) if self.take(".") else (database, first)


def _unquoted(token: str) -> str:
    return token[1:-1].replace(token[0] * 2, token[0]) if token.startswith(("`", '"')) else token
