"""Backups beside recoveries and rolls, and on a claim that fails."""

import asyncio

import pytest

from pilotage.api.backup import BACKUP, KEEP, STORE
from pilotage.backup.controller import schedules
from pilotage.cluster.resources import backup_stores
from pilotage.kube import kinds
from tests.sim.backup.world import BackedMySQL
from tests.sim.kubernetes import faults
from tests.sim.kubernetes.client import AFTER
from tests.sim.mysql.world import SPEC


def good(world):
    return {status["id"] for status in world.statuses("Succeeded")}


async def start_again_empty(world):
    """Returns the backups that had the data, once the schedule has expired one of the empty cluster."""
    world.schedule("* * * * *", 2)
    await world.until(lambda: len(good(world)) == 2)
    earlier, seen = good(world), set()
    for name in list(world.pilots):
        world.lose_volume(name)
    await world.until(lambda: world.why["reason"] == "VolumesLost")
    assert "or a backup into a new cluster" in world.why["message"]
    recovery = world.operate(recover={"acceptDataLoss": True})
    await world.until(lambda: seen.update(good(world) - earlier) or seen - world.manifests().keys())
    assert recovery()["phase"] == "Succeeded"
    return earlier


@pytest.mark.parametrize(
    "mishap",
    [
        mishap if mishap == AFTER else pytest.param(mishap, marks=pytest.mark.long)
        for mishap in faults.WRITE_FAULTS
    ],
)
def test_a_cluster_that_starts_again_empty_keeps_the_backups_that_had_the_data(tmp_path, mishap):
    async def scenario(world):
        await world.begin()
        faults.at_every_write(world, mishap)
        earlier = await start_again_empty(world)
        assert earlier <= good(world) & world.manifests().keys()
        for backup in world.api.all(BACKUP):
            assert (KEEP in backup["metadata"].get("annotations", {})) == (backup["status"]["id"] in earlier)
            world.api.patch(BACKUP, backup["metadata"]["name"], {"metadata": {"annotations": {KEEP: None}}})
        await world.until(lambda: not earlier & world.manifests().keys())

    BackedMySQL(tmp_path).play(scenario)


def test_without_the_mark_they_would_expire(tmp_path, monkeypatch):
    async def scenario(world):
        await world.begin()
        assert not await start_again_empty(world) & world.manifests().keys()

    monkeypatch.setattr(schedules, "keep_for_recovery", lambda _: [])
    BackedMySQL(tmp_path).play(scenario)


def test_a_recovery_that_forces_nothing_keeps_nothing(tmp_path):
    async def scenario(world):
        await world.begin()
        world.schedule("* * * * *", 1)
        await world.until(lambda: good(world))
        earlier, recovery = good(world), world.operate(recover={"acceptDataLoss": True})
        await world.until(lambda: not earlier & world.manifests().keys())
        assert "nothing to recover" in recovery()["message"]

    BackedMySQL(tmp_path).play(scenario)


async def on_a_claim(world):
    world.claim("repository")
    world.open_store(claim="repository")
    await world.create(SPEC)
    first = world.back_up("first")
    await world.settle()
    assert (first()["phase"], mounting(world)) == ("Succeeded", 3)


def mounting(world):
    return sum(backup_stores.VOLUME_PREFIX in str(pod["spec"]["volumes"]) for pod in world.api.all(kinds.POD))


def test_a_deleted_claim_is_let_go_and_a_backup_waits_until_there_is_another(tmp_path):
    async def scenario(world):
        await on_a_claim(world)
        world.api.delete(kinds.CLAIM, "repository")
        # No watch covers the claim, so it is the next backup that finds out.
        second = world.back_up("second")
        await world.until(lambda: not world.api.get(kinds.CLAIM, "repository"))
        await world.waits("Converged")
        assert mounting(world) == 0
        cause = "The claim repository does not exist: create it."
        assert (second()["phase"], second()["message"]) == ("Pending", cause)
        assert world.api.get(STORE, "vault")["status"] == {"message": cause}
        world.claim("repository")
        await world.settle()
        assert (second()["phase"], mounting(world)) == ("Succeeded", 3)

    BackedMySQL(tmp_path).play(scenario)


def test_a_claim_that_hangs_holds_up_no_switchover_and_its_backup_ends_once_it_answers(tmp_path):
    async def scenario(world):
        await on_a_claim(world)
        world.claim_hangs, second = True, world.back_up("second")
        await asyncio.sleep(30)
        assert (second()["phase"], world.why["status"]) == ("Running", "True")
        switchover = world.operate(switchover={})
        await world.until(lambda: switchover().get("phase") == "Succeeded", patience=30)
        world.claim_hangs = False
        await world.settle()
        assert second()["phase"] == "Succeeded"

    BackedMySQL(tmp_path).play(scenario)


def test_a_claim_that_hangs_for_good_fails_its_backup_and_stops_none_to_another_store(tmp_path):
    async def scenario(world):
        await on_a_claim(world)
        world.claim_hangs, second = True, world.back_up("second")
        await world.until(lambda: second().get("phase") == "Failed")
        assert "does not answer" in second()["message"]
        await asyncio.sleep(5)  # The removal of its leftovers hangs by now.
        world.open_store("other")
        third = world.back_up("third", store="other")
        await world.until(lambda: third().get("message") == "Waiting for old backups to be deleted.")
        world.api.delete(BACKUP, "second")
        await world.until(lambda: third()["phase"] == "Succeeded" and not world.api.get(BACKUP, "second"))

    BackedMySQL(tmp_path).play(scenario)
