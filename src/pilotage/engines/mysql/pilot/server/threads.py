"""Finding and killing mysqld's threads, by a condition on `performance_schema.threads`."""

from collections.abc import Iterable

from pilotage.engines.mysql.pilot.server import sql

CLIENTS = (
    f"NAME = 'thread/sql/one_connection' AND PROCESSLIST_USER <> '{sql.PILOT}' "
    "AND PROCESSLIST_USER NOT LIKE 'pilotage\\_replica\\_%'"
)


async def find(session: sql.Session, which: str) -> set[int]:
    """Return the connection IDs of the threads that match."""
    query = (
        f"SELECT PROCESSLIST_ID FROM performance_schema.threads WHERE PROCESSLIST_ID IS NOT NULL AND {which}"
    )
    return {thread for (thread,) in await session.run(query)}


async def kill(session: sql.Session, which: str) -> int:
    """Kill the threads that match, and return how many there were."""
    found = await find(session, which)
    await kill_all(session, found)
    return len(found)


async def kill_all(session: sql.Session, threads: Iterable[int], what: str = "CONNECTION") -> None:
    """Kill the connection, or the QUERY, of each of these threads."""
    for thread in threads:
        await session.attempt(f"KILL {what} {thread}")  # It may have ended by now.
