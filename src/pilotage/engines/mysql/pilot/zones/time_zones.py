"""Filling MySQL's time zone tables from the `tzdata` package.

The primary loads them in one transaction that replicates, so members are equal whichever pilots they run.
A cluster's founder loads them before it has a binlog or a replica. So does each member of a cluster that
follows a source, since that may commit no transaction of its own.

Pilotage's zones have a range of IDs to themselves. Zones that a user loaded are kept, and keep their names.
"""

import asyncio
import hashlib
import logging
from collections.abc import Iterator
from functools import cache
from importlib import resources
from typing import NamedTuple

import tzdata

from pilotage.engines.mysql.orders import Settings
from pilotage.engines.mysql.pilot.server import sql
from pilotage.engines.mysql.pilot.zones import tzif
from pilotage.engines.mysql.settings import variable

log = logging.getLogger(__name__)

FORMAT = 1
FIRST_ID, STAMP_ID = 1_000_000, 1_009_999  # With a row for the last, AUTO_INCREMENT stays clear of the range.
BATCH = 2000  # Rows in a statement.
_TABLES = ("time_zone_name", "time_zone", "time_zone_transition_type", "time_zone_transition")


class Stamp(NamedTuple):
    """What was loaded. It is kept as the one transition type of a zone with no name."""

    format: int
    release: str  # Of the IANA database, such as 2026a.
    shared: bool  # Every member has these rows.


def outdated(stamp: Stamp | None) -> bool:
    """Whether the primary is to load its zones over those with this stamp. It never goes back to older ones."""
    if not stamp:
        return True
    if stamp.format > FORMAT:
        return False
    theirs, ours = ((release[:4], len(release), release) for release in (stamp.release, tzdata.IANA_VERSION))
    return theirs < ours or (theirs == ours and not stamp.shared)


async def update(session: sql.Session) -> None:
    """Load the zones through the binlog, unless the tables are up to date. For a writable primary."""
    rows = await session.run(
        "SELECT Transition_type_id, Abbreviation, Is_DST FROM mysql.time_zone_transition_type "
        f"WHERE Time_zone_id = {STAMP_ID}"
    )
    if outdated(Stamp(*rows[0]) if rows else None):
        # As rows, it would stop a replica whose tables differ, such as one that was seeded from a dump.
        await session.run("SET SESSION transaction_isolation='REPEATABLE-READ', binlog_format=STATEMENT")
        await _load(session, shared=True)


async def prepare(session: sql.Session, settings: Settings, founder: bool, follows: bool) -> None:
    """Give a server that has just booted, and is still offline, the zones that cannot wait for a primary."""
    default = next(
        (values[-1] for name, values in settings.items() if _is_named_default_zone(name, values)), None
    )
    ((lacking,),) = await session.run(
        f"SELECT CONVERT_TZ(NOW(), '+00:00', {sql.text(default or 'UTC')}) IS NULL"
    )
    if lacking and (founder or follows or default):
        await session.run("SET sql_log_bin=OFF", "SET GLOBAL super_read_only=OFF")
        try:
            await _load(session, shared=founder and not follows)
        except sql.Error as error:  # The server can serve without them.
            log.warning("The time zones cannot be loaded: %s", sql.message(error))
        await session.run("SET GLOBAL super_read_only=ON", "SET sql_log_bin=ON")
    if default:
        await session.run(f"SET GLOBAL time_zone={sql.text(default)}")


def bootable(settings: Settings) -> Settings:
    """Return the settings without a named default zone, which stops a mysqld whose tables lack it.

    `prepare` sets it.
    """
    return {name: values for name, values in settings.items() if not _is_named_default_zone(name, values)}


def _is_named_default_zone(option: str, values: tuple[str, ...]) -> bool:
    return variable(option) == "default_time_zone" and values[-1].lower() in map(str.lower, names())


@cache
def names() -> list[str]:
    """Return the name of every zone in `tzdata`."""
    return sorted(resources.files(tzdata).joinpath("zones").read_text().split())


async def _load(session: sql.Session, shared: bool) -> None:
    remaining = statements(shared)
    await session.run("SET sql_safe_updates=OFF", "BEGIN")
    while statement := await asyncio.to_thread(next, remaining, ""):
        await session.run(statement)
    await session.run("COMMIT")
    log.info("Loaded the time zones of release %s", tzdata.IANA_VERSION)


def statements(shared: bool) -> Iterator[str]:
    """Yield the SQL that replaces Pilotage's zones. Names whose zones agree since 1970 share one."""
    for table in _TABLES:
        yield f"DELETE FROM mysql.{table} WHERE Time_zone_id BETWEEN {FIRST_ID} AND {STAMP_ID}"
    ids: dict[bytes, int] = {}
    named = []
    changes = []
    types = [f"({STAMP_ID},{FORMAT},0,{int(shared)},{sql.text(tzdata.IANA_VERSION)})"]
    for name in names():
        zone = tzif.transitions(resources.files(tzdata).joinpath("zoneinfo", name).read_bytes())
        digest = hashlib.sha256(repr(zone).encode()).digest()
        if digest not in ids:
            ids[digest] = zone_id = FIRST_ID + len(ids)
            offsets = list(dict.fromkeys(offset for _, offset in zone))
            types += [
                f"({zone_id},{number},{offset.seconds},{int(offset.summer)},{sql.text(offset.abbreviation)})"
                for number, offset in enumerate(offsets)
            ]
            changes += [f"({zone_id},{time},{offsets.index(offset)})" for time, offset in zone]
        named.append(f"({sql.text(name)},{ids[digest]})")
        if len(changes) >= BATCH:
            yield _insert("time_zone_transition", changes)
            changes = []
    if changes:
        yield _insert("time_zone_transition", changes)
    yield _insert("time_zone_transition_type", types)
    yield _insert("time_zone", [f"({zone_id},'N')" for zone_id in (*ids.values(), STAMP_ID)])
    yield _insert("time_zone_name", named) + " ON DUPLICATE KEY UPDATE Name = Name"


def _insert(table: str, rows: list[str]) -> str:
    return f"INSERT INTO mysql.{table} VALUES {','.join(rows)}"
