"""Random schedules, and single faults with a known outcome."""

import pytest

from tests.sim import faults, invariants, schedule


@pytest.mark.parametrize("first", range(0, 1000, 250))
def test_nothing_is_lost_and_the_cluster_heals(first):
    healed = 0
    for seed in range(first, first + 250):
        try:
            healed += schedule.run(seed)["healed"]
        except invariants.Violation as violation:
            pytest.fail(f"{violation}; for a trace: python -m tests.sim --schedules 1 --first {seed}")
    assert healed > 200, "too many schedules end in a way that is excused"


def test_a_seed_names_one_schedule():
    first, second = [], []
    schedule.run(7, trace=first)
    schedule.run(7, trace=second)
    assert first == second


def healthy(seed, size):
    """Return a settled world, its primary, and its replicas."""
    world = schedule.cluster(seed, size)
    assert schedule.settle(world) == "healed"
    primary = world.members[world.api.record.primary]
    return world, primary, [member for member in world.members.values() if member is not primary]


def writes_within(world, seconds):
    before = world.counts["acknowledged writes"]
    world.run(seconds)
    return world.counts["acknowledged writes"] - before


def heal(world):
    world.faults_active = False
    assert schedule.settle(world) == "healed"


@pytest.mark.parametrize("size", [3, 4, 5])
@pytest.mark.parametrize("from_primary_only", [False, True])
def test_one_cut_off_replica_causes_no_election(size, from_primary_only):
    for seed in range(5):
        world, primary, (replica, *_) = healthy(seed, size)
        record = world.api.record
        others = [primary.name] if from_primary_only else world.members
        ends = [pair for other in others for pair in [(other, replica.name), (replica.name, other)]]
        world.cut([(*pair, traffic) for pair in ends for traffic in faults.TRAFFIC], 20)
        world.run(10)
        assert replica.pilot.state == "NoQuorum"
        assert writes_within(world, 10)
        heal(world)
        assert world.api.record == record


def test_a_healthy_cluster_serves_through_an_api_outage():
    world, primary, _ = healthy(1, 3)
    faults.stop_api(world, primary, 30)
    world.run(25)
    assert writes_within(world, 4)


@pytest.mark.parametrize(
    "fault", [faults.crash_pilot, faults.freeze_mysqld, faults.isolate, faults.cut_power]
)
def test_the_others_go_on_without_the_primary(fault):
    world, primary, _ = healthy(1, 3)
    fault(world, primary, 30)
    world.run(6)
    assert world.api.record.primary not in ("", primary.name)
    assert writes_within(world, 3)


def test_an_old_primary_rewinds_rather_than_clones():
    world, primary, replicas = healthy(1, 3)
    world.cut([(primary.name, replica.name, "binlog") for replica in replicas], 1)
    primary.mysqld.client_writes()
    primary.kill_mysqld()
    heal(world)
    assert (world.counts["rewinds"], world.counts["clones"]) == (1, 0)


def test_it_waits_when_too_many_copies_are_gone():
    world, primary, (replica, _) = healthy(1, 3)
    for member in primary, replica:
        schedule.inject(world, faults.lose_volume, member, 1)
    assert schedule.settle(world) == "waiting for a person"
    assert not world.api.record.primary


def test_a_bad_relay_log_takes_no_clone():
    world, _, (replica, _) = healthy(1, 3)
    replica.disk.damage = faults.BAD_RELAY_LOG
    world.run(3)
    heal(world)
    assert not replica.disk.damage
    assert not world.counts["clones"]


def test_the_only_replica_gets_its_clone_while_clients_write():
    def flood():
        if primary.mysqld:
            primary.mysqld.client_writes()
        world.after(0.05, flood)

    world, primary, (replica,) = healthy(1, 2)
    replica.disk.damage, replica.roomy = faults.BAD_DATA, True
    flood()
    world.run(40)
    assert world.counts["clones"] == 1


def test_a_primary_that_is_scaled_away_hands_over():
    world, primary, replicas = healthy(1, 3)
    world.api.order(voters=tuple(replica.name for replica in replicas))
    heal(world)
    assert primary.name not in world.members
