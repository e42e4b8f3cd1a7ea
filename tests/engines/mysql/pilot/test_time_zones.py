"""The zones that are loaded, against Python's reading of the same files."""

import io
from datetime import UTC, datetime
from importlib import resources
from zoneinfo import ZoneInfo

import pytest
import tzdata

from pilotage.engines.mysql.pilot.zones import time_zones, tzif
from pilotage.engines.mysql.pilot.zones.time_zones import Stamp


def file_of(name):
    return resources.files(tzdata).joinpath("zoneinfo", name).read_bytes()


def assert_agrees(file, since=0):
    zone = ZoneInfo.from_file(io.BytesIO(file))
    changes = tzif.transitions(file)
    end = datetime(2087 if len(changes) == tzif.MAX_TRANSITIONS else 2100, 1, 1, tzinfo=UTC).timestamp()
    for (start, offset), following in zip(changes, [time for time, _ in changes[1:]] + [end], strict=True):
        for time in (start, *range(start, int(following), 150 * tzif.DAY), following - 1):
            if max(start, since) <= time < end:
                assert datetime.fromtimestamp(time, zone).utcoffset().total_seconds() == offset.seconds, time


def test_every_zone_agrees_with_python_on_both_sides_of_every_transition():
    for file in {file_of(name) for name in time_zones.names()}:
        assert_agrees(file)


@pytest.mark.parametrize("rule", ["AAA-1BBB,J60/0,J300/25", "<+01>-1<+0130>-1:30,M2.5.0/-1,M10.1.6/2:30:15"])
def test_rules_of_forms_that_no_zone_has_today(rule):
    listed = file_of("Europe/Berlin").rsplit(b"\n", 2)[0]
    assert_agrees(listed + f"\n{rule}\n".encode(), since=datetime(1998, 1, 1, tzinfo=UTC).timestamp())


@pytest.mark.parametrize(
    ("stamp", "outdated"),
    [
        (None, True),
        (Stamp(1, "2030a", True), True),
        (Stamp(1, "2030b", True), False),
        (Stamp(1, "2030b", False), True),
        (Stamp(1, "2030c", False), False),
        (Stamp(1, "2030aa", True), False),
        (Stamp(1, "2031a", True), False),
        (Stamp(2, "2029a", True), False),
    ],
)
def test_a_primary_never_goes_back_to_older_zones(monkeypatch, stamp, outdated):
    monkeypatch.setattr(tzdata, "IANA_VERSION", "2030b")
    assert time_zones.outdated(stamp) == outdated


def test_only_a_default_zone_that_can_be_loaded_is_kept_from_mysqld():
    assert time_zones.bootable({"loose_default_time_zone": ("europe/berlin",), "a": ("UTC",)}) == {
        "a": ("UTC",)
    }
    for zone in ("+01:00", "SYSTEM", "Mars/Base"):
        assert time_zones.bootable({"default_time_zone": (zone,)}) == {"default_time_zone": (zone,)}
