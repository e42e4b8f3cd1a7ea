"""Backups and restores whose store cannot be used yet."""

import asyncio

import pytest

from pilotage.api.backup import BACKUP, SCHEDULE, STORE
from pilotage.kube import kinds, secrets
from tests.sim.backup.test_backups import play
from tests.sim.backup.test_mysql import mounting
from tests.sim.backup.world import BackedMySQL
from tests.sim.kubernetes.world import NAME
from tests.sim.mysql.world import SPEC

LOCKED = {"url": "s3://locked", "endpoint": "http://127.0.0.1:1", "credentialsSecret": "keys"}
NO_SECRET = "The Secret keys, with the store's credentials, does not exist."


def test_a_backup_waits_for_the_secret_of_its_store(tmp_path):
    async def scenario(world):
        world.open_store("locked", **LOCKED)
        backup = world.back_up("early", store="locked")
        await asyncio.sleep(60)
        assert (backup()["phase"], backup()["message"]) == ("Pending", NO_SECRET)
        keys = {"AWS_ACCESS_KEY_ID": b"who", "AWS_SECRET_ACCESS_KEY": b"not a real key"}
        world.put(kinds.SECRET, "keys", data=secrets.data(keys))
        await world.until(lambda: backup()["phase"] == "Succeeded")
        assert (backup()["attempts"], world.opened[1]) == (1, keys)

    play(tmp_path, scenario)


def test_a_restore_waits_for_the_secret_of_its_store(tmp_path):
    async def scenario(world):
        world.open_store("locked", **LOCKED)
        source = {"store": "locked", "cluster": {"namespace": "prod", "name": "shop"}}
        world.put(world.kind, NAME, spec=SPEC | {"fromBackup": source})
        await asyncio.sleep(60)
        assert (world.why["reason"], world.why["message"]) == ("StoreUnusable", NO_SECRET)

    BackedMySQL(tmp_path).play(scenario)


def test_a_schedule_gives_up_the_backup_that_waits_for_the_store_that_it_named_before(tmp_path):
    async def scenario(world):
        world.schedule("* * * * *", 2)
        world.api.patch(SCHEDULE, "often", {"spec": {"store": "misspelt"}})
        await world.until(lambda: world.statuses("Pending"))
        world.api.patch(SCHEDULE, "often", {"spec": {"store": "vault"}})
        await world.until(lambda: world.statuses("Succeeded"))
        assert {backup["spec"]["store"] for backup in world.api.all(BACKUP)} == {"vault"}

    play(tmp_path, scenario)


PROVISIONER = {"volume.kubernetes.io/storage-provisioner": "nfs"}


@pytest.mark.parametrize(
    ("storage_class", "annotations", "usable"),
    [
        ("", {}, False),
        ("shared", PROVISIONER, False),
        ("shared", {}, True),
        ("shared", PROVISIONER | {"volume.kubernetes.io/selected-node": "node0"}, True),
    ],
)
def test_an_unbound_claim_is_mounted_only_if_it_waits_for_its_first_pod(
    tmp_path, storage_class, annotations, usable
):
    async def scenario(world):
        world.claim("repository")
        unbound = {"metadata": {"annotations": annotations}, "spec": {"storageClassName": storage_class}}
        world.api.patch(kinds.CLAIM, "repository", unbound)
        world.api.patch(kinds.CLAIM, "repository", {"status": {"phase": "Pending"}}, "status")
        world.open_store(claim="repository")
        world.schedule("0 0 1 6 *", 1)
        world.put(world.kind, NAME, spec=SPEC)
        await world.until(lambda: len(world.api.all(kinds.POD)) == 3)
        status = {"claim": "repository"} if usable else {"message": "The claim repository is not bound."}
        assert (world.api.get(STORE, "vault")["status"], mounting(world)) == (status, 3 if usable else 0)

    BackedMySQL(tmp_path).play(scenario)


def test_a_store_forgets_the_claim_that_it_no_longer_names(tmp_path):
    async def scenario(world):
        world.api.patch(STORE, "vault", {"spec": {"url": None, "claim": "absent"}})
        world.schedule("0 0 1 6 *", 1)
        await asyncio.sleep(10)
        assert "absent does not exist" in world.api.get(STORE, "vault")["status"]["message"]
        world.api.patch(STORE, "vault", {"spec": {"url": "s3://vault", "claim": None}})
        await asyncio.sleep(10)
        assert not world.api.get(STORE, "vault")["status"]

    play(tmp_path, scenario)
