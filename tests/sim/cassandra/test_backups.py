"""When a ring may be backed up, and restores that are disturbed."""

import json

from pilotage.api import meta, pilot
from pilotage.kube import kinds
from tests.sim.cassandra.backup import Backup
from tests.sim.cassandra.world import BASE, played, pod, pool
from tests.sim.kubernetes import faults
from tests.sim.kubernetes.backup_jobs import GONE


@played
async def test_a_backup_waits_for_a_join_and_its_cleanups_and_then_takes_every_node(world):
    await world.found(pool("a", 3))
    world.resize("a", 4)
    await world.until(lambda: "Joining" in world.why["reason"])
    world.open_store()
    status = world.back_up("now")
    await world.until(lambda: "BackupRunning" in world.events)
    assert world.events[: world.events.index("BackupRunning")].count("CleanupDone") == 3
    assert sorted(status()["members"]) == world.members


@played
async def test_the_last_releases_backup_starts_nothing_in_another_shape_and_goes_on_in_its_own(world):
    Backup(world, described=False, a=2, b=1).restore(pool("a", 3))
    message = await world.waits("RestoreFailed")
    assert ("2 in dc1/a" in message, "3 in dc1/a" in message, world.servers) == (True, True, [])
    world.edit(nodePools=[pool("a", 1), pool("b", 2)])
    await world.settle()


@played
async def test_pools_that_change_in_the_middle_of_a_restore_hold_it(world):
    Backup(world, a=2, b=1).restore(pool("a", 2), pool("b", 1))
    await world.until(lambda: "Joined" in world.events)
    world.edit(nodePools=[pool("a", 1), pool("b", 2)])
    assert "set them back" in await world.waits("RestoreFailed")
    world.edit(nodePools=[pool("a", 2), pool("b", 1)])
    await world.settle()


@played
async def test_a_volume_that_is_lost_in_a_restore_is_fetched_again_only_if_it_had_not_entered(world):
    Backup(world, a=3).restore(pool("a", 3))
    await world.until(lambda: "Founding" in world.events)
    world.lose_volume(pod(1))
    await world.until(lambda: world.events.count("Joined") == 2)
    world.lose_volume(pod(0))
    assert f"{pod(0)} lost its volume" in await world.waits("RestoreFailed")
    assert not any(server.serves for server in world.servers)


@played
async def test_a_load_survives_the_loss_of_pods_and_no_node_joins_until_it_is_done(world):
    Backup(world, factor=1, a=5).restore(pool("a", 2))
    await world.until(lambda: 'restoreStep":"Load' in str(world.api.get(kinds.CONFIG_MAP, f"{BASE}-record")))
    world.resize("a", 5)
    faults.delete_pod(world, pod(1))
    await world.settle()
    assert world.events[: world.events.index("Restored")].count("Joined") == 2
    assert world.ring.acknowledged


@played
async def test_a_check_comes_last_and_keeps_clients_out_until_it_passes(world):
    backup = Backup(world, a=3)
    world.answer = (0,)
    backup.restore(pool("a", 1), check={"query": "SELECT count(*) FROM app.t"})
    await world.until(lambda: backup.steps.count("query") == 3)
    assert backup.steps[:4] == ["indexes", "roles", f"verify app on {pod(0)}", "query"]
    assert all(server.loopback for server in world.servers)
    world.answer = ("a row",)
    await world.settle()


@played
async def test_a_restore_that_ends_with_no_backup_leaves_a_new_empty_ring(world):
    world.open_store()
    world.declare(pool("b", 1), pool("a", 2), fromBackup=GONE)
    await world.until(lambda: len(world.api.all(pilot.KIND)) == 3 and world.now > 30)
    secret = world.api.get(kinds.SECRET, f"{BASE}-identity")
    restore = json.loads(secret["metadata"]["annotations"][meta.RESTORE])
    assert (restore["chosen"], world.servers) == (None, [])
    annotations = {meta.RESTORE: json.dumps(restore | {"done": True})}
    world.api.patch(kinds.SECRET, f"{BASE}-identity", {"metadata": {"annotations": annotations}})
    await world.settle()


@played
async def test_a_setting_reaches_the_servers_while_a_step_keeps_failing(world):
    backup = Backup(world, a=3)
    world.answer = None
    backup.restore(pool("a", 2), check={"query": "SELECT v FROM app.t"})
    await world.until(lambda: "query" in backup.steps)
    world.edit(config={"materialized_views_enabled": True})
    await world.until(
        lambda: (
            sum("materialized_views_enabled" in server.conf.orders.settings for server in world.servers) == 2
        )
    )
    world.answer = (1,)
    await world.settle()


@played
async def test_a_backup_of_a_new_ring_waits_for_its_logins(world):
    world.open_store()
    world.declare(pool("a", 1))
    world.back_up("first")
    await world.until(lambda: "BackupRunning" in world.events)
    assert world.ring.secured
