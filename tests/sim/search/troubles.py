"""Scenarios with a spec that cannot be met: the operator must wait, say why, and go on once it is fixed."""

import asyncio

from tests.sim.kubernetes.pooled import NOWHERE
from tests.sim.search.node import BAD_SETTING
from tests.sim.search.scenarios import MIXED, SPLIT, pods
from tests.sim.search.world import pool


async def drain_that_cannot_end(world):
    await world.found(*SPLIT, indices={"everywhere": 2})
    before = pods(world)
    world.change("d", replicas=2)
    assert "everywhere" in await world.waits("DrainBlocked")
    world.change("d", replicas=3)
    await world.settle()
    assert pods(world) == before


async def bad_setting(world):
    await world.found(*MIXED)
    world.edit(config={BAD_SETTING: 1})
    assert BAD_SETTING in await world.waits("StartFailed")
    await asyncio.sleep(60)
    assert len(world.cluster.nodes) == 2
    world.edit(config=None)
    await world.settle()


async def bad_image(world):
    await world.found(*MIXED)
    world.missing_images.add("docker.io/opensearchproject/opensearch:2.19.99")
    world.edit(version="2.19.99")
    await world.waits("ImagePullBackOff")
    assert len(world.cluster.nodes) == 2
    world.edit(version="2.19.1")
    await world.settle()


async def unschedulable_template(world):
    await world.found(*MIXED)
    world.edit(podTemplate=NOWHERE)
    await world.waits("Unschedulable")
    assert len(world.cluster.nodes) == 2
    world.edit(podTemplate=None)
    await world.settle()


async def unschedulable_successor(world):
    await world.found(*MIXED)
    before = pods(world)
    world.edit(nodePools=[pool("new", 3, "master", "data", podTemplate=NOWHERE)])
    await world.waits("Unschedulable")
    world.edit(nodePools=MIXED)
    await world.settle()
    assert pods(world) == before


async def first_masters_never_meet(world):
    world.declare(pool("m", 3, "master", podTemplate=NOWHERE), pool("d", 1, "data"))
    await world.waits("Unschedulable")
    world.edit(nodePools=[pool("other", 1, "master"), pool("d", 1, "data")])
    await world.settle()


async def first_masters_lose_the_role(world):
    world.declare(pool("a", 1, "master", "data", podTemplate=NOWHERE))
    await world.waits("Unschedulable")
    world.edit(nodePools=[pool("a", 1, "data"), pool("m", 1, "master")])
    await world.settle()


async def broken_pool_taken_out(world):
    await world.found(*MIXED)
    world.edit(podTemplate=NOWHERE)
    await world.waits("Unschedulable")
    successor = pool("new", 2, "master", "data")
    world.edit(podTemplate=None, nodePools=[successor])
    await world.until(lambda: "list it again" in world.why["message"], patience=120)
    world.edit(nodePools=[*MIXED, successor])
    await world.settle()


async def replace_in_a_roll(world):
    await world.found(pool("n", 4, "master", "data"), indices={"replicated": 1})
    world.copying = 0.5
    world.edit(config={BAD_SETTING: 1})
    await world.waits("StartFailed")
    status = world.operate(replace={"member": world.cluster.master.name})
    await asyncio.sleep(60)
    world.edit(config=None)
    await world.settle()
    assert status()["phase"] == "Succeeded"


TROUBLES = (
    drain_that_cannot_end,
    bad_setting,
    bad_image,
    unschedulable_template,
    unschedulable_successor,
    first_masters_never_meet,
    first_masters_lose_the_role,
    broken_pool_taken_out,
    replace_in_a_roll,
)
