"""Elections that must happen, that must not, and whom they must choose."""

import pytest

from pilotage.engines.mysql.gtid import GtidSet
from tests.sim import faults, schedule
from tests.sim.test_schedules import heal, healthy, writes_within


def test_a_primary_that_is_busy_with_a_large_commit_stays():
    world, primary, _ = healthy(1, 3)
    record = world.api.record
    faults.large_commit(world, primary, 60)
    world.run(59)
    assert not primary.mysqld.offline
    heal(world)
    assert world.api.record == record


@pytest.mark.parametrize("busy_for", [0, 10])
def test_a_primary_that_stops_moving_is_replaced_within_the_timeout(busy_for):
    world, primary, _ = healthy(1, 3)
    primary.mysqld.block(busy_for, moving=True)
    world.run(max(0, busy_for - 0.1))
    primary.mysqld.block(1000, moving=False)
    world.run(6)
    assert world.api.record.primary not in ("", primary.name)


@pytest.mark.parametrize("seed", range(12))
def test_a_primary_that_could_not_commit_does_not_win_the_next_election(seed):
    world, primary, replicas = healthy(seed, 3)
    epoch = world.api.record.epoch
    primary.mysqld.client_writes = lambda: None  # A waiting client's commit would have it killed.
    world.cut([(primary.name, replica.name, "binlog") for replica in replicas], 60)
    world.run(12)
    assert world.api.record.epoch == epoch + 1
    assert world.api.record.primary not in ("", primary.name)
    assert writes_within(world, 3)


@pytest.mark.parametrize("size", [3, 5])
def test_the_write_service_moves_once_while_long_relay_logs_are_applied(size):
    for seed in range(10):
        world, primary, replicas = healthy(seed, size)
        for replica in replicas:
            replica.apply_lag = 1e-9
        world.run(1)
        for replica in replicas:
            replica.mysqld.apply_due = True  # Nothing is applied until the time below.
            world.after(20 + world.random() * 15, replica.mysqld._apply)
        world.run(2)
        faults.cut_power(world, primary, 100)
        world.api.routes.clear()
        world.run(15)
        assert {replica.pilot.state for replica in replicas} == {"Applying"}
        world.run(30)
        assert [name for name, _ in world.api.routes] == [world.api.record.primary]


def test_the_next_member_wins_if_the_best_cannot_reach_the_api():
    world, primary, (best, other) = healthy(1, 3)
    faults.cut_power(world, primary, 100)
    while world.api.record.primary:
        world.run(0.01)
    world.run(0.001)
    best.pilot.watched(world.api.version, world.api.record, 0, None)
    faults.cut_api(world, best, 100)
    world.run(8)
    assert world.api.record.primary == other.name


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.parametrize("size", [2, 3])
def test_replicas_clone_in_turn_what_the_primary_got_with_no_binlog(seed, size):
    world, primary, replicas = healthy(seed, size)
    record, disk, dump = world.api.record, primary.disk, GtidSet.of("elsewhere", 1, 9)
    disk.executed, disk.holds, disk.purged = disk.executed | dump, disk.holds | dump, disk.purged | dump
    world.run(4)
    heal(world)
    assert all(dump <= replica.disk.executed for replica in replicas)
    assert world.api.record.primary == record.primary
    assert world.api.record == record or size == 2  # With its only replica cloning, commits stall.


def test_a_founder_whose_pod_is_lost_before_the_first_election_goes_on():
    world = schedule.cluster(1, 3, new=True)
    founder = world.members["a"]
    while not founder.disk:
        world.run(0.01)
    founder.end_pilot(0.5)
    founder.replace_pod()
    heal(world)


def test_only_a_volume_that_went_back_in_time_is_disowned():
    assert not any(schedule.run(seed)["disowned"] for seed in range(200))
    assert any(schedule.run(seed, faults.SNAPSHOTS, 3)["disowned"] for seed in range(200))


@pytest.mark.parametrize("size", [2, 3, 5])
def test_a_volume_from_a_snapshot_loses_no_write(size):
    assert sum(schedule.run(seed, faults.SNAPSHOTS, size)["healed"] for seed in range(150)) > 120


@pytest.mark.parametrize("size", [2, 3])
def test_a_last_primary_from_a_snapshot_waits_if_the_only_other_copy_of_a_write_is_gone(size):
    world, primary, (holder, *others) = healthy(1, size)
    world.faults_active = False
    snapshot = primary.snapshot()
    world.cut([(primary.name, other.name, "binlog") for other in others], 2)
    primary.mysqld.client_writes()
    world.run(1)
    schedule.inject(world, faults.lose_volume, holder, 1)
    primary.restore(snapshot, 1)
    assert schedule.settle(world) == "waiting for a person"
    assert not world.api.record.primary


@pytest.mark.parametrize("seed", range(4))
def test_a_last_primary_from_a_snapshot_does_not_win_without_what_it_acknowledged_as_a_replica(seed):
    world, first, (second, third) = healthy(seed, 3)
    world.faults_active = False
    snapshot = second.snapshot()
    world.cut([(first.name, third.name, "binlog")], 5)
    for _ in range(5):
        first.mysqld.client_writes()
        world.run(0.2)
    world.cut([(second.name, member.name, "binlog") for member in (first, third)], 6)
    first.end_pilot(4)
    while world.api.record.primary != second.name:
        world.run(0.01)
    world.run(0.5)
    second.restore(snapshot, 1)
    while not first.mysqld or world.api.record.primary:
        world.run(0.005)
    first.pilot.watched(world.api.version, world.api.record, 0, None)
    faults.cut_api(world, first, 20)
    heal(world)
