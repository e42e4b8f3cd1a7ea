"""Volumes that grow by themselves: the real operator and the pilots' real reports, over simulated disks."""

import asyncio
import os

import pytest

from pilotage.api import pilot
from pilotage.api.restore import BackupPart
from pilotage.cluster.plan.volume_sizes import GI, MI, in_bytes
from pilotage.kube import kinds
from pilotage.kube.client import ApiError
from tests.sim.cassandra import world as cassandra
from tests.sim.kubernetes import backup_jobs, faults
from tests.sim.kubernetes.world import NAME
from tests.sim.mysql.world import BASE, SPEC, MySQLWorld
from tests.sim.search import world as search

STORAGE = {"size": "1Gi", "maxSize": "2Gi"}
GROWING = SPEC | {"storage": STORAGE}
FIRST = f"{BASE}-0"


class Disks:
    """Gives a world file systems that follow their claims, and a provider that can stall or refuse."""

    def __init__(self, seed=0):
        super().__init__(seed)
        self.used = {"": 100 * MI}  # By a part of the member's name. The last match counts.
        self.file_system = None  # A size that ignores the claim.
        self.measures, self.stalled, self.refuses = True, False, False
        self.began_with = []  # The size of each volume when a server first used it.
        sync, patch = self.controllers._sync_volume, self.api.patch

        def admit(kind, name, body, *more, **options):
            if self.refuses and kind == kinds.CLAIM and "resources" in body.get("spec", {}):
                raise ApiError(403, "the storageclass that provisions the pvc must support resize")
            return patch(kind, name, body, *more, **options)

        self.api.patch = admit
        self.controllers._sync_volume = lambda claim: (
            None if self.stalled and "deletionTimestamp" not in claim["metadata"] else sync(claim)
        )

    def capacity(self, member):
        return in_bytes(self.api.get(kinds.CLAIM, f"data-{member}")["status"]["capacity"]["storage"])

    async def pilot(self, context):
        if not context.volume.data:
            self.began_with.append(self.capacity(context.environment.pod))
        measuring = self.spawn(self._measure(context))
        try:
            await super().pilot(context)
        finally:
            measuring.cancel()

    async def _measure(self, context):
        name = context.environment.pod
        while self.measures:
            size = self.file_system or self.capacity(name)
            free = size - [used for part, used in self.used.items() if part in name][-1]
            assert free > 0, f"the disk of {name} is full"
            context.resource.problems.update(os.statvfs_result((1, 1, size, free, free, 0, 0, 0, 0, 255)))
            await asyncio.sleep(2)

    @property
    def sizes(self):
        claims = sorted(self.api.objects[kinds.CLAIM].items())
        return [claim["spec"]["resources"]["requests"]["storage"] for _, claim in claims]

    @property
    def growth(self):
        found = {condition["type"]: condition for condition in self.resource["status"]["conditions"]}
        return found.get("VolumesCanGrow", {})

    @property
    def pods(self):
        return {pod["metadata"]["uid"] for pod in self.api.all(kinds.POD)}

    async def says(self, reason):
        await self.until(lambda: self.growth.get("reason") == reason)
        return self.growth["message"]

    async def fill(self, mebibytes):
        self.used[""] = mebibytes * MI
        await self.settle()


class MySQL(Disks, MySQLWorld):
    pass


class Search(Disks, search.SearchWorld):
    pass


class Ring(Disks, cassandra.RingWorld):
    pass


@pytest.mark.parametrize("mishap", [None, *faults.WRITE_FAULTS])
def test_volumes_grow_twice_under_steady_writes_and_stop_at_the_ceiling(mishap):
    async def scenario(world):
        await world.create(GROWING)
        pods = world.pods
        if mishap:
            faults.at_every_write(world, mishap)
        while world.used[""] < 1600 * MI:
            world.used[""] += 10 * MI
            await asyncio.sleep(1)
        faults.calm(world)
        await world.settle()
        asked = {
            claim["spec"]["resources"]["requests"]["storage"] for _, claim in world.api.history[kinds.CLAIM]
        }
        assert (asked, world.sizes) == ({"1Gi", "1536Mi", "2Gi"}, ["2Gi"] * 3)
        assert "2Gi, and is over 70% full" in await world.says("MaxSizeReached")
        assert (world.growth["status"], world.resource["spec"], world.pods) == ("False", GROWING, pods)
        assert mishap or (world.events.count("GrowVolume"), world.events.count("MaxSizeReached")) == (6, 1)

    MySQL().play(scenario)


