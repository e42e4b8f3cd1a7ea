"""When a BackupSchedule begins a backup."""

import msgspec
import pytest

from pilotage.api import times
from pilotage.api.backup import BackupSchedule
from pilotage.backup.controller import schedules


def advance(now, last="2030-01-01T00:00:00Z", **spec):
    """Return the names of the backups created, and the next time, or the message if there is none."""
    spec = {"cluster": {"kind": "MySQLCluster", "name": "x"}, "store": "s", "schedule": "30 2 * * *"} | spec
    body = {"metadata": {"name": "n", "creationTimestamp": last}, "spec": spec}
    writes, next_time = schedules.advance(msgspec.convert(body, BackupSchedule), [], "id", times.parse(now))
    created = [write.body["metadata"]["name"] for write in writes if write.verb == "create"]
    return created, times.text(next_time) if next_time else writes[-1].body["status"]["message"]


def test_a_time_is_due_from_its_first_second():
    assert advance("2030-01-01T02:29:59.9Z") == ([], "2030-01-01T02:30:00Z")
    assert advance("2030-01-01T02:30:00Z") == (["n-20300101-0230"], "2030-01-02T02:30:00Z")


def test_a_time_that_the_clocks_skip_or_repeat_runs_once():
    oslo = {"timeZone": "Europe/Oslo"}
    assert advance("2030-03-31T01:00:00Z", "2030-03-30T01:30:00Z", **oslo)[0] == ["n-20300331-0100"]
    assert advance("2030-10-27T00:30:00Z", "2030-10-26T00:30:00Z", **oslo)[0] == ["n-20301027-0030"]
    assert advance("2030-10-27T01:30:00Z", "2030-10-27T00:30:00Z", **oslo) == ([], "2030-10-28T01:30:00Z")
    often = advance("2030-10-27T01:30:10Z", "2030-10-27T01:29:00Z", schedule="* * * * *", **oslo)
    assert often == (["n-20301027-0130"], "2030-10-27T01:31:00Z")


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        ({"timeZone": "Mars/Base"}, "is not a zone"),
        ({"timeZone": "../../etc/passwd"}, "is not a zone"),
        ({"schedule": "* * * * * *"}, "five fields"),
        ({"schedule": "0 0 31 2 *"}, "is not a cron line"),
        ({"suspend": True}, "suspended"),
    ],
)
def test_nothing_begins_and_the_status_says_why(spec, cause):
    created, message = advance("2031-01-01T00:00:00Z", **spec)
    assert (created, cause in message) == ([], True)


@pytest.mark.parametrize("suspend", [False, True])
def test_the_status_names_the_generation_that_it_describes(suspend):
    spec = {"cluster": {"kind": "MySQLCluster", "name": "x"}, "store": "s", "schedule": "30 2 * * *"}
    body = {"metadata": {"name": "n", "generation": 4}, "spec": spec | {"suspend": suspend}}
    now = times.parse("2030-01-01T00:00:00Z")
    writes, _ = schedules.advance(msgspec.convert(body, BackupSchedule), [], "id", now)
    assert writes[-1].body["status"]["observedGeneration"] == 4
