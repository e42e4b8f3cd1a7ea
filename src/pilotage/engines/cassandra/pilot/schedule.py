"""Says when a repair is due, and when it is late.

The operator's decisions read no clock, so the pilots report this.
"""

from datetime import UTC, datetime, timedelta

from cronsim import CronSim

WARN_AT = 0.8  # Of gc_grace_seconds. With the usual ten days, a weekly repair has one day to finish.


def now() -> datetime:
    return datetime.now(UTC)


def timestamp(time: datetime) -> str:
    return time.strftime("%Y-%m-%dT%H:%M:%SZ")


def is_due(line: str, last: str, time: datetime) -> bool:
    """Say whether the cron line has come round since the last repair. Missed times are made up for once."""
    if not line or not last:
        return False
    slot = next(CronSim(line, datetime.fromisoformat(last)), None)
    return slot is not None and slot <= time


def warning(graces: dict[str, int], last: str, time: datetime) -> str:
    """Return a warning if the last repair is nearly as old as some table's gc_grace_seconds.

    A table with no grace at all is left out: it has given up on repairing its deletions.
    """
    tables = {table: grace for table, grace in graces.items() if grace}
    if not tables or not last:
        return ""
    table = min(tables, key=lambda name: (tables[name], name))
    since = datetime.fromisoformat(last)
    if time < since + timedelta(seconds=WARN_AT * tables[table]):
        return ""
    return (
        f"The ring has had no full repair since {last}. After {timestamp(since + timedelta(seconds=tables[table]))}, "
        f"deleted rows of {table} can come back (gc_grace_seconds): see repair.schedule."
    )
