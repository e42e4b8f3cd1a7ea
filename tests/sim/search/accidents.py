"""Scenarios with a fault at the worst moment."""

import asyncio

from pilotage.cluster.plan import records
from pilotage.kube import kinds
from tests.sim.kubernetes import faults
from tests.sim.kubernetes.client import OPERATOR
from tests.sim.kubernetes.controllers import deleting
from tests.sim.search.scenarios import MIXED, SPLIT
from tests.sim.search.world import BASE, pool


async def record_deleted(world):
    await world.found(*SPLIT)
    world.copying = 10
    world.change("d", replicas=2)
    await world.until(lambda: world.cluster.persistent != world.users_settings)
    world.api.delete(kinds.CONFIG_MAP, records.name(BASE))
    await world.settle()
    assert world.record.uuid == world.cluster.uuid


async def lost_quorum(world):
    """Two of three masters come back empty, and the record is gone too. They could form a cluster."""
    await world.found(pool("m", 3, "master"), pool("d", 2, "data"))
    volumes = [volume for volume in world.volumes.values() if volume.member in (f"{BASE}-m-0", f"{BASE}-m-1")]
    disks = [volume.data for volume in volumes]
    for contents in ([None, None], disks):
        for volume, disk in zip(volumes, contents, strict=True):
            faults.kill_pilot(world, volume.member)
            volume.data = disk
        if not any(contents):
            await world.waits("NoQuorum")
            world.api.delete(kinds.CONFIG_MAP, records.name(BASE))
            status = world.operate(replace={"member": f"{BASE}-m-2"})
            await asyncio.sleep(90)
            assert status()["phase"] == "Failed"
            assert not world.cluster.master
    await world.settle()


async def slow_recovery(world):
    """A node that is back has joined long before its copies have started."""
    await world.found(*MIXED)
    world.recovering = 12
    world.edit(config={"thread_pool.write.size": 2})
    await world.settle()


async def roll_beside_a_dead_node(world):
    await world.found(*MIXED, indices={"replicated": 1})
    node = faults.crash_node(world, f"{BASE}-n-0")
    await world.waits("NodeNotReady")
    await asyncio.sleep(10)
    status = world.operate(restart={})
    await world.waits("NodeNotReady")
    assert len(world.cluster.nodes) == 2
    faults.boot_node(world, node)
    await world.settle()
    assert status()["phase"] == "Succeeded"


async def roll_beside_a_dead_master(world):
    """The dead one is not due, so only the gate holds the others."""
    await world.found(pool("m", 1, "master"), pool("n", 2, "master", "data"))
    node = faults.crash_node(world, f"{BASE}-m-0")
    await world.waits("NodeNotReady")
    world.change("n", config={"thread_pool.write.size": 2})
    await world.waits("NodeNotReady")
    faults.boot_node(world, node)
    await world.settle()


async def shrink_past_a_dead_node(world):
    """It has the only copy of a shard, so it stays until it is back."""
    await world.found(*SPLIT)
    victim = next(shard for shard in world.cluster.routing.shards if not shard.replicas).started[0]
    node = faults.crash_node(world, victim.name)
    world.edit(nodePools=[SPLIT[0], pool("new", 2, "data")])
    assert "bare" in await world.waits("HealthRed")
    await asyncio.sleep(60)
    faults.boot_node(world, node)
    await world.settle()


async def other_copy_dies_in_a_replace(world):
    """The claim is deleted, and before the operator is back to delete the pod, it has the only copy."""
    await world.found(pool("m", 1, "master"), pool("d", 2, "data"), indices={"replicated": 1})

    def stop_operator(kind, event, body, by):
        if kind == kinds.CLAIM and by == OPERATOR and not world.kubelets.dead and deleting(body):
            world.operator.stop()
            faults.crash_node(world, f"{BASE}-d-0")

    world.api.observers.append(stop_operator)
    world.operate(replace={"member": f"{BASE}-d-1"})
    await world.until(lambda: world.kubelets.dead)
    await asyncio.sleep(10)
    world.operator.start()
    await world.waits("OnlyCopy")
    faults.calm(world)
    await world.settle()


async def second_drain_with_old_reports(world):
    """The last report says that the node is empty. Since then it was let back in, and took shards."""
    await world.found(*SPLIT, indices={"bare": 0, "too": 0})
    name = f"{BASE}-d-2"
    world.change("d", replicas=2)
    await world.until(lambda: world.record.draining)
    await world.until(lambda: world.now > world.last_write + 0.1)
    world.operator.stop()
    await asyncio.sleep(15)
    faults.mute(world, 40)
    world.change("d", replicas=3)
    world.operator.start()
    await world.until(lambda: any(node.name == name and node.disk.copies for node in world.nodes))
    world.copying = 20
    world.change("d", replicas=2)
    await world.settle()


ACCIDENTS = (
    record_deleted,
    lost_quorum,
    slow_recovery,
    roll_beside_a_dead_node,
    roll_beside_a_dead_master,
    shrink_past_a_dead_node,
    other_copy_dies_in_a_replace,
    second_drain_with_old_reports,
)
