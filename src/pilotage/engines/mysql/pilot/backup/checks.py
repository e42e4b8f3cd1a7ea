"""The checks of `fromBackup.check`, on restored data that no client has seen yet."""

from pilotage.engines.mysql.pilot.server import sql
from pilotage.errors import Refusal

_TABLES = """
SELECT TABLE_SCHEMA, TABLE_NAME FROM information_schema.TABLES WHERE TABLE_TYPE = 'BASE TABLE' AND ENGINE = 'InnoDB'"""


async def run(session: sql.Session, query: str) -> None:
    """Have the server check every table and index, and then run the user's query. Raise Refusal at a failure."""
    for schema, table in await session.run(_TABLES):
        rows = await session.run(f"CHECK TABLE {sql.identifier(schema)}.{sql.identifier(table)}")
        if rows[-1][2:] != ("status", "OK"):
            raise Refusal(f"The table {schema}.{table} fails CHECK TABLE: {rows[0][3]}")
    if not query:
        return
    # A prepared statement is a single one, and as a derived table it can only be a query.
    single = f"SELECT * FROM (\n{query.strip().rstrip(';')}\n) answer LIMIT 1"
    try:
        await session.run(f"PREPARE restore_check FROM {sql.text(single)}", "START TRANSACTION READ ONLY")
        rows = await session.run("EXECUTE restore_check")
        await session.run("ROLLBACK")
    except sql.Error as error:
        raise Refusal(f"The check's query fails with error {sql.code(error)}: {sql.message(error)}") from None
    if not rows or not rows[0][0]:
        raise Refusal(f"The check's query returns {'0, false or null' if rows else 'no row'}.")
