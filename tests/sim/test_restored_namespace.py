"""What comes back from a backup of the namespace, or from Git, without its UID and status."""

import asyncio

import pytest

from pilotage.api import meta, operation, pilot
from pilotage.cluster.status import operation_history
from pilotage.kube import kinds, secrets
from tests.kube.store import merged
from tests.sim.federation.test_hub import DATABASE, begin, refuse, writable
from tests.sim.federation.world import HubWorld
from tests.sim.kubernetes import faults
from tests.sim.kubernetes.restore import lose_and_restore, recreate
from tests.sim.kubernetes.world import NAME
from tests.sim.mysql.world import BASE, SPEC, MySQLWorld
from tests.sim.test_maintenance import CLOSED, LABELLED, MySQL, Ring, Search, on

HISTORY = f"{NAME}-mysqlcluster-operations"
ROTATE = {"rotate": {"overlap": "1s"}}


def ask(world, name, **verb):
    world.put(operation.KIND, name, spec={"cluster": world.reference, **verb})


def status(world, name):
    return world.api.get(operation.KIND, name).get("status", {})


async def ended(world, name):
    await world.until(lambda: status(world, name).get("phase") in ("Succeeded", "Failed"))
    await asyncio.sleep(1)
    return status(world, name)


def sync_again(world, name, **metadata):
    """Delete an operation and create it again, as a GitOps tool does."""
    body = world.api.get(operation.KIND, name)
    world.api.delete(operation.KIND, name)
    recreate(world.api, operation.KIND, body | {"metadata": body["metadata"] | metadata})


def passwords(world):
    return {
        name: secrets.values(body).get("password") for name, body in world.api.objects[kinds.SECRET].items()
    }


def unowned(world):
    owned = (kinds.STATEFUL_SET, kinds.SERVICE, kinds.ROLE, kinds.ROLE_BINDING, kinds.BUDGET, pilot.KIND)
    uid = world.resource["metadata"]["uid"]
    return [
        (kind.name, body["metadata"]["name"])
        for kind in owned
        for body in world.api.all(kind)
        if [owner["uid"] for owner in body["metadata"].get("ownerReferences", ())] != [uid]
    ]


@on(MySQL, Search, Ring)
async def test_a_restored_namespace_is_healthy_and_runs_nothing_again(world):
    await world.begin(None)
    verbs = {"restart": {}, "replace": {"member": max(world.api.objects[kinds.POD])}} | ROTATE
    for verb, details in verbs.items():
        ask(world, verb, **{verb: details})
        await world.settle()
    before = {verb: status(world, verb) for verb in verbs}
    kept, cluster_id = passwords(world), world.resource["status"]["clusterID"]
    world.events.clear()

    lose_and_restore(world)
    await world.settle()
    assert not {"OperationRunning", "DeleteVolume", "RestartMember", "RenewPassword"} & {*world.events}
    assert (passwords(world), world.resource["status"]["clusterID"], unowned(world)) == (kept, cluster_id, [])
    for verb, old in before.items():
        new = status(world, verb)
        assert (new["phase"], new["finishedAt"]) == ("Succeeded", old["finishedAt"])
        assert "not run again" in new["message"] and old["message"] in new["message"]


@on(MySQL, Search, Ring)
async def test_an_upgrade_still_waits_for_its_window_in_a_restored_namespace(world):
    await world.begin(CLOSED)
    world.edit(version=world.patch, podTemplate=LABELLED)
    await world.waits("AwaitingWindow")
    lose_and_restore(world)
    await world.settle()
    assert (world.why["reason"], world.resource["status"]["version"]) == ("AwaitingWindow", world.old)
    assert not unowned(world)


@pytest.mark.parametrize("mishap", [None, *faults.WRITE_FAULTS])
def test_an_operation_that_git_brings_back_takes_effect_once(mishap):
    async def scenario(world):
        await world.create(SPEC)
        if mishap:
            faults.at_every_write(world, mishap)
        first = passwords(world)
        ask(world, "it", **ROTATE)
        await ended(world, "it")
        rotated = passwords(world)
        sync_again(world, "it")
        assert "not run again" in (await ended(world, "it"))["message"]
        faults.calm(world)
        await world.settle()
        assert first != rotated == passwords(world)

    MySQLWorld().play(scenario)


@MySQLWorld.played
async def test_a_recovery_that_never_began_does_not_run_when_it_comes_back(world):
    await world.create(SPEC)
    world.edit(paused=True)
    await world.waits("Paused")
    ask(world, "pending", recover={"acceptDataLoss": True})
    await asyncio.sleep(1)
    for name in list(world.pilots):
        world.lose_volume(name)
    sync_again(world, "pending")
    world.edit(paused=False)
    await world.waits("VolumesLost")
    assert status(world, "pending")["phase"] == "Failed"
    assert "How it ended is not on record" in status(world, "pending")["message"]


