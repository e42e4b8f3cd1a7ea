"""A database of awkward values and objects, and what must be the same in a copy of it."""

from pathlib import Path

from pilotage.engines.mysql.dump.sessions import ask, identifier

ODD = "odd.'%s` ø"
TABLES = ("basket", "customers", ODD)
OBJECTS = {
    "TRIGGERS": "TRIGGER_SCHEMA, TRIGGER_NAME, ACTION_ORDER, ACTION_STATEMENT, SQL_MODE, DEFINER",
    "ROUTINES": "ROUTINE_SCHEMA, ROUTINE_NAME, ROUTINE_DEFINITION, SQL_MODE, DEFINER",
    "VIEWS": "TABLE_SCHEMA, TABLE_NAME, VIEW_DEFINITION, DEFINER",
    "EVENTS": "EVENT_SCHEMA, EVENT_NAME, EVENT_DEFINITION, TIME_ZONE, STARTS, DEFINER",
    "REFERENTIAL_CONSTRAINTS": "CONSTRAINT_SCHEMA, CONSTRAINT_NAME, UNIQUE_CONSTRAINT_SCHEMA, DELETE_RULE",
}


def create(connection, database):
    connection.select_db(database)
    for statement in Path(__file__).with_suffix(".sql").read_text().split("\n;\n")[:-1]:
        ask(connection, statement)


def checksums(connection, database, tables=TABLES):
    """Return MySQL's own checksum of each table, which is taken from the rows as they are stored."""
    names = ", ".join(f"{identifier(database)}.{identifier(table)}" for table in tables)
    return [checksum for _, checksum in ask(connection, f"CHECKSUM TABLE {names}")]


def objects(connection, database):
    query = "SELECT {1} FROM information_schema.{0} WHERE {2} = %s ORDER BY 2"
    return [
        row
        for view, columns in OBJECTS.items()
        for row in ask(connection, query.format(view, columns, columns.partition(",")[0]), database)
    ]


def definitions(connection, database):
    return [
        ask(connection, f"SHOW CREATE TABLE {identifier(database)}.{identifier(table)}") for table in TABLES
    ]