@MySQL.played
async def test_nothing_is_new_without_a_ceiling_and_setting_one_restarts_nothing(world):
    await world.create(SPEC)
    pods = world.pods
    await world.fill(800)
    assert (world.sizes, world.growth, world.api.get(kinds.CONFIG_MAP, f"{BASE}-growth")) == (
        ["1Gi"] * 3,
        {},
        None,
    )
    assert not any("volume" in body["spec"] | body["status"] for body in world.api.all(pilot.KIND))
    world.edit(storage=STORAGE)
    await world.settle()
    assert (world.sizes, world.pods) == (["1536Mi"] * 3, pods)
    assert "have 1536Mi" in await world.says("BelowMaxSize")
    version = world.api.version
    for _ in range(20):
        world.used[""] += 100_000
        await asyncio.sleep(2)
    assert world.api.version == version


@pytest.mark.parametrize("ceiling", ["2Gi", "1Gi", None])
@pytest.mark.parametrize("seed", range(2))
def test_replaced_and_added_members_have_the_grown_size_before_they_begin(ceiling, seed):
    async def scenario(world):
        await world.create(GROWING)
        await world.fill(800)
        world.edit(storage={"maxSize": ceiling})
        await world.settle()
        world.began_with.clear()
        world.operator.stop()  # So that the StatefulSet makes the claim, from its template.
        world.lose_volume(f"{BASE}-2")
        await asyncio.sleep(30)
        assert (world.sizes[2], world.began_with) == ("1Gi", [])
        world.operator.start()
        await world.settle()
        status = world.operate(replace={"member": f"{BASE}-1"})
        await world.settle()
        world.edit(replicas=4)
        await world.settle()
        assert (status()["phase"], world.began_with, world.sizes) == (
            "Succeeded",
            [1536 * MI] * 3,
            ["1536Mi"] * 4,
        )

    MySQL(seed).play(scenario)


@MySQL.played
async def test_the_grown_size_outlives_the_only_claim(world):
    await world.create(GROWING | {"replicas": 1})
    await world.fill(800)
    world.lose_volume(FIRST)
    await world.until(lambda: len(world.began_with) == 2)
    assert world.began_with == [GI, 1536 * MI]


@MySQL.played
async def test_size_is_a_minimum(world):
    await world.create(GROWING)
    await world.fill(800)
    for size, expected in (("1200Mi", "1536Mi"), ("1800Mi", "1800Mi"), ("512Mi", "1800Mi")):
        world.edit(storage={"size": size})
        await world.settle()
        assert world.sizes == [expected] * 3


@MySQL.played
async def test_a_refusal_is_shown_holds_up_nothing_and_is_tried_again(world):
    await world.create(GROWING | {"replicas": 1})
    world.refuses = True
    await world.fill(800)
    assert "must support resize" in await world.says("GrowthRefused")
    assert (world.why["status"], world.sizes, world.events.count("GrowthRefused")) == ("True", ["1Gi"], 1)
    world.refuses = False
    await world.says("BelowMaxSize")
    assert world.sizes == ["1536Mi"]


@MySQL.played
async def test_a_slow_provider_is_shown_and_not_asked_again(world):
    await world.create(GROWING | {"replicas": 1})
    world.stalled = True
    await world.fill(750)
    await world.says("VolumeGrowing")
    await world.fill(900)
    assert "has not reached 1536Mi" in await world.says("GrowthDelayed")
    world.stalled = False
    await world.says("BelowMaxSize")
    assert world.events.count("GrowVolume") == 1


@pytest.mark.parametrize(
    ("file_system", "size", "reason"),
    [(50 * GI, "1Gi", "VolumeNotMeasured"), (GI, "1536Mi", "GrowthDelayed")],
)
def test_a_file_system_that_ignores_its_claim_causes_no_runaway(file_system, size, reason):
    async def scenario(world):
        world.file_system, world.used[""] = file_system, file_system * 3 // 4
        await world.create(SPEC | {"replicas": 1, "storage": {"size": "1Gi", "maxSize": "1Ti"}})
        await world.says(reason)
        assert world.sizes == [size]

    MySQL().play(scenario)


@MySQL.played
async def test_a_pilot_that_does_not_measure_is_named(world):
    world.measures = False
    await world.create(GROWING)
    assert "pilotage restart" in await world.says("VolumeNotMeasured")


@MySQL.played
async def test_a_restore_waits_for_volumes_that_hold_its_backup(world):
    world.open_store()
    world.backup = backup_jobs.manifest(
        world.kind, "8.4.0", [BackupPart(member="old-0", sha256="", size=3 * GI)]
    )
    world.stalled = True
    spec = SPEC | {"storage": {"size": "1Gi", "maxSize": "9Gi"}, "fromBackup": backup_jobs.GONE}
    world.put(world.kind, NAME, spec=spec)
    assert "The restore waits" in await world.waits("VolumeGrowing")
    assert not world.disks
    world.stalled = False
    await world.settle()
    assert world.sizes == ["5Gi"] * 3


