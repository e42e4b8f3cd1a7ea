"""The scenarios, with the operator crashing at its writes."""

import pytest

from tests.sim.cassandra import scenarios, schedule
from tests.sim.cassandra.world import RingWorld
from tests.sim.kubernetes import faults
from tests.sim.kubernetes.client import AFTER, BEFORE


@pytest.mark.parametrize(
    "scenario",
    [*scenarios.COMMON, *(pytest.param(rare, marks=pytest.mark.long) for rare in scenarios.RARE)],
    ids=lambda scenario: scenario.__name__,
)
@pytest.mark.parametrize(
    "mishap",
    [kind if kind == AFTER else pytest.param(kind, marks=pytest.mark.long) for kind in faults.WRITE_FAULTS],
)
def test_a_mishap_at_every_write(scenario, mishap):
    async def with_mishaps(world):
        world.once_founded = lambda: faults.at_every_write(world, mishap)
        if scenario is scenarios.create:
            world.once_founded()
        await scenario(world)

    assert any(mishap in line for line in RingWorld().play(with_mishaps).story)


@pytest.mark.long
@pytest.mark.parametrize(
    "scenario", [scenarios.revert_a_shrink, scenarios.lose_a_volume], ids=lambda scenario: scenario.__name__
)
@pytest.mark.parametrize("crash", [BEFORE, AFTER])
def test_a_crash_at_each_write_in_a_run_of_its_own(scenario, crash):
    faults.at_each_write_in_turn(RingWorld, scenario, crash)


@pytest.mark.parametrize("seed", [0, *(pytest.param(n, marks=pytest.mark.long) for n in range(1, 100))])
def test_a_random_schedule(seed):
    schedule.run(seed)
