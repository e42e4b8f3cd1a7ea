"""The scenarios, with the operator crashing at its writes, and with a change of mind at any of them."""

import pytest

from tests.sim.kubernetes import faults
from tests.sim.kubernetes.client import AFTER, BEFORE, OPERATOR
from tests.sim.search import scenarios, schedule
from tests.sim.search.accidents import ACCIDENTS
from tests.sim.search.troubles import TROUBLES
from tests.sim.search.world import SearchWorld, pool


def for_scenarios(scenarios_to_run):
    return pytest.mark.parametrize("scenario", scenarios_to_run, ids=lambda scenario: scenario.__name__)


@for_scenarios(TROUBLES + ACCIDENTS)
def test_trouble_is_reported_and_passes(scenario):
    SearchWorld().play(scenario)


@for_scenarios(scenarios.MAIN)
@pytest.mark.parametrize(
    "mishap",
    [
        mishap if mishap == AFTER else pytest.param(mishap, marks=pytest.mark.long)
        for mishap in faults.WRITE_FAULTS
    ],
)
def test_a_mishap_at_all_writes_of_one_run(scenario, mishap):
    world = SearchWorld()
    faults.at_every_write(world, mishap)
    world.play(scenario)


@pytest.mark.long
@for_scenarios(scenarios.MAIN)
@pytest.mark.parametrize("crash", [BEFORE, AFTER])
def test_a_crash_at_each_write_in_a_run_of_its_own(scenario, crash):
    faults.at_each_write_in_turn(SearchWorld, scenario, crash)


def shrink_and_revert(seed, after):
    """Reverts after so many of the operator's Events. Returns whether the shrink was still going on."""
    pools, reverted = [pool("n", 3, "master", "data")], []

    async def scenario(world):
        def revert(kind, event, body, by):
            if by == OPERATOR and len(world.events) == moment and not reverted:
                reverted.append(True)
                world.edit(nodePools=pools)

        await world.found(*pools)
        moment = len(world.events) + after
        world.api.observers.append(revert)
        world.change("n", replicas=2)
        await world.settle()

    SearchWorld(seed).play(scenario)
    return bool(reverted)


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.long) for seed in range(1, 8))])
def test_a_shrink_can_be_reverted_after_each_step(seed):
    steps = 1
    while shrink_and_revert(seed, steps):
        steps += 1
    assert steps > 6  # Drain, vote, release, scale, volume, Pilot.


QUICK_SEEDS = (0, 1, 2, 96)  # In 96, a restart is asked for while an upgraded node has a shard's only copy.


@pytest.mark.parametrize(
    "seed", [n if n in QUICK_SEEDS else pytest.param(n, marks=pytest.mark.long) for n in range(200)]
)
def test_a_random_schedule(seed):
    schedule.run(seed)


def test_a_seed_gives_the_same_trace_again():
    def trace(seed):
        world = SearchWorld(seed)
        faults.slow(world)
        faults.at_random_writes(world)
        return world.play(scenarios.create).story

    assert trace(1) == trace(1) != trace(2)
