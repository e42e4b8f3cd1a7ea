"""Reading a zone's changes of offset from a TZif file (RFC 8536)."""

import calendar
import re
import struct
from collections.abc import Iterator
from typing import NamedTuple

DAY = 86400
FIRST, LAST_YEAR = -2 * DAY, 2099  # mysqld converts no time before 1970.
MAX_TRANSITIONS = (
    278  # mysqld refuses a zone of over 421 spans of local time, and two transitions make three.
)
_HEADER = struct.Struct(">20x6l")
_NAME = r"(<[^>]+>|[A-Za-z]+)"
_TIME = r"([-+]?[0-9:]+)"
_DATE = rf",(M\d+\.\d\.\d|J?\d+)(?:/{_TIME})?"
_RULE = re.compile(f"{_NAME}{_TIME}{_NAME}{_TIME}?{_DATE}{_DATE}")


class Offset(NamedTuple):
    """A zone's local time during one span."""

    seconds: int  # East of UTC.
    summer: bool
    abbreviation: str


Transition = tuple[int, Offset]  # A Unix time, and the offset from then on.


def transitions(file: bytes) -> tuple[Transition, ...]:
    """Return the offset at FIRST, and each change of it until the end of LAST_YEAR, as far as mysqld has room.

    A file lists its transitions only until a yearly rule takes over, and mysqld knows no rules.
    """
    utc, standard, leaps, count, types, letters = _HEADER.unpack_from(file)
    start = _HEADER.size + count * 5 + types * 6 + letters + leaps * 8 + standard + utc  # Past version 1.
    _, _, _, count, types, letters = _HEADER.unpack_from(file, start)
    *times, indexes, records, names = struct.unpack_from(
        f">{count}q{count}s{types * 6}s{letters}s", file, start + _HEADER.size
    )
    offsets = [
        Offset(seconds, summer, names[name:].partition(b"\0")[0].decode())
        for seconds, summer, name in struct.iter_unpack(">l?B", records)
    ]
    listed = [(time, offsets[index]) for time, index in zip(times, indexes, strict=True)]
    end = max(times[-1:], default=FIRST)
    ruled = sorted(change for change in _by_rule(file.split(b"\n")[-2].decode()) if change[0] > end)
    found = [(FIRST, offsets[0])]
    for time, offset in listed + ruled:
        if time <= FIRST:
            found = [(FIRST, offset)]
        elif offset != found[-1][1]:
            found.append((time, offset))
    return tuple(found[:MAX_TRANSITIONS])


def _by_rule(footer: str) -> Iterator[Transition]:
    """Yield the transitions of a POSIX rule such as `CET-1CEST,M3.5.0,M10.5.0/3`."""
    if "," not in footer:
        return
    if not (rule := _RULE.fullmatch(footer)):
        raise ValueError(f"{footer!r} is not a POSIX time zone")
    name, west, summer_name, summer_west, first_day, first_time, last_day, last_time = rule.groups()
    winter = Offset(-_seconds(west), False, name.strip("<>"))
    summer = Offset(
        -_seconds(summer_west) if summer_west else winter.seconds + 3600, True, summer_name.strip("<>")
    )
    begins = _seconds(first_time or "2") - winter.seconds
    ends = _seconds(last_time or "2") - summer.seconds
    for year in range(1970, LAST_YEAR + 1):
        yield _midnight(year, first_day) + begins, summer
        yield _midnight(year, last_day) + ends, winter


def _seconds(time: str) -> int:
    parts = zip(time.lstrip("+-").split(":"), (3600, 60, 1), strict=False)
    return sum(int(part) * unit for part, unit in parts) * (-1 if time.startswith("-") else 1)


def _midnight(year: int, date: str) -> int:
    """Return the Unix time at which a POSIX rule's date begins in UTC."""
    if date.startswith("M"):  # Month, week (5 is the last) and weekday (0 is Sunday).
        month, week, weekday = map(int, date[1:].split("."))
        first, length = calendar.monthrange(year, month)
        day = 1 + (weekday - first - 1) % 7 + (week - 1) * 7
        return calendar.timegm((year, month, day if day <= length else day - 7, 0, 0, 0))
    day = int(date.removeprefix("J"))
    if date.startswith("J") and not (calendar.isleap(year) and day >= 60):  # From 1, with no February 29.
        day -= 1
    return calendar.timegm((year, 1, 1, 0, 0, 0)) + day * DAY
