"""The spec's databases, as the primary makes them."""

from pilotage.engines.mysql.orders import Encoding, Orders
from pilotage.engines.mysql.pilot.server import sql


async def read(session: sql.Session, orders: Orders) -> dict[str, Encoding]:
    """Return the encoding of each ordered database that exists, by its ordered name."""
    if not orders.databases:
        return {}
    rows = await session.run(
        "SELECT SCHEMA_NAME, DEFAULT_CHARACTER_SET_NAME, DEFAULT_COLLATION_NAME, @@lower_case_table_names "
        f"FROM information_schema.SCHEMATA WHERE SCHEMA_NAME IN ({', '.join(map(sql.text, orders.databases))})"
    )
    return {
        name: Encoding(character_set=character_set, collation=collation)
        for stored, character_set, collation, lower_case in rows
        for name in orders.databases
        if stored == (name.lower() if lower_case else name)
    }


async def sync(session: sql.Session, orders: Orders) -> list[str]:
    """Create the databases, and set their defaults. Returns what MySQL refused."""
    existing = await read(session, orders)
    refused = []
    for name in orders.databases:
        encoding = orders.encodings.get(name, Encoding())
        if name in existing and _satisfies(existing[name], encoding):
            continue
        words = [
            "ALTER DATABASE" if name in existing else "CREATE DATABASE IF NOT EXISTS",
            sql.identifier(name),
        ]
        if encoding.character_set:
            words += ["CHARACTER SET", sql.text(encoding.character_set)]
        if encoding.collation:
            words += ["COLLATE", sql.text(encoding.collation)]
        try:
            await session.run(" ".join(words))
        except sql.Error as error:
            refused.append(
                f"MySQL refuses the database {name!r}: {sql.message(error).partition(' near ')[0]}."
            )
    return refused


def _satisfies(actual: Encoding, wanted: Encoding) -> bool:
    return wanted.character_set in ("", actual.character_set) and wanted.collation in ("", actual.collation)
