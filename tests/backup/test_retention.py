"""Which backups a schedule expires."""

from datetime import timedelta

import msgspec
import pytest

from pilotage.api import times
from pilotage.api.backup import DatabaseBackup, ScheduleSpec
from pilotage.backup.controller import retention

NOW = times.parse("2030-02-01T12:00:00Z")
TARGET = {"cluster": {"kind": "MySQLCluster", "name": "x"}, "store": "s"}


def backup(days, test):
    ended = times.text(NOW - timedelta(days=days))
    status = {"phase": "Succeeded", "store": {"url": "s3://s"}, "startedAt": ended, "finishedAt": ended}
    if test:
        status["restoreTest"] = {"backup": "", "phase": test, "startedAt": ended}
    return msgspec.convert(
        {"metadata": {"name": str(days)}, "spec": TARGET, "status": status}, DatabaseBackup
    )


def expire(ages, policy, archived=False, tests=None):
    spec = TARGET | {"schedule": "0 0 * * *", "retention": policy} | ({"restoreTest": {}} if tests else {})
    backups = [backup(days, (tests or {}).get(days)) for days in ages]
    return retention.expire(msgspec.convert(spec, ScheduleSpec), backups, NOW, archived)


def kept(ages, *arguments, **options):
    gone = {int(write.body["metadata"]["name"]) for write in expire(ages, *arguments, **options)[0]}
    return [days for days in ages if days not in gone]


@pytest.mark.parametrize(
    ("policy", "count"),
    [
        ({}, 7),
        ({"count": 3}, 3),
        ({"maxAge": "10d"}, 9),
        ({"maxAge": "60h"}, 2),
        ({"count": 4, "maxAge": "10d"}, 4),
    ],
)
def test_either_limit_expires_a_backup_and_an_age_alone_has_no_count(policy, count):
    assert kept(range(1, 20), policy) == list(range(1, count + 1))


def test_the_last_good_backup_stays_however_old():
    assert kept([40, 50], {"maxAge": "1d"}) == [40]


def test_an_archive_keeps_the_backup_from_which_its_window_begins():
    assert kept([1, 8, 15, 22], {"maxAge": "10d"}, archived=True) == [1, 8, 15]
    assert kept([1, 8, 15, 22], {"maxAge": "10d"}) == [1, 8]


def test_the_last_proven_backup_stays_and_so_does_one_that_is_being_tested():
    tests = {1: "Failed", 2: "Running", 4: "Passed", 5: "Passed"}
    assert kept([1, 2, 3, 4, 5], {"count": 1}, tests=tests) == [1, 2, 4]


def test_the_schedule_wakes_when_the_next_backup_grows_too_old():
    assert expire([1, 8, 15], {"maxAge": "10d"})[1] == NOW + timedelta(days=2)
