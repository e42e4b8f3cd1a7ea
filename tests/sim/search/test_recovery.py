"""Forced recoveries, with members and masters that go and come at the worst moment."""

import asyncio

from pilotage.api import operation
from pilotage.kube import kinds
from tests.sim.kubernetes import faults
from tests.sim.search.scenarios import MIXED, lose_most_masters
from tests.sim.search.world import BASE, SearchWorld, pool

FORCE = {"acceptDataLoss": True}


async def ended(world, **recover):
    status = world.operate(recover=recover)
    await world.until(lambda: status().get("phase") in ("Succeeded", "Failed"))
    return status()["phase"], status()["message"]


@SearchWorld.played
async def test_nothing_is_forced_without_consent_or_beside_a_master(world):
    await world.found(*MIXED)
    assert "nothing to recover" in (await ended(world, **FORCE))[1]
    for ordinal in (0, 1):
        faults.crash_node(world, f"{BASE}-n-{ordinal}")
    await world.waits("NodeNotReady")
    await asyncio.sleep(10)
    phase, message = await ended(world)
    assert phase == "Failed" and f"{BASE}-n-2 holds version" in message
    assert not world.tools_run


@SearchWorld.played
async def test_an_empty_master_cannot_lead(world):
    await lose_most_masters(world)
    phase, message = await ended(world, to=f"{BASE}-m-0", **FORCE)
    assert phase == "Failed" and "not a running master with a cluster state" in message
    assert not world.tools_run


@SearchWorld.played
async def test_the_master_with_the_latest_state_leads(world):
    await world.found(pool("m", 5, "master"), pool("d", 2, "data"))
    node = faults.crash_node(world, f"{BASE}-m-3")
    await world.waits("NodeNotReady")
    await asyncio.sleep(10)
    for ordinal in range(3):
        world.lose_volume(f"{BASE}-m-{ordinal}")
    faults.boot_node(world, node)
    await world.waits("NoQuorum")
    assert (await ended(world, **FORCE))[0] == "Succeeded"
    await world.settle()
    assert ("bootstrap", f"{BASE}-m-4") in world.tools_run
    assert ("detach", f"{BASE}-m-3") in world.tools_run


@SearchWorld.played
async def test_a_node_that_is_away_is_detached_when_it_returns_and_none_twice(world):
    await lose_most_masters(world)
    node = faults.crash_node(world, f"{BASE}-d-1")
    await asyncio.sleep(60)
    status = world.operate(recover=FORCE)
    await world.until(lambda: ("detach", f"{BASE}-d-0") in world.tools_run)
    world.operator.stop()
    for name in ("m-2", "d-0"):
        faults.kill_pilot(world, f"{BASE}-{name}")
    await asyncio.sleep(30)
    world.operator.start()
    await world.until(lambda: status()["phase"] == "Succeeded")
    assert [*world.record.recovery.claims] == [f"{BASE}-d-1"]
    faults.boot_node(world, node)
    await world.settle()
    assert [name.removeprefix(BASE) for _, name in world.tools_run] == ["-m-2", "-d-0", "-d-1"]
    assert not world.record.recovery


@SearchWorld.played
async def test_a_recovery_that_is_deleted_before_it_has_forced_anything_forces_nothing_later(world):
    await lose_most_masters(world)
    crashed = []

    def crash_the_lead(kind, event, body, by):
        if kind == kinds.CONFIG_MAP and world.record.recovery and not crashed:
            crashed.append(faults.crash_node(world, f"{BASE}-m-2"))

    world.api.observers.append(crash_the_lead)
    world.operate(recover=FORCE)
    await world.until(lambda: crashed)
    world.api.delete(operation.KIND, next(iter(world.api.objects[operation.KIND])))
    await world.until(lambda: not world.record.recovery)
    faults.boot_node(world, crashed[0])
    await asyncio.sleep(60)
    assert not world.tools_run


@SearchWorld.played
async def test_a_quorum_that_comes_back_before_the_forced_master_reports_goes_on(world):
    await world.found(pool("m", 3, "master"), pool("d", 2, "data"))
    former, nodes = world.cluster, [faults.crash_node(world, f"{BASE}-m-{ordinal}") for ordinal in (0, 1)]
    await world.waits("NodeNotReady")
    status = world.operate(recover=FORCE)
    await world.until(lambda: world.record.recovery and world.now > world.last_write + 0.05)
    world.operator.stop()
    await world.until(lambda: world.tools_run)
    forced = world.cluster
    world.cluster = former
    for node in nodes:
        faults.boot_node(world, node)
    await world.until(lambda: forced.tick() or (former.master and forced.master))
    await asyncio.sleep(60)
    world.operator.start()
    await world.waits("ForeignCluster")
    assert status()["phase"] == "Failed" and world.record.uuid == former.uuid
    assert [tool for tool, _ in world.tools_run] == ["bootstrap"]
