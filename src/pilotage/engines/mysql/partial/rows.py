"""Copying a table's rows from one server to another, exactly, in small transactions.

Values travel as the bytes that the source sends, and no character set converts them.
"""

from collections.abc import Callable, Iterator

from pymysql.cursors import SSCursor

from pilotage.engines.mysql.dump.sessions import Connect, Connection, ask, execute, identifier
from pilotage.engines.mysql.partial import catalog, json_values
from pilotage.engines.mysql.partial.catalog import Column, Table
from pilotage.errors import Refusal

BATCH = 2**20  # Bytes in one INSERT, which is one transaction.
BATCH_ROWS = 5000
_LONGEST_INLINE = 256  # In a row that is larger than a batch, a longer value is sent ahead in parts.
_NUMBERED = (
    "enum",
    "set",
)  # Their numbers tell apart what their labels do not, such as '' from an invalid value.
_ESCAPES = ((b"\\", b"\\\\"), (b"'", b"\\'"), (b"\0", b"\\0"))


def copy(
    source: Connect, target: Connection, table: Table, staging: str, advance: Callable[[int], None]
) -> int:
    """Copy the rows into the table's empty namesake in `staging`, verify them, and return their number."""
    [(packet,)] = ask(target, "SELECT @@max_allowed_packet")
    limit = min(BATCH, packet // 4)
    names = catalog.listed(tuple(column.name for column in table.columns))
    head = f"INSERT INTO {table.within(staging)} ({names}) VALUES ".encode()
    batch: list[bytes] = []
    count = size = 0

    def flush() -> None:
        nonlocal count, size
        if batch:
            execute(target, head + b",".join(batch))
            count += len(batch)
            advance(count)
        batch.clear()
        size = 0

    for row in _read(source, table, staging):
        large = sum(len(value or b"") for value in row) > limit
        values = []
        for number, (column, value) in enumerate(zip(table.columns, row, strict=False)):
            if value is None:
                values.append(b"NULL")
            elif column.type in _NUMBERED:
                values.append(value)
            elif column.type == "json" and value.startswith(json_values.EXPRESSION):
                values.append(value[1:])
            else:
                ahead = large and len(value) > _LONGEST_INLINE
                text = _variable(target, number, value, limit) if ahead else _literal(value)
                values.append(b"CONVERT(%b USING utf8mb4)" % text if column.type == "json" else text)
        batch.append(b"(%b)" % b",".join(values))
        size += len(batch[-1])
        if large or size >= limit or len(batch) >= BATCH_ROWS:
            flush()
    flush()
    with source() as original:
        _verify(original, target, table, staging)
    return count


def _read(source: Connect, table: Table, staging: str) -> Iterator[tuple[bytes | None, ...]]:
    """Yield the rows as they arrive, on a session of their own."""
    selected = ", ".join(_reader(column, staging) for column in table.columns) or "1"
    with source() as connection:
        ask(connection, "SET character_set_results = binary, max_sp_recursion_depth = 255")
        connection.use_unicode, connection.decoders = False, {}
        cursor = SSCursor(connection)
        try:
            cursor.execute(f"SELECT {selected} FROM {table.within(table.database)}")
            yield from cursor
        finally:
            cursor.connection = None  # type: ignore[assignment]  # Or closing it would read all the rest.


def _exact(column: Column) -> str:
    """Return an expression whose text determines the column's value. A FLOAT's own text has only six digits."""
    name = identifier(column.name)
    if column.type in ("float", "double"):
        return f"CAST({name} AS DOUBLE)"
    return f"CAST({name} AS UNSIGNED)" if column.type in _NUMBERED else name


def _reader(column: Column, staging: str) -> str:
    return json_values.reader(identifier(column.name), staging) if column.type == "json" else _exact(column)


def _literal(value: bytes) -> bytes:
    for plain, escaped in _ESCAPES:
        value = value.replace(plain, escaped)
    return b"_binary'%b'" % value


def _variable(target: Connection, number: int, value: bytes, limit: int) -> bytes:
    """Put a value in a user variable, part by part, since escaping could take it beyond `max_allowed_packet`."""
    name = b"@value%d" % number
    execute(target, b"SET %b = _binary''" % name)
    for start in range(0, len(value), limit):
        execute(target, b"SET %b = CONCAT(%b, %b)" % (name, name, _literal(value[start : start + limit])))
    return name


def _verify(source: Connection, target: Connection, table: Table, staging: str) -> None:
    """Compare the number of rows, and a checksum of each column. The lax `sql_mode` would let a value change."""
    checked = [(column, _exact(column)) for column in table.columns]
    checked += [(column, identifier(column.name)) for column in table.columns if column.type in _NUMBERED]
    sums = "".join(f", SUM(CRC32({expression}) + 1)" for _, expression in checked)
    [theirs] = ask(source, f"SELECT COUNT(*){sums} FROM {table.within(table.database)}")
    [ours] = ask(target, f"SELECT COUNT(*){sums} FROM {table.within(staging)}")
    subjects = ("the number of rows", *(f"the column {column.name}" for column, _ in checked))
    for subject, expected, found in zip(subjects, theirs, ours, strict=True):
        if expected != found:
            raise Refusal(f"The copy of {table} differs from the backup in {subject}.")
