"""The last release's pilots beside today's. Random faults in such clusters are in test_schedules.py."""

import pytest

from pilotage.engines.mysql.protocol import leading
from tests.sim import faults, schedule


def settled(world):
    world.run(5)
    assert schedule.settle(world) == "healed"


def roll(seed, size):
    """Upgrade one member at a time, with a crash of the primary and a switchover after each."""
    world = schedule.cluster(seed, size, released=1)
    world.faults_active = False
    settled(world)
    for member in world.rng.sample(list(world.members.values()), size):
        faults.upgrade(world, member, 0)
        settled(world)
        assert not member.released
        for fault in (faults.crash_mysqld, faults.switch_over):
            fault(world, world.members[world.api.record.primary], 0)
            settled(world)
    return world


@pytest.mark.parametrize("size", [2, 3, 5])
def test_an_upgrade_takes_no_clone_and_ends_the_tagged_heartbeats(size):
    for seed in range(8):
        world = roll(seed, size)
        assert not world.counts["clones"]
        tagged = world.counts["tagged heartbeats"]
        assert tagged
        faults.cut_power(world, world.members[world.api.record.primary], 20)
        settled(world)
        assert world.counts["tagged heartbeats"] == tagged


def test_released_pilots_would_not_follow_untagged_heartbeats(monkeypatch):
    monkeypatch.setattr(leading, "_needs_tag", lambda facts, server: False)
    with pytest.raises(AssertionError):
        for seed in range(8):
            assert not roll(seed, 3).counts["clones"]


def test_a_new_cluster_writes_no_tag_whatever_happens():
    for seed in range(0, 500, 5):
        assert not schedule.run(seed)["tagged heartbeats"]
