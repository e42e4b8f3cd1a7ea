"""The main scenarios. Each must end well whatever happens to the operator's writes, so none counts on Events."""

from pilotage.kube import kinds
from tests.sim.kubernetes import faults
from tests.sim.search.world import BASE, pool

SPLIT = (pool("m", 1, "master"), pool("d", 3, "data"))
MIXED = (pool("n", 3, "master", "data"),)


def pods(world):
    return {*world.kubelets.runs().values()}


async def create(world):
    world.declare(pool("m", 3, "master"), pool("d", 1, "data"))
    await world.settle()
    assert world.resource["status"]["uuid"] == world.cluster.uuid
    assert not world.record.bootstrap


async def resize_data(world):
    await world.found(*SPLIT)
    world.copying = 8
    for replicas in (2, 4):
        world.change("d", replicas=replicas)
        await world.settle()


async def resize_masters(world):
    await world.found(pool("m", 1, "master"), pool("d", 2, "data"))
    for replicas in (3, 1):
        world.change("m", replicas=replicas)
        await world.settle()
        assert len(world.cluster.voters) == replicas


async def replace_pool(world):
    await world.found(pool("old", 2, "master", "data"))
    world.edit(nodePools=[pool("new", 2, "master", "data")])
    await world.settle()
    assert [*world.api.objects[kinds.STATEFUL_SET]] == [f"{BASE}-new"]


async def roll_settings(world):
    await world.found(*MIXED)
    world.edit(config={"thread_pool.write.size": 2})
    await world.settle()
    assert [node.settings.get("thread_pool.write.size") for node in world.nodes] == ["2"] * 3


async def roll_version(world):
    await world.found(pool("m", 1, "master"), pool("d", 2, "data"))
    world.edit(version="3.5.0")
    await world.settle()
    assert [node.number for node in world.nodes] == ["3.5.0"] * 3


async def restart(world):
    await world.found(*MIXED)
    before, status = pods(world), world.operate(restart={})
    await world.settle()
    assert status()["phase"] == "Succeeded"
    assert not before & pods(world)
    assert [event for event, _ in world.api.history[kinds.POD]].count("DELETED") == 3


async def replace_live(world):
    await world.found(*MIXED)
    await _replace(world, world.cluster.master)


async def replace_dead(world):
    await world.found(*MIXED, indices={"replicated": 1})
    victim = world.cluster.master
    faults.crash_node(world, victim.name)
    await world.waits("NodeNotReady")
    await _replace(world, victim)


async def _replace(world, node):
    status = world.operate(replace={"member": node.name})
    await world.settle()
    assert status()["phase"] == "Succeeded"
    assert node.disk not in world.disks
    assert [event for event, _ in world.api.history[kinds.CLAIM]].count("DELETED") == 1


async def lose_most_masters(world, masters=3, lost=2):
    await world.found(pool("m", masters, "master"), pool("d", 2, "data"))
    for ordinal in range(lost):
        world.lose_volume(f"{BASE}-m-{ordinal}")
    await world.waits("NoQuorum")


async def recover(world):
    await lose_most_masters(world)
    former, status = world.cluster.uuid, world.operate(recover={"acceptDataLoss": True})
    await world.settle()
    assert status()["phase"] == "Succeeded"
    assert former != world.cluster.uuid == world.resource["status"]["uuid"]
    assert [name for tool, name in world.tools_run if tool == "bootstrap"] == [f"{BASE}-m-2"]
    assert not world.record.recovery


async def stop_and_start(world):
    await world.found(*MIXED)
    world.edit(stopped=True)
    await world.waits("Stopped")
    assert not world.nodes
    world.edit(stopped=False)
    await world.settle()


MAIN = (
    *(create, resize_data, resize_masters, replace_pool, roll_settings, roll_version, restart),
    *(replace_live, replace_dead, recover, stop_and_start),
)
