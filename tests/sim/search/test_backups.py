import asyncio

from pilotage.engines.search.pilot import steering
from tests.sim.kubernetes import faults
from tests.sim.kubernetes.backup_jobs import GONE
from tests.sim.kubernetes.client import AFTER
from tests.sim.search.scenarios import MIXED, pods
from tests.sim.search.world import SearchWorld, pool

SETTING = "thread_pool.write.size"


def test_a_roll_waits_for_a_backup():
    async def scenario(world):
        world.open_store()
        await world.found(*MIXED)
        before, status = pods(world), world.back_up("b")
        await world.until(lambda: status().get("phase") == "Running")
        world.edit(config={SETTING: 2})
        assert "the backup b" in await world.waits("BackupRunning")
        assert pods(world) == before
        world.copied = True
        await world.settle()
        assert (status().get("phase"), pods(world) & before) == ("Succeeded", set())

    SearchWorld().play(scenario)


def test_a_backup_waits_for_a_roll():
    async def scenario(world):
        world.open_store()
        await world.found(*MIXED)
        world.edit(config={SETTING: 2})
        await world.until(lambda: world.why["status"] == "False")
        status = world.back_up("b")
        await world.until(lambda: status().get("phase") == "Running")
        assert [node.settings.get(SETTING) for node in world.cluster.nodes] == ["2"] * 3

    SearchWorld().play(scenario)


def test_no_client_is_served_until_the_restore_is_whole_and_settings_can_change_meanwhile():
    async def scenario(world):
        world.open_store()
        world.declare(pool("m", 1, "master"), pool("d", 2, "data"), fromBackup=GONE)
        await world.until(lambda: world.restore_tried_with)
        assert world.restore_tried_with == [3]
        world.edit(config={SETTING: 2})
        await world.until(lambda: [node.settings.get(SETTING) for node in world.cluster.nodes] == ["2"] * 3)
        await asyncio.sleep(10)
        assert (world.served, world.why["reason"]) == (False, "Restoring")
        world.copied = True
        await world.settle()
        assert world.served

    world = SearchWorld()
    faults.at_every_write(world, AFTER)
    world.play(scenario)


def test_a_running_restore_is_not_steered_and_a_shrink_follows_it():
    async def scenario(world):
        world.open_store()
        world.declare(pool("m", 1, "master"), pool("d", 2, "data"), fromBackup=GONE)
        await world.until(lambda: world.restore_tried_with)
        sources = {steering.MARK: '{"format":1,"serial":99,"excluded":["old"]}', steering.EXCLUDE: "old"}
        world.cluster.persistent |= sources
        world.change("d", replicas=1)
        await asyncio.sleep(60)
        assert (world.cluster.persistent, len(world.cluster.nodes)) == (sources, 3)
        world.cluster.persistent.clear()
        world.copied = True
        await world.settle()
        assert len(world.cluster.nodes) == 2

    SearchWorld().play(scenario)
