"""The disruption budget of a search cluster whose health stays yellow."""

import asyncio

import pytest

from pilotage.kube import kinds
from tests.sim.kubernetes import faults
from tests.sim.search.routing import Shard
from tests.sim.search.world import BASE, SearchWorld, pool


def allowed(world):
    return world.api.get(kinds.BUDGET, BASE)["spec"]["maxUnavailable"]


async def turn_yellow(world, nodes):
    await world.found(pool("n", nodes, "master", "data"), indices={})
    world.cluster.routing.shards.append(Shard("greedy", 0, 5))
    await world.waits("HealthYellow")
    await asyncio.sleep(30)


@pytest.mark.parametrize("nodes", [1, 3])
def test_more_replicas_than_nodes_block_no_eviction(nodes):
    async def scenario(world):
        await turn_yellow(world, nodes)
        assert allowed(world) == 1

    SearchWorld().play(scenario)


@SearchWorld.played
async def test_after_an_eviction_it_is_closed_until_the_copies_are_back(world):
    await turn_yellow(world, 3)
    [shard] = world.cluster.routing.shards
    world.recovering = world.copying = 60.0
    faults.delete_pod(world, f"{BASE}-n-0")
    await world.until(lambda: not allowed(world) and len(shard.started) == 2, 20)
    await world.until(lambda: allowed(world))
    assert len(shard.started) == 3