@Search.played
async def test_each_search_pool_grows_by_its_own_storage(world):
    await world.found(
        search.pool("a", 1, "master", "data"),
        search.pool("b", 2, "data", storage=STORAGE),
        search.pool("c", 1, "data", storage=STORAGE),
    )
    world.used |= {"-a-": 750 * MI, "-b-1": 750 * MI}
    await world.settle()
    assert world.sizes == ["1Gi", "1536Mi", "1536Mi", "1Gi"]


@Ring.played
async def test_cassandra_keeps_half_of_a_volume_free(world):
    await world.found(cassandra.pool("a", 3, storage=STORAGE))
    await world.fill(490)
    assert world.sizes == ["1Gi"] * 3
    await world.fill(530)
    world.change("a", replicas=4)
    await world.settle()
    assert (world.sizes, world.began_with[-1]) == (["1536Mi"] * 4, 1536 * MI)


@MySQL.played
async def test_a_pod_that_has_reported_is_admitted_when_it_restarts_on_an_empty_volume(world):
    await world.create(GROWING)
    await world.fill(800)
    name = f"{BASE}-2"
    uid = world.api.get(kinds.POD, name)["metadata"]["uid"]
    world.kubelets.containers[uid].context.volume.data = None
    faults.kill_pilot(world, name)
    await world.until(lambda: len(world.disks) == 3)
    await world.settle()


@MySQL.played
async def test_a_policy_that_refuses_every_edit_of_a_claim_holds_up_no_repair(world):
    await world.create(GROWING)
    patch = world.api.patch

    def refuse(kind, name, body, *more, **options):
        if kind == kinds.CLAIM and "annotations" in body.get("metadata", {}):
            raise ApiError(403, "admission webhook denied the request: claims are frozen")
        return patch(kind, name, body, *more, **options)

    world.api.patch = refuse
    world.used[""] = 800 * MI
    await world.until(lambda: "claims are frozen" in world.why["message"])
    status = world.operate(replace={"member": f"{BASE}-2"})
    await world.until(lambda: status().get("phase") == "Succeeded")
    assert "claims are frozen" in await world.waits("GrowthRefused")
    world.api.patch = patch
    await world.settle()
    assert world.sizes == ["1536Mi"] * 3


@pytest.mark.parametrize(
    ("kind", "code"),
    [(kinds.CLAIM, 500), (kinds.CLAIM, 403), (kinds.CONFIG_MAP, 403)],
    ids=["webhook", "policy", "quota"],
)
def test_a_lasting_error_in_growth_is_in_the_condition_and_holds_up_no_repair(kind, code):
    async def scenario(world):
        await world.create(GROWING)
        verb = "patch" if kind == kinds.CLAIM else "create"
        write = getattr(world.api, verb)

        def refuse(written, *more, **options):
            if written == kind and ("pilotage.dev/growth" in str(more) or "growth.json" in str(more)):
                raise ApiError(code, "not today")
            return write(written, *more, **options)

        setattr(world.api, verb, refuse)
        world.used[""] = 800 * MI
        assert "not today" in await world.says("GrowthRefused")
        status = world.operate(replace={"member": f"{BASE}-2"})
        await world.until(lambda: status().get("phase") == "Succeeded")
        assert (world.growth["status"], world.growth["reason"]) == ("False", "GrowthRefused")
        setattr(world.api, verb, write)
        await world.settle()
        assert (world.sizes, world.growth["status"]) == (["1536Mi"] * 3, "True")

    MySQL().play(scenario)


@MySQL.played
async def test_a_new_member_starts_though_a_lasting_error_keeps_its_claim_small(world):
    await world.create(GROWING)
    await world.fill(800)
    patch = world.api.patch

    def refuse(kind, name, body, *more, **options):
        if kind == kinds.CLAIM and "annotations" in body.get("metadata", {}):
            raise ApiError(500, "failed calling webhook")
        return patch(kind, name, body, *more, **options)

    world.api.patch = refuse
    world.began_with.clear()
    world.operator.stop()  # So that the StatefulSet makes the claim, from its template.
    world.lose_volume(f"{BASE}-2")
    await asyncio.sleep(30)
    world.operator.start()
    await world.until(lambda: world.began_with == [GI])


@MySQL.played
async def test_a_restore_waits_for_a_resize_that_is_refused(world):
    world.open_store()
    world.backup = backup_jobs.manifest(
        world.kind, "8.4.0", [BackupPart(member="old-0", sha256="", size=3 * GI)]
    )
    world.refuses = True
    spec = SPEC | {"storage": {"size": "1Gi", "maxSize": "9Gi"}, "fromBackup": backup_jobs.GONE}
    world.put(world.kind, NAME, spec=spec)
    message = await world.waits("GrowthRefused")
    assert "The restore waits" in message and "must support resize" in message and not world.disks
    world.refuses = False
    await world.settle()
    assert world.sizes == ["5Gi"] * 3
