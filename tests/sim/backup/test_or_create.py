"""`fromBackup.orCreate` beside what an earlier cluster of the same name has left."""

import asyncio

from pilotage.api.backup import BACKUP, SCHEDULE
from pilotage.kube import kinds
from tests.sim.backup.test_backups import play
from tests.sim.kubernetes.world import NAME


async def backed_up_and_deleted(world, policy):
    """Return the cluster's spec, with `orCreate`."""
    world.back_up("one")
    await world.settle()
    spec = world.api.get(world.kind, NAME)["spec"] | {"deletionPolicy": policy}
    world.api.patch(world.kind, NAME, {"spec": spec})
    await asyncio.sleep(10)
    world.api.delete(world.kind, NAME)
    await asyncio.sleep(120)
    return spec | {"fromBackup": {"store": "vault", "orCreate": True}}


def healthy(world):
    conditions = world.api.get(world.kind, NAME)["status"]["conditions"]
    return next(condition for condition in conditions if condition["type"] == "Healthy")


def test_an_identity_with_no_volume_is_not_taken_back_empty(tmp_path):
    async def scenario(world):
        spec = await backed_up_and_deleted(world, "Retain")
        for claim in world.api.all(kinds.CLAIM):
            world.api.delete(kinds.CLAIM, claim["metadata"]["name"])
        await asyncio.sleep(60)
        world.put(world.kind, NAME, spec=spec)
        await asyncio.sleep(120)
        assert ("and no volume" in healthy(world)["message"], world.api.all(kinds.POD)) == (True, [])

    play(tmp_path, scenario)


def test_retained_volumes_are_taken_back(tmp_path):
    async def scenario(world):
        world.put(world.kind, NAME, spec=await backed_up_and_deleted(world, "Retain"))
        await asyncio.sleep(120)
        assert (healthy(world)["status"], "Restored" in world.events) == ("True", False)

    play(tmp_path, scenario)


def test_a_restored_cluster_takes_its_first_scheduled_backup_at_once(tmp_path):
    async def scenario(world):
        yearly = {"cluster": world.reference, "store": "vault", "schedule": "0 0 29 2 *"}
        world.put(SCHEDULE, "yearly", spec=yearly)
        world.put(world.kind, NAME, spec=await backed_up_and_deleted(world, "Delete"))
        await asyncio.sleep(900)
        cluster_id = world.api.get(world.kind, NAME)["status"]["clusterID"]
        own = [body["status"] for body in world.api.all(BACKUP) if body["status"]["clusterID"] == cluster_id]
        assert ("Restored" in world.events, [status["phase"] for status in own]) == (True, ["Succeeded"])

    play(tmp_path, scenario)
