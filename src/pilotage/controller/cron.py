"""Cron lines in a time zone, for backup schedules and maintenance windows.

A time of day that daylight saving time skips comes at the moment of the change. One that it repeats comes once,
the first time.
"""

from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

from cronsim import CronSim


def next_time(line: str, zone: str, after: datetime) -> datetime:
    """Return the first time later than `after` that the line names, in UTC."""
    named = CronSim(line, after.replace(microsecond=0).astimezone(ZoneInfo(zone)))
    # From within a repeated hour, cronsim can name a time in that hour's first run, which has passed.
    return next(moment for local in named if (moment := local.astimezone(UTC)) > after)


def last_time(line: str, zone: str, now: datetime) -> datetime:
    """Return the last time up to `now` that the line names, in UTC."""
    start = now.replace(microsecond=0) + timedelta(seconds=1)
    return next(CronSim(line, start.astimezone(ZoneInfo(zone)), reverse=True)).astimezone(UTC)
