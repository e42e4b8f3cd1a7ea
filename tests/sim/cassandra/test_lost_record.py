"""A record that is made again lets the same datacenters take clients as the one that was lost."""

import pytest

from pilotage.cluster.plan import records
from pilotage.kube import kinds
from tests.sim.cassandra import invariants
from tests.sim.cassandra.gossip import KEYSPACE
from tests.sim.cassandra.world import BASE, RingWorld, played, pod, pool
from tests.sim.kubernetes import faults
from tests.sim.kubernetes.client import AFTER


def add_dc2(world):
    world.edit(
        nodePools=[pool("a", 3), pool("b", 2, datacenter="dc2")],
        datacenters=[{"name": "dc2", "replication": {KEYSPACE: 2}}],
    )


def lose_the_record(world):
    world.api.delete(kinds.CONFIG_MAP, records.name(BASE), by="fault")


def dc2_serves(world):
    return any(server.serves for server in world.servers if "-b-" in server.name)


def building(world):
    return pod(0, "b") in world.host_ids


def filling(world):
    return "dc2" in world.ring.keyspaces[KEYSPACE]


@pytest.mark.parametrize("stage", [building, filling])
@pytest.mark.parametrize("mishap", [None, AFTER])
def test_a_new_datacenter_takes_no_clients_before_it_has_its_data(stage, mishap):
    async def story(world):
        await world.found(pool("a", 3))
        earlier = world.ring.acknowledged
        add_dc2(world)
        await world.until(lambda: stage(world))
        if mishap:
            faults.at_every_write(world, mishap)
        lose_the_record(world)
        await world.until(lambda: dc2_serves(world))
        assert world.ring.keyspaces[KEYSPACE].get("dc2") == 2
        assert not invariants.missed(world, earlier, "dc2")
        await world.settle()

    RingWorld().play(story)


@played
async def test_a_datacenter_that_served_is_not_filled_again(world):
    await world.found(pool("a", 3))
    add_dc2(world)
    await world.until(lambda: dc2_serves(world))
    await world.settle()
    world.jobs_begun.clear()
    lose_the_record(world)
    await world.until(lambda: world.jobs_begun)
    await world.settle()
    assert not [job for job, _ in world.jobs_begun if "rebuild" in job]
