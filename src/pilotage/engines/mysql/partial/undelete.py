"""The statement with which a user brings deleted rows back from a restored table."""

from pilotage.engines.mysql.dump.sessions import identifier
from pilotage.engines.mysql.partial import catalog
from pilotage.engines.mysql.partial.catalog import Table


def statement(table: Table, into: str) -> str:
    """Return an INSERT of the rows that the original table lacks: by primary key, or else by all columns."""
    columns = tuple(column.name for column in table.columns)
    if not columns:
        return ""
    operator = "=" if table.primary_key else "<=>"
    same = " AND ".join(
        f"live.{name} {operator} restored.{name}" for name in map(identifier, table.primary_key or columns)
    )
    original, names = table.within(table.database), catalog.listed(columns)
    return (
        f"INSERT INTO {original} ({names}) SELECT {names} FROM {table.within(into)} restored "
        f"WHERE NOT EXISTS (SELECT 1 FROM {original} live WHERE {same});"
    )


def parents_first(tables: list[Table]) -> list[Table]:
    """Order tables so that their statements satisfy foreign keys, as far as cycles allow."""
    left = {table.within(table.database): table for table in tables}
    ordered: list[Table] = []
    while left:
        free = [
            name
            for name, table in left.items()
            if all(key.parent == name or key.parent not in left for key in table.foreign_keys)
        ]
        ordered += map(left.pop, free or [next(iter(left))])
    return ordered
