"""When a maintenance window is open, also across changes of daylight saving time, and which are refused."""

import pytest

from pilotage.api import times
from pilotage.api.maintenance import Maintenance
from pilotage.cluster import validation
from pilotage.cluster.observe import window


def state(schedule, duration, zone, now):
    found = window.scheduled(
        Maintenance(schedule=schedule, duration=duration, time_zone=zone), times.parse(now)
    )
    return found.open, times.text(found.until)


@pytest.mark.parametrize(
    ("now", "is_open", "until"),
    [
        ("2030-01-05T22:59:59.9Z", False, "2030-01-05T23:00:00Z"),
        ("2030-01-05T23:00:00Z", True, "2030-01-06T03:00:00Z"),
        ("2030-01-06T02:59:59.9Z", True, "2030-01-06T03:00:00Z"),
        ("2030-01-06T03:00:00Z", False, "2030-01-12T23:00:00Z"),
    ],
)
def test_a_window_includes_its_start_and_not_its_end(now, is_open, until):
    assert state("0 23 * * SAT", "4h", "UTC", now) == (is_open, until)


def test_windows_that_overlap_leave_no_gap():
    assert state("0 * * * *", "90m", "UTC", "2030-01-01T01:30:00Z") == (True, "2030-01-01T02:30:00Z")


@pytest.mark.parametrize(
    ("now", "is_open", "until"),
    [
        ("2030-03-30T00:00:00Z", False, "2030-03-30T01:30:00Z"),  # Winter.
        ("2030-03-31T00:59:00Z", False, "2030-03-31T01:00:00Z"),  # 02:30 is skipped, so it opens at 03:00.
        ("2030-03-31T01:10:00Z", True, "2030-03-31T01:20:00Z"),
        ("2030-03-31T01:20:00Z", False, "2030-04-01T00:30:00Z"),  # Summer.
        ("2030-10-27T00:35:00Z", True, "2030-10-27T00:50:00Z"),  # The first 02:35.
        ("2030-10-27T01:25:00Z", False, "2030-10-28T01:30:00Z"),
        ("2030-10-27T01:35:00Z", False, "2030-10-28T01:30:00Z"),  # The second.
    ],
)
def test_a_daily_window_opens_once_on_a_day_that_the_clocks_change(now, is_open, until):
    assert state("30 2 * * *", "20m", "Europe/Oslo", now) == (is_open, until)


@pytest.mark.parametrize(
    ("now", "until"),
    [("2030-03-31T02:00:00Z", "2030-03-31T04:00:00Z"), ("2030-10-27T02:00:00Z", "2030-10-27T03:00:00Z")],
)
def test_a_change_of_the_clocks_does_not_change_a_windows_length(now, until):
    assert state("0 1 * * *", "4h", "Europe/Oslo", now) == (True, until)


@pytest.mark.parametrize(
    ("field", "value", "said"),
    [
        ("schedule", "nightly", "schedule: 'nightly' is not a cron line"),
        ("schedule", "0 25 * * *", "schedule: '0 25 * * *' is not a cron line"),
        ("schedule", "0 0 30 2 *", "schedule: '0 0 30 2 *' is not a cron line"),
        ("duration", "59s", "duration: it must be from 1m to 168h"),
        ("duration", "169h", "duration: it must be from 1m to 168h"),
        ("time_zone", "Europe/Olso", "timeZone: 'Europe/Olso' is not a zone"),
        ("time_zone", "", "timeZone: '' is not a zone"),
    ],
)
def test_a_bad_window_is_refused_by_name(field, value, said):
    wanted = Maintenance(**{"schedule": "0 2 * * *", "duration": "1h", field: value})
    [problem] = validation.maintenance(wanted)
    assert str(problem).startswith(f"spec.maintenance.{said}")
    assert window.scheduled(wanted, times.parse("2030-01-01T00:00:00Z")) is None
