"""A read at QUORUM finds every acknowledged row, at each moment of a replacement and of a change of replication."""

import pytest

from pilotage.engines.cassandra.operator import keyspaces, replacement
from tests.sim.cassandra import invariants
from tests.sim.cassandra.gossip import KEYSPACE
from tests.sim.cassandra.world import RingWorld, pod, pool
from tests.sim.kubernetes import faults
from tests.sim.kubernetes.client import AFTER
from tests.sim.kubernetes.world import Violation


class Reading(RingWorld):
    """A ring whose clients also read, whenever every node of the ring has a volume."""

    def check(self):
        super().check()
        ring = self.ring
        whole = ring and {owner.host_id for owner in ring.owners} <= {disk.host_id for disk in self.disks}
        if whole and KEYSPACE in ring.keyspaces and invariants.missed(self, ring.acknowledged):
            raise Violation("a read at QUORUM misses a row")


def listed(**factors):
    return [{"name": KEYSPACE, "replication": factors}]


async def replace(world):
    await world.found(pool("a", 4))
    await world.until(lambda: world.ring.acknowledged.bit_count() > 100)
    world.lose_volume(pod(0))
    await world.settle()


async def raise_and_lower(world):
    await world.found(pool("a", 4), factor=1)
    for factor in (3, 4, 1):
        world.edit(keyspaces=listed(dc1=factor))
        await world.settle()
        assert world.ring.keyspaces[KEYSPACE] == {"dc1": factor}


async def change_of_mind(world):
    await world.found(pool("a", 4))
    world.edit(keyspaces=listed(dc1=1))
    await world.until(lambda: world.ring.keyspaces[KEYSPACE] == {"dc1": 2})
    world.edit(keyspaces=listed(dc1=3))
    await world.settle()
    assert world.ring.keyspaces[KEYSPACE] == {"dc1": 3}


async def lower_and_shrink_in_one_edit(world):
    await world.found(pool("a", 3))
    world.edit(keyspaces=listed(dc1=2), nodePools=[pool("a", 2)])
    await world.settle()


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(1, 5))])
@pytest.mark.parametrize("scenario", [replace, raise_and_lower, change_of_mind, lower_and_shrink_in_one_edit])
def test_no_read_is_wrong(scenario, seed):
    world = Reading(seed)
    if seed % 2:
        faults.at_every_write(world, AFTER)
    world.play(scenario)


def test_a_replacement_without_the_repair_before_it_is_caught(monkeypatch):
    monkeypatch.setattr(replacement, "_next_survivor", lambda *_: "")
    with pytest.raises(AssertionError, match="misses a row"):
        Reading().play(replace)


def test_a_factor_that_rises_by_two_is_caught(monkeypatch):
    step = keyspaces._step
    monkeypatch.setattr(keyspaces, "_step", lambda ring, name, datacenter, _: step(ring, name, datacenter, 3))
    with pytest.raises(AssertionError, match="misses a row"):
        Reading().play(raise_and_lower)


def test_a_listed_keyspace_is_created_and_stays_when_it_is_taken_out():
    async def scenario(world):
        world.declare(pool("a", 2), keyspaces=listed(dc1=2, elsewhere=1))
        await world.settle()
        assert "elsewhere has no effect" in world.why["message"]
        world.edit(keyspaces=None)
        await world.settle()
        assert world.ring.keyspaces[KEYSPACE] == {"dc1": 2}

    Reading().play(scenario)


def test_a_datacenter_comes_and_goes_by_the_listed_factors():
    async def scenario(world):
        await world.found(pool("a", 2), factor=2)
        world.edit(nodePools=[pool("a", 2), pool("b", 1, datacenter="dc2")], keyspaces=listed(dc1=2, dc2=1))
        await world.settle()
        assert world.ring.keyspaces[KEYSPACE] == {"dc1": 2, "dc2": 1}
        world.edit(nodePools=[pool("a", 2)], keyspaces=listed(dc1=2, dc2=0))
        await world.settle()
        assert world.ring.keyspaces[KEYSPACE] == {"dc1": 2}

    RingWorld().play(scenario)


def test_a_keyspace_that_moves_keeps_its_replicas_until_the_new_datacenter_has_its_own():
    async def scenario(world):
        await world.found(pool("a", 2), factor=2)
        world.edit(keyspaces=listed(dc1=0, dc2=2))
        assert "2 replicas in dc2" in await world.waits("ReplicationPending")
        world.edit(nodePools=[pool("a", 2), pool("b", 2, datacenter="dc2")])
        await world.until(lambda: world.ring.keyspaces[KEYSPACE].get("dc1") != 2)
        assert "DatacenterAdded" in world.events
        await world.settle()
        assert world.ring.keyspaces[KEYSPACE] == {"dc2": 2}

    RingWorld().play(scenario)