@MySQLWorld.played
async def test_operations_of_an_earlier_release_are_recorded_even_without_their_cluster(world):
    world.operator.stop()
    ask(world, "old", **ROTATE)
    done = {"phase": "Succeeded", "message": "Renewed.", "finishedAt": "2020-01-01T00:00:00Z"}
    world.api.patch(operation.KIND, "old", {"status": done}, "status")
    world.operator.start()
    await asyncio.sleep(5)
    sync_again(world, "old")
    await world.create(SPEC)
    assert status(world, "old")["finishedAt"] == done["finishedAt"]
    assert "RenewPassword" not in world.events


@MySQLWorld.played
async def test_a_used_name_and_a_backup_without_a_history_run_nothing(world):
    await world.create(SPEC)
    ask(world, "it", switchover={})
    await ended(world, "it")
    world.api.delete(operation.KIND, "it")
    ask(world, "it", restart={})
    spec = {"cluster": world.reference, "restart": {}}
    metadata = {"name": "restored", "labels": {meta.RESTORED: "monday"}}
    world.api.create(operation.KIND, {"metadata": metadata, "spec": spec})
    await world.settle()
    assert status(world, "it")["phase"] == status(world, "restored")["phase"] == "Failed"
    assert "Another operation has had this name" in status(world, "it")["message"]
    assert "restored from a backup" in status(world, "restored")["message"]
    assert "RestartMember" not in world.events


def test_old_names_are_still_known_once_their_details_are_dropped(monkeypatch):
    monkeypatch.setattr(operation_history, "DETAILED", 2)

    async def scenario(world):
        await world.create(SPEC)
        for name in "abcd":
            ask(world, name, switchover={})
            await ended(world, name)
        await world.settle()
        assert '"name":"a"' not in world.api.get(kinds.CONFIG_MAP, HISTORY)["data"][operation_history.KEY]
        sync_again(world, "a")
        await world.settle()
        assert "not run again" in status(world, "a")["message"]
        assert world.events.count("OperationRunning") == 4

    MySQLWorld().play(scenario)


@pytest.mark.parametrize("obstacle", ["a policy forbids it", "is damaged"])
def test_an_operation_that_cannot_be_recorded_waits_and_holds_up_nothing_else(obstacle):
    async def scenario(world):
        await world.create(SPEC)
        if obstacle == "is damaged":
            world.put(kinds.CONFIG_MAP, HISTORY, data={"theirs": ""})
        else:
            refuse(world.api, "create", lambda _, body: body["metadata"].get("name") == HISTORY)
        ask(world, "it", restart={})
        world.edit(replicas=4)
        await world.waits("Converged")
        assert status(world, "it")["phase"] == "Pending" and obstacle in status(world, "it")["message"]
        assert (len(world.pilots), "RestartMember" in world.events) == (4, False)
        vars(world.api).pop("create", None)
        world.api.delete(kinds.CONFIG_MAP, HISTORY)
        assert (await ended(world, "it"))["phase"] == "Succeeded"

    MySQLWorld().play(scenario)


@MySQLWorld.played
async def test_a_hubs_promotion_is_tried_again_under_its_name_until_it_succeeds(world):
    await world.create(SPEC | {"replicaOf": {"host": "source", "credentialsSecret": "mover"}})
    ask(world, "it", promote={"lossless": True, "epoch": 0})
    await world.waits("Promoting")
    sync_again(world, "it")
    world.source_closed = True
    assert (await ended(world, "it"))["phase"] == "Succeeded"
    sync_again(world, "it")
    assert "It ran before" in (await ended(world, "it"))["message"]


@HubWorld.played
async def test_a_restored_hub_does_not_move_the_writes_again(world):
    await begin(world, DATABASE)
    for site in "ba":
        ask(world, f"to-{site}", switchover={"to": site})
        assert (await ended(world, f"to-{site}"))["phase"] == "Succeeded"
        await world.waits("Converged")
    saved = world.resource
    world.api.remove(world.kind, NAME)
    sync_again(world, "to-b")
    assert (await ended(world, "to-b"))["phase"] == "Succeeded"
    recreate(world.api, world.kind, saved)
    sync_again(world, "to-b")
    await world.waits("Converged")
    assert (writable(world), world.resource["status"]["primarySite"]) == (["a"], "a")


@pytest.mark.parametrize(
    "mark", [{"metadata": {"labels": {meta.RESTORED: "monday"}}}, {"spec": {"selector": {}}}]
)
def test_a_claim_that_a_restore_has_yet_to_fill_is_not_deleted_for_its_class(mark):
    async def scenario(world):
        await world.create(SPEC | {"replicas": 1, "storage": {"size": "1Gi", "className": "standard"}})
        world.operator.stop()
        name = f"data-{BASE}-0"
        saved = world.api.get(kinds.CLAIM, name)
        world.api.remove(kinds.POD, f"{BASE}-0")
        world.api.remove(kinds.CLAIM, name)
        saved = merged(saved, {"spec": {"volumeName": None, "storageClassName": "mapped"}})
        recreate(world.api, kinds.CLAIM, merged(saved, mark))
        world.operator.start()
        await world.waits("Unschedulable")
        assert "DeleteVolume" not in world.events

    MySQLWorld().play(scenario)
