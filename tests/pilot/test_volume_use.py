import os

from pilotage.api.pilot import VolumeOrders
from pilotage.pilot.volume_use import VolumeMeter, awaits_admission, is_empty


def usage(used, size=10_000, reserved=0):
    return os.statvfs_result((1, 1, size, size - used, size - used - reserved, 0, 0, 0, 0, 255))


def test_the_report_changes_only_when_the_use_or_the_size_has_moved_by_a_percent():
    meter, reports = VolumeMeter(), []
    for second, look in enumerate([*map(usage, (5000, 5099, 4901, 5100, 5050)), usage(5050, 15_000)]):
        meter.update(look, second)
        reports.append((meter.use.used, meter.use.size))
    assert reports == [*[(5000, 10_000)] * 3, *[(5100, 10_000)] * 2, (5050, 15_000)]


def test_blocks_that_are_reserved_for_root_count_as_used():
    meter = VolumeMeter()
    meter.update(usage(5000, reserved=500), 0)
    assert meter.use.used == 5500


def rate(used_each_minute):
    meter = VolumeMeter()
    for minute, used in enumerate(used_each_minute):
        meter.update(usage(used), minute * 60)
    return meter.use.hourly


def test_the_rate_is_that_of_steady_writes_and_not_of_a_burst_or_a_short_time():
    assert rate(range(0, 3000, 10)) == 600
    assert rate([1000] * 59 + [8000]) == 0
    assert rate(range(0, 5000, 1000)) == 0
    assert rate(range(3000, 0, -10)) == 0


def test_a_volume_is_empty_until_it_has_more_than_lost_and_found(tmp_path):
    (tmp_path / "lost+found").mkdir()
    assert is_empty(str(tmp_path))
    (tmp_path / "data").mkdir()
    assert not is_empty(str(tmp_path))
    assert not is_empty(str(tmp_path / "absent"))


def test_only_a_grown_pool_needs_an_admission_and_an_earlier_pods_does_not_count():
    assert not awaits_admission(None, "new")
    assert not awaits_admission(VolumeOrders(measure=True), "new")
    assert awaits_admission(VolumeOrders(grown=True, admitted="old"), "new")
    assert not awaits_admission(VolumeOrders(grown=True, admitted="new"), "new")
