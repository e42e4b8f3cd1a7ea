"""The scheduled events of one server: listing them, and giving them back their status."""

import asyncio
import logging
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from msgspec.structs import replace

from pilotage.engines.mysql.pilot.events import event_states
from pilotage.engines.mysql.pilot.events.event_log import DISABLED, ENABLED, REPLICATED
from pilotage.engines.mysql.pilot.events.event_states import State, Version
from pilotage.engines.mysql.pilot.server import sql

log = logging.getLogger(__name__)

# In another zone, the times that the end of summer repeats would be ambiguous.
UTC = "SET time_zone='+00:00'"
FINAL = "ABS(UNIX_TIMESTAMP(LAST_ALTERED) - UNIX_TIMESTAMP()) > 1"  # It may come from a clock that is ahead.
_LIST = f"""
SELECT EVENT_SCHEMA, EVENT_NAME, UNIX_TIMESTAMP(CREATED), UNIX_TIMESTAMP(LAST_ALTERED), STATUS,
  {FINAL}, UNIX_TIMESTAMP(CONVERT_TZ(EXECUTE_AT, TIME_ZONE, '+00:00')),
  ON_COMPLETION = 'PRESERVE'
FROM information_schema.EVENTS"""


class Event(NamedTuple):
    """A scheduled event, as information_schema lists it."""

    state: State
    due: int | None  # The time of an event that runs once.
    preserved: bool  # It is disabled once it has run, and not dropped. That does not replicate.


async def events(session: sql.Session) -> list[Event]:
    """List the server's scheduled events."""
    await session.run(UTC)
    return [
        Event(
            State(database, name, int(created), int(altered), status, bool(final)),
            None if due is None else int(due),
            bool(preserved),
        )
        for database, name, created, altered, status, final, due, preserved in await session.run(_LIST)
    ]


def wanted(event: Event, known: Mapping[Version, State], record: Sequence[State], served: float) -> str:
    """Return the status that an event is to have on the primary. Until `served`, another server ran the events."""
    state = event.state
    other = known.get(event.state.version)
    status = state.status
    if other and (status == REPLICATED or (other.status == DISABLED and event.due is not None)):
        status = other.status
    # Enabled, it would run at once, and a second time. A pilot would have recorded that it ran.
    overdue = event.preserved and event.due is not None and event.due < served
    if status == ENABLED and overdue and replace(state, status=ENABLED, final=True) not in record:
        return DISABLED
    return status


async def trace(session: sql.Session, unknown: Sequence[State], earlier: Iterable[State]) -> list[State]:
    """Look these events up in the server's binlogs."""
    ((data, lower_case),) = await session.run("SELECT @@datadir, @@lower_case_table_names")
    binlogs = [Path(data, row[0]) for row in await session.run("SHOW BINARY LOGS")]
    return await asyncio.to_thread(
        event_states.from_binlogs, binlogs, unknown, list(earlier), bool(lower_case)
    )


async def set_status(session: sql.Session, state: State, status: str) -> None:
    """Change an event's status on this server alone, unless a user has changed the event meanwhile.

    ALTER EVENT also takes the definer, the character set and LAST_ALTERED from the session, so it is given the event's.
    """
    await session.run(UTC)
    rows = await session.run(
        "SELECT DEFINER, CHARACTER_SET_CLIENT, COLLATION_CONNECTION FROM information_schema.EVENTS "
        f"WHERE EVENT_SCHEMA = {sql.text(state.database)} AND EVENT_NAME = {sql.text(state.name)} "
        f"AND UNIX_TIMESTAMP(LAST_ALTERED) = {state.altered} AND STATUS = {sql.text(state.status)}"
    )
    for definer, charset, collation in rows:
        user, _, host = definer.rpartition("@")
        statement = (
            f"ALTER DEFINER={sql.identifier(user)}@{sql.identifier(host)} EVENT {sql.identifier(state.name)} "
            + ("ENABLE" if status == ENABLED else "DISABLE")
        )
        if not statement.isascii():
            converted = f"CONVERT({sql.text(statement)} USING {sql.identifier(charset)})"
            ((digits, fits),) = await session.run(
                f"SELECT HEX({converted}), HEX(CONVERT({converted} USING utf8mb4)) = HEX({sql.text(statement)})"
            )
            if fits:
                # It is sent as these bytes.
                statement = bytes.fromhex(digits).decode(errors="surrogateescape")
            else:
                charset = "utf8mb4"
        try:
            await session.run(
                f"USE {sql.identifier(state.database)}",
                f"SET sql_log_bin=OFF, timestamp={state.altered}, character_set_client={sql.text(charset)}, "
                f"collation_connection={sql.text(collation)}",
            )
            await session.run(statement)
        finally:
            session.close()  # The next statement gets a session with none of this.
        log.info(
            "The scheduled event %s.%s is %s, as on its last primary",
            state.database,
            state.name,
            status.lower(),
        )


async def settle(session: sql.Session, served: float) -> None:
    """Give replicated events their status, while the binlogs that tell it are still there."""
    listed = await events(session)
    record = await event_states.read(session)
    known = event_states.merged(record)
    if unknown := [
        event.state
        for event in listed
        if event.state.status == REPLICATED and event.state.version not in known
    ]:
        known |= event_states.merged(await trace(session, unknown, record))
    for event in listed:
        if (status := wanted(event, known, record, served)) != event.state.status:
            await set_status(session, event.state, status)
