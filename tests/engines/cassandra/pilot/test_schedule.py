"""When a repair is due, and when its lateness is warned of."""

from datetime import datetime

import pytest

from pilotage.engines.cassandra.pilot import schedule

SUNDAYS = "0 3 * * 0"
FRIDAY = "2026-01-02T12:00:00Z"


def at(text):
    return datetime.fromisoformat(f"2026-{text}Z")


@pytest.mark.parametrize(
    ("line", "last", "now", "due"),
    [
        (SUNDAYS, FRIDAY, "01-04T02:59:59", False),
        (SUNDAYS, FRIDAY, "01-04T03:00:00", True),
        (SUNDAYS, FRIDAY, "03-03T00:00:00", True),
        (SUNDAYS, "2026-01-04T03:00:00Z", "01-10T23:00:00", False),
        ("", FRIDAY, "03-03T00:00:00", False),
    ],
)
def test_a_repair_is_due_from_the_first_slot_after_the_last_one(line, last, now, due):
    assert schedule.is_due(line, last, at(now)) is due


def test_the_warning_comes_before_the_shortest_grace_runs_out_and_then_stays_the_same():
    graces = {"a.long": 20 * 86400, "a.short": 10 * 86400, "a.none": 0}
    assert schedule.warning(graces, FRIDAY, at("01-10T11:59:00")) == ""
    first = schedule.warning(graces, FRIDAY, at("01-10T12:00:00"))
    assert "After 2026-01-12T12:00:00Z, deleted rows of a.short" in first
    assert schedule.warning(graces, FRIDAY, at("02-01T00:00:00")) == first
