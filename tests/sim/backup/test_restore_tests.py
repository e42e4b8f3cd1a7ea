"""Restore tests, and backups that come back with no status, with faults in the operator."""

import asyncio

import pytest

from pilotage.api.backup import BACKUP, SCHEDULE, SCHEDULED_BY, restore_test_name
from pilotage.kube import kinds
from tests.sim.backup.test_backups import play
from tests.sim.kubernetes import faults
from tests.sim.kubernetes.world import NAME

THROWAWAY = restore_test_name(NAME)


def schedule(world, **test):
    spec = {"cluster": world.reference, "store": "vault", "schedule": "0 0 29 2 *", "restoreTest": test}
    world.put(SCHEDULE, "often", spec=spec)


def begin(world, name):
    spec = {"cluster": world.reference, "store": "vault"}
    world.api.create(BACKUP, {"metadata": {"name": name, "labels": {SCHEDULED_BY: "often"}}, "spec": spec})
    return lambda: world.api.get(BACKUP, name).get("status", {}).get("restoreTest", {})


def left_over(world):
    found = (
        body for kind in (world.kind, kinds.POD, kinds.CLAIM, kinds.SECRET) for body in world.api.all(kind)
    )
    return [body["metadata"]["name"] for body in found if THROWAWAY in body["metadata"]["name"]]


async def ended(world, result):
    await world.until(lambda: result().get("phase") in ("Passed", "Failed") and not left_over(world))
    await asyncio.sleep(30)
    assert world.api.get(SCHEDULE, "often")["status"]["lastRestoreTest"] == result()
    return result()["phase"], result()["message"]


def proven(world):
    return world.api.get(world.kind, NAME)["status"].get("lastProvenBackup", {}).get("name")


@pytest.mark.parametrize("mishap", [None, *faults.WRITE_FAULTS])
def test_a_good_backup_is_proven_a_damaged_one_is_not_and_both_are_cleaned_up(tmp_path, mishap):
    async def scenario(world):
        schedule(world)
        assert (await ended(world, begin(world, "good")))[0] == "Passed"
        for key in [key for key in world.stored if "/pieces/" in key]:
            world.stored[key] = bytes(len(world.stored[key]))
        phase, message = await ended(world, begin(world, "bad"))
        assert (phase, "does not match its checksum" in message, proven(world)) == ("Failed", True, "good")

    play(tmp_path, scenario, lambda world: mishap and faults.at_every_write(world, mishap))


def test_a_test_that_hangs_fails_at_its_timeout(tmp_path):
    async def scenario(world):
        schedule(world, timeout="5m")
        world.restores_hang = True
        phase, message = await ended(world, begin(world, "slow"))
        assert (phase, message.startswith("It did not end within 5m. Restoring")) == ("Failed", True)

    play(tmp_path, scenario)


def test_with_a_cron_line_the_latest_backup_is_tested_at_those_times_only(tmp_path):
    async def scenario(world):
        schedule(world, schedule="0 * * * *")
        older, latest = begin(world, "older"), begin(world, "latest")
        await asyncio.sleep(600)
        assert (older(), latest()) == ({}, {})
        await asyncio.sleep(7200)
        assert (bool(older()) != bool(latest()), world.events.count("RestoreTestPassed")) == (True, 2)

    play(tmp_path, scenario)


def test_a_users_cluster_of_the_same_name_is_left_alone(tmp_path):
    async def scenario(world):
        world.put(world.kind, THROWAWAY, spec={"version": "8.4", "storage": {"size": "1Gi"}, "paused": True})
        uid = world.api.get(world.kind, THROWAWAY)["metadata"]["uid"]
        schedule(world)
        result = begin(world, "one")
        await asyncio.sleep(300)
        assert (result()["phase"], "has the name" in result()["message"]) == ("Failed", True)
        assert world.api.get(world.kind, THROWAWAY)["metadata"]["uid"] == uid

    play(tmp_path, scenario)


@pytest.mark.parametrize("test", [{}, {"resources": {"limits": {"memory": "1Mi"}}}, {"timeout": "1s"}])
def test_the_volumes_that_a_users_cluster_of_the_same_name_has_retained_stay(tmp_path, test):
    async def scenario(world):
        world.put(world.kind, THROWAWAY, spec={"version": "8.4", "storage": {"size": "1Gi"}})
        await asyncio.sleep(120)
        world.api.delete(world.kind, THROWAWAY)
        await asyncio.sleep(120)
        retained = left_over(world)
        schedule(world, **test)
        result = begin(world, "one")
        await asyncio.sleep(300)
        assert (result()["phase"], left_over(world), len(retained) > 2) == ("Failed", retained, True)

    play(tmp_path, scenario)


def test_a_backup_that_comes_back_with_no_status_is_not_taken_again_but_a_copy_under_another_name_is(
    tmp_path,
):
    async def scenario(world):
        world.back_up("one")
        await world.settle()
        await asyncio.sleep(5)
        old = world.api.get(BACKUP, "one")
        world.api.delete(BACKUP, "one")
        for name in ("one", "two"):
            metadata = {"name": name, "annotations": old["metadata"]["annotations"]}
            world.api.create(BACKUP, {"metadata": metadata, "spec": old["spec"]})
        await world.settle()
        assert (world.api.get(BACKUP, "one")["status"], len(world.manifests())) == (old["status"], 2)

    play(tmp_path, scenario)
