"""Reading what a server's tables are made of."""

from itertools import groupby
from typing import NamedTuple

from pilotage.engines.mysql.dump.sessions import Connection, ask, identifier


class Column(NamedTuple):
    """A column that holds values of its own, and so is not generated."""

    name: str
    type: str


class ForeignKey(NamedTuple):
    """A table's foreign key. `parent` is quoted, with its database."""

    name: str
    columns: tuple[str, ...]
    parent: str
    parent_columns: tuple[str, ...]
    actions: str

    @property
    def clause(self) -> str:
        """Its definition, which names the same parent in whatever database the table is."""
        return (
            f"CONSTRAINT {identifier(self.name)} FOREIGN KEY ({listed(self.columns)}) "
            f"REFERENCES {self.parent} ({listed(self.parent_columns)}){self.actions}"
        )


class Table(NamedTuple):
    """A table in the backup."""

    database: str
    name: str
    columns: tuple[Column, ...]
    primary_key: tuple[str, ...]
    foreign_keys: tuple[ForeignKey, ...]

    def __str__(self) -> str:
        return f"{self.database}.{self.name}"

    def within(self, database: str) -> str:
        """Return its quoted name in this database."""
        return qualified(database, self.name)


def qualified(database: str, name: str) -> str:
    return f"{identifier(database)}.{identifier(name)}"


def listed(names: tuple[str, ...]) -> str:
    return ", ".join(map(identifier, names))


def names(connection: Connection, view: str, column: str, **equal: str) -> list[str]:
    """Return one column of a view of information_schema, from the rows whose other columns have these values.

    The server compares them, so that `lower_case_table_names` is honoured.
    """
    where = " AND ".join(f"{name} = %s" for name in equal) or "TRUE"
    query = f"SELECT {column} FROM information_schema.{view} WHERE {where} ORDER BY 1"
    return [name for (name,) in ask(connection, query, *equal.values())]


def table(connection: Connection, database: str, name: str) -> Table:
    """Read a table's columns and keys."""
    where = "WHERE TABLE_SCHEMA = %s AND TABLE_NAME = %s"
    columns = ask(
        connection,
        f"SELECT COLUMN_NAME, CAST(DATA_TYPE AS CHAR) FROM information_schema.COLUMNS {where} "
        "AND GENERATION_EXPRESSION = '' ORDER BY ORDINAL_POSITION",
        database,
        name,
    )
    keys = ask(
        connection,
        "SELECT CONSTRAINT_NAME, COLUMN_NAME, REFERENCED_TABLE_SCHEMA, REFERENCED_TABLE_NAME, "
        f"REFERENCED_COLUMN_NAME FROM information_schema.KEY_COLUMN_USAGE {where} "
        "ORDER BY CONSTRAINT_NAME, ORDINAL_POSITION",
        database,
        name,
    )
    primary_key = tuple(row[1] for row in keys if row[0] == "PRIMARY")
    foreign_keys = []
    for key, rows in groupby((row for row in keys if row[3]), lambda row: row[0]):
        _, own, schemas, parents, theirs = zip(*rows, strict=True)
        parent = qualified(schemas[0], parents[0])
        foreign_keys.append(ForeignKey(key, own, parent, theirs, _actions(connection, database, key)))
    return Table(database, name, tuple(map(Column._make, columns)), primary_key, tuple(foreign_keys))


def _actions(connection: Connection, database: str, key: str) -> str:
    [rules] = ask(
        connection,
        "SELECT DELETE_RULE, UPDATE_RULE FROM information_schema.REFERENTIAL_CONSTRAINTS "
        "WHERE CONSTRAINT_SCHEMA = %s AND CONSTRAINT_NAME = %s",
        database,
        key,
    )
    pairs = zip(("DELETE", "UPDATE"), rules, strict=True)
    return "".join(f" ON {change} {rule}" for change, rule in pairs if rule != "NO ACTION")
