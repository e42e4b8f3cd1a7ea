"""When a ring may be backed up, and restores that are disturbed."""

from tests.sim.cassandra.backup import Backup
from tests.sim.cassandra.world import played, pod, pool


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
async def test_a_restore_into_another_shape_starts_nothing_and_goes_on_once_that_is_fixed(world):
    Backup(world, a=2, b=1).restore(pool("a", 3))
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
