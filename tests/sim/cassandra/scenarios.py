"""What users and faults do to a ring. Each ends only when the ring has settled with nothing lost."""

import asyncio

from pilotage.cluster.plan import records
from pilotage.kube import kinds
from tests.sim.cassandra import invariants
from tests.sim.cassandra.backup import Backup
from tests.sim.cassandra.gossip import KEYSPACE
from tests.sim.cassandra.server import BAD_SETTING
from tests.sim.cassandra.world import BASE, pod, pool
from tests.sim.kubernetes import faults


async def create(world):
    world.declare(pool("a", 2), pool("b", 1), pool("c", 1, datacenter="dc2"))
    await world.settle()


async def grow(world):
    await world.found(pool("a", 3))
    world.resize("a", 5)
    await world.settle()


async def shrink(world):
    await world.found(pool("a", 5))
    world.resize("a", 3)
    await world.settle()


async def shrink_to_one(world):
    await world.found(pool("a", 3), factor=1)
    world.resize("a", 1)
    await world.settle()


async def swap_pools(world):
    await world.found(pool("a", 2), factor=2)
    world.edit(nodePools=[pool("b", 2)])
    await world.settle()
    assert not world.api.get(kinds.STATEFUL_SET, f"{BASE}-a")


async def revert_a_shrink(world):
    await world.found(pool("a", 4))
    old = world.host_ids[pod(3)]
    world.resize("a", 3)
    await world.until(lambda: ("decommission", pod(3)) in world.jobs_begun)
    world.resize("a", 4)
    await world.settle()
    assert world.host_ids[pod(3)] != old


async def lose_a_volume(world):
    await world.found(pool("a", 4))
    before = world.host_ids
    world.lose_volume(pod(0))
    await world.settle()
    assert [name for name in before if world.host_ids[name] != before[name]] == [pod(0)]


async def lose_the_joiners_volume(world):
    await world.found(pool("a", 3))
    world.resize("a", 4)
    await world.until(lambda: world.server(pod(3)))
    await asyncio.sleep(world.random.uniform(0, 7))
    world.lose_volume(pod(3))
    await world.settle()


async def lose_a_volume_during_a_join(world):
    await world.found(pool("a", 3))
    world.resize("a", 4)
    await world.until(lambda: world.server(pod(3)))
    await asyncio.sleep(world.random.uniform(0, 5))
    world.lose_volume(pod(0))
    await world.settle()


async def lose_a_volume_during_a_decommission(world):
    await world.found(pool("a", 4))
    world.resize("a", 3)
    await world.until(lambda: ("decommission", pod(3)) in world.jobs_begun)
    world.lose_volume(pod(world.random.choice((0, 3))))
    await world.settle()


async def kill_the_leaver_as_it_leaves(world):
    await world.found(pool("a", 4))
    world.resize("a", 3)
    await world.until(lambda: len(world.ring.owners) == 3)
    if world.api.get(kinds.POD, pod(3)):
        faults.kill_pilot(world, pod(3))
    await world.settle()


async def delete_every_pod(world):
    await world.found(pool("a", 4))
    before = world.host_ids
    for name in before:
        faults.delete_pod(world, name)
    await world.settle()
    assert world.host_ids == before


async def lose_the_record(world):
    await world.found(pool("a", 3))
    before = world.host_ids
    world.edit(stopped=True)
    await world.waits("Stopped")
    world.api.delete(kinds.CONFIG_MAP, records.name(BASE), by="fault")
    world.edit(stopped=False)
    await world.settle()
    assert world.host_ids == before


async def add_and_remove_a_datacenter(world):
    await world.found(pool("a", 3))
    earlier = world.ring.acknowledged
    world.edit(
        nodePools=[pool("a", 3), pool("b", 2, datacenter="dc2")],
        datacenters=[{"name": "dc2", "replication": {KEYSPACE: 2}}],
    )
    await world.until(lambda: any(server.serves for server in world.servers if "-b-" in server.name))
    assert not invariants.missed(world, earlier, "dc2")
    await world.settle()
    world.edit(nodePools=[pool("a", 3)], datacenters=[{"name": "dc2", "replication": {KEYSPACE: 0}}])
    await world.settle()


async def upgrade(world):
    await world.found(pool("a", 3), version="4.1")
    world.edit(version="5.0")
    await world.settle()
    assert {(disk.version[0], disk.mode) for disk in world.disks} == {(5, "NONE")}


async def restart(world):
    await world.found(pool("a", 2), pool("b", 1))
    before = list(world.servers)
    status = world.operate(restart={})
    await world.settle()
    assert (status()["phase"], set(before) & set(world.servers)) == ("Succeeded", set())


async def revert_a_bad_setting(world):
    await world.found(pool("a", 3))
    world.edit(config={BAD_SETTING: 1})
    await world.until(lambda: BAD_SETTING in world.why["message"])
    world.edit(config=None)
    await world.settle()


async def replace(world):
    await world.found(pool("a", 3))
    before = world.host_ids
    status = world.operate(replace={"member": pod(1)})
    await world.settle()
    assert (status()["phase"], world.host_ids[pod(1)] == before[pod(1)]) == ("Succeeded", False)


async def repair(world):
    await world.found(pool("a", 4))
    earlier = world.ring.acknowledged
    world.edit(repair={"schedule": "* * * * *"})
    await world.until(lambda: world.resource["status"].get("repair", {}).get("lastSuccess"))
    world.edit(repair={"schedule": ""})
    await world.settle()
    assert sum((disk.rows & earlier).bit_count() for disk in world.disks) == 3 * earlier.bit_count()


async def restore(world):
    Backup(world, a=3, b=1).restore(pool("x", 1), pool("y", 3))
    world.once_founded()
    await world.settle()
    assert world.ring.acknowledged


async def restore_into_another_shape(world):
    Backup(world, factor=2, a=4).restore(pool("y", 3), pool("x", 1, datacenter="dc2"))
    world.once_founded()
    await world.settle()
    assert world.ring.acknowledged
    assert world.ring.keyspaces[KEYSPACE] == {"dc1": 2, "dc2": 1}


COMMON = (
    create,
    grow,
    shrink,
    lose_a_volume,
    add_and_remove_a_datacenter,
    upgrade,
    repair,
    restore,
    restore_into_another_shape,
)
RARE = (
    shrink_to_one,
    swap_pools,
    restart,
    revert_a_shrink,
    revert_a_bad_setting,
    replace,
    delete_every_pod,
    lose_the_record,
    kill_the_leaver_as_it_leaves,
    lose_the_joiners_volume,
    lose_a_volume_during_a_join,
    lose_a_volume_during_a_decommission,
)
