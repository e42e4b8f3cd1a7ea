"""When a repair is due, and when it is late. The operator has no clock, so the pilots say."""

from datetime import UTC, datetime, timedelta

from cronsim import CronSim

WARN_AT = 0.8  # Of gc_grace_seconds. With the usual ten days, a weekly repair has one day to finish.


def now() -> datetime:
    return datetime.now(UTC)


def stamp(time: datetime) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ")


def due(line: str, last: str, time: datetime) -> bool:
    """A turn that was missed is made up for, once."""
    return (
        bool(line and last) and next(CronSim(line, datetime.fromisoformat(last)), time + timedelta(1)) <= time
    )


def warning(graces: dict[str, int], last: str, time: datetime) -> str:
    """A table with no grace at all has given up on repairing its deletions."""
    tables = {table: grace for table, grace in graces.items() if grace}
    if not tables or not last:
        return ""
    table, since = min(tables, key=lambda each: (tables[each], each)), datetime.fromisoformat(last)
    if time < since + timedelta(seconds=WARN_AT * tables[table]):
        return ""
    return (
        f"The ring has had no full repair since {last}. After {stamp(since + timedelta(seconds=tables[table]))}, "
        f"deleted rows of {table} can come back (gc_grace_seconds): see repair.schedule."
    )
