"""Maintenance windows, for every engine: what waits, what does not, and where a rollout stops."""

import asyncio
import json
from datetime import timedelta

import msgspec
import pytest

from pilotage.api import meta, times
from pilotage.kube import kinds
from pilotage.kube.views import Pod
from tests.sim.cassandra.world import RingWorld
from tests.sim.kubernetes import faults
from tests.sim.kubernetes.pooled import NOWHERE
from tests.sim.kubernetes.world import NAME
from tests.sim.mysql.pilot import STATIC
from tests.sim.mysql.world import SPEC, MySQLWorld
from tests.sim.search.world import SearchWorld, pool

CLOSED = {"schedule": "0 12 * * *", "duration": "1h"}  # A world begins just after midnight.
OPEN = {"schedule": "0 0 * * *", "duration": "6h"}
LABELLED = {"metadata": {"labels": {"team": "a"}}}


class MySQL(MySQLWorld):
    old, patch, series, setting = "8.4.0", "8.4.2", "9.1.0", {STATIC: 2}

    async def begin(self, window):
        await self.create(SPEC | {"version": self.old, "maintenance": window})

    def grow(self):
        self.edit(replicas=4)


class Search(SearchWorld):
    old, patch, setting = "2.19.1", "2.19.2", {"thread_pool.write.size": 2}

    async def begin(self, window):
        await self.found(pool("n", 3, "master", "data"))
        self.edit(maintenance=window)
        await self.settle()

    def grow(self):
        self.edit(nodePools=[pool("n", 3, "master", "data"), pool("more", 1, "data")])


class Ring(RingWorld):
    old, patch, setting = "5.0.1", "5.0.2", {"concurrent_reads": 9}

    async def begin(self, window):
        await self.found({"name": "a", "replicas": 3}, version=self.old, maintenance=window)
        await self.settle()

    def grow(self):
        self.change("a", replicas=4)

    def unsettled(self):
        """Allow the snapshots of an upgrade whose storage format waits."""
        waits = "the new storage format" in self.why["message"]
        left = super().unsettled()
        return "" if waits and "has a snapshot" in left else left


def on(*worlds):
    """Turn a scenario into a test for each of these worlds."""

    def decorate(scenario):
        @pytest.mark.parametrize("world", worlds)
        def test(world):
            world().play(scenario)

        return test

    return decorate


everywhere = on(MySQL, Search, Ring)


def pods(world):
    return world.kubelets.runs()


def versions(world):
    return sorted(
        pod["spec"]["containers"][0]["image"].rpartition(":")[2] for pod in world.api.all(kinds.POD)
    )


def labelled(world):
    return sum("team" in pod["metadata"]["labels"] for pod in world.api.all(kinds.POD))


def apply_now(world):
    generation = str(world.resource["metadata"]["generation"])
    world.api.patch(world.kind, NAME, {"metadata": {"annotations": {meta.APPLY_NOW: generation}}})


async def rests(world, reason):
    """Wait until the cluster is Healthy and causes no writes, and check the reason."""
    await world.settle()
    assert (world.why["reason"], world.resource["status"]["phase"]) == (reason, "Healthy")
    assert ("maintenance" in world.resource["status"]) == (reason == "AwaitingWindow")


async def close_after(world, event):
    """Close the window as soon as the operator records this Event."""

    def close(kind, _, body, by):
        if kind == kinds.EVENT and body["reason"] == event and not closed:
            closed.append(True)
            world.edit(maintenance=CLOSED)

    closed = []
    world.api.observers.append(close)
    await world.until(lambda: closed)


@everywhere
async def test_an_edit_waits_for_its_window_and_then_rolls(world):
    await world.begin(CLOSED)
    before = pods(world)
    opens = (world.moment() + timedelta(minutes=3)).replace(second=0, microsecond=0)
    window = {"schedule": f"{opens.minute} {opens.hour} * * *", "duration": "1h"}
    world.edit(maintenance=window, version=world.patch, podTemplate=LABELLED, config=world.setting)
    await rests(world, "AwaitingWindow")
    status = world.resource["status"]["maintenance"]
    assert status["until"] == times.text(opens) and status["until"] in world.why["message"]
    assert [change.partition(" for ")[0] for change in status["waiting"]] == [
        f"the upgrade to {world.patch}",
        "a new pod spec",
        "new settings",
    ]
    assert world.api.all(kinds.BUDGET)[0]["spec"]["maxUnavailable"] == 1
    writes = world.writes
    await asyncio.sleep(opens.timestamp() - world.now - 1)
    assert (pods(world), world.writes) == (before, writes)
    await world.until(lambda: world.writes > writes, patience=3)
    await rests(world, "Converged")
    assert (versions(world), labelled(world)) == ([world.patch] * 3, 3)


@everywhere
async def test_faults_restarts_and_scaling_go_ahead_and_bring_no_edit_forward(world):
    await world.begin(CLOSED)
    world.edit(version=world.patch, podTemplate=LABELLED)
    await rests(world, "AwaitingWindow")
    for fault in (faults.kill_pilot, faults.delete_pod):
        fault(world, min(pods(world)))
        await rests(world, "AwaitingWindow")
    before, restart = pods(world), world.operate(restart={})
    await rests(world, "AwaitingWindow")
    assert restart()["phase"] == "Succeeded" and not {*before.values()} & {*pods(world).values()}
    world.grow()
    await rests(world, "AwaitingWindow")
    assert versions(world) == [world.old] * 4
    assert labelled(world) == isinstance(world, Search)  # A new pool has no earlier pod spec.


@on(Search, Ring)
async def test_a_restart_operation_gives_no_member_the_settings_that_wait(world):
    await world.begin(CLOSED)
    world.edit(config=world.setting)
    restart = world.operate(restart={})
    await rests(world, "AwaitingWindow")
    assert restart()["phase"] == "Succeeded" and "Configure" not in world.events


@everywhere
async def test_now_covers_the_edits_so_far_and_no_later_one(world):
    await world.begin(CLOSED)
    world.edit(podTemplate=LABELLED)
    apply_now(world)
    await rests(world, "Converged")
    assert labelled(world) == 3 and not world.resource["metadata"].get("annotations")
    before = pods(world)
    apply_now(world)
    world.edit(version=world.patch)
    await rests(world, "AwaitingWindow")
    assert pods(world) == before and "has no effect" in world.why["message"]


@everywhere
async def test_a_rollout_stops_between_members_when_the_window_ends(world):
    await world.begin(CLOSED)
    opens = (world.moment() + timedelta(minutes=1)).replace(second=0, microsecond=0)
    world.edit(maintenance={"schedule": f"{opens.minute} {opens.hour} * * *", "duration": "1m"})
    await asyncio.sleep(opens.timestamp() + 50 - world.now)
    world.edit(podTemplate=LABELLED)
    await world.until(lambda: "RestartMember" in world.events)
    faults.mute(world, 15)  # So the first member is back only after the end.
    await asyncio.sleep(15)
    await rests(world, "AwaitingWindow")
    assert labelled(world) == 1 and "Switchover" not in world.events


@everywhere
async def test_a_broken_member_takes_a_revert_outside_the_window(world):
    await world.begin(OPEN)
    world.edit(podTemplate=NOWHERE)
    await close_after(world, "RestartMember")
    await world.waits("Unschedulable")
    world.edit(podTemplate=None, version=world.patch)
    await rests(world, "AwaitingWindow")
    assert versions(world) == [world.old] * 3


@everywhere
async def test_an_upgrade_that_no_member_has_begun_leaves_the_template_with_the_window(world):
    await world.begin(OPEN)
    world.edit(version=world.patch)
    await close_after(world, "UpdateVersion")
    await rests(world, "AwaitingWindow")
    faults.delete_pod(world, min(pods(world)))
    await rests(world, "AwaitingWindow")
    assert versions(world) == [world.old] * 3


@on(MySQL, Ring)
async def test_a_patch_upgrade_stops_half_done(world):
    await world.begin(OPEN)
    world.edit(version=world.patch)
    await close_after(world, "RestartMember")
    await rests(world, "AwaitingWindow")
    assert versions(world) == [world.old, world.old, world.patch]


@on(MySQL, Search)
async def test_an_upgrade_that_would_prevent_repairs_is_finished(world):
    await world.begin(OPEN)
    wanted = getattr(world, "series", world.patch)
    world.edit(version=wanted)
    await close_after(world, "RestartMember")
    await rests(world, "Converged")
    assert versions(world) == [wanted] * 3


@on(Ring)
async def test_a_ring_changes_series_in_whole_rounds(world):
    world.old = "4.1"
    await world.begin(CLOSED)
    world.edit(version="5.0")
    await rests(world, "AwaitingWindow")
    assert "UpgradeBegun" not in world.events
    for event, restarts in (("RestartMember", 3), ("StorageFormat", 6)):
        world.edit(maintenance=OPEN)
        await close_after(world, event)
        await rests(world, "AwaitingWindow")
        assert world.resource["status"]["maintenance"]["waiting"] == ["the new storage format"]
        assert world.events.count("RestartMember") == restarts
        assert len({(disk.version, disk.mode) for disk in world.disks}) == 1
    world.edit(maintenance=OPEN)
    await close_after(world, "StorageFormat")
    await rests(world, "Converged")
    assert {(disk.version[0], disk.mode) for disk in world.disks} == {(5, "NONE")}


@on(MySQL)
async def test_dynamic_settings_apply_at_once_and_only_one_replica_holds_a_static_one(world):
    await world.begin(CLOSED)
    before = pods(world)

    def given(name):
        return [pilot.name for pilot in world.pilots.values() if name in pilot.orders.settings]

    world.edit(config={"max_connections": 99, STATIC: 2})
    await rests(world, "AwaitingWindow")
    assert len(given("max_connections")) == 3
    assert len(given(STATIC)) == 1 and world.record.primary not in given(STATIC)
    world.edit(config={STATIC: None})
    await rests(world, "Converged")
    assert (given(STATIC), pods(world)) == ([], before)


@on(MySQL)
async def test_the_primary_stays_at_the_windows_end_unless_a_person_or_a_drain_moves_it(world):
    await world.begin(OPEN)
    primary = world.record.primary
    world.edit(podTemplate=LABELLED)
    await world.until(lambda: world.events.count("RestartMember") == 2)
    world.edit(maintenance=CLOSED)
    await rests(world, "AwaitingWindow")
    assert (world.record.primary, labelled(world)) == (primary, 2)
    switchover = world.operate(switchover={})
    await rests(world, "AwaitingWindow")
    assert switchover()["phase"] == "Succeeded" and world.record.primary != primary
    primary = world.record.primary
    node = world.api.get(kinds.POD, primary)["spec"]["nodeName"]
    world.api.patch(kinds.NODE, node, {"spec": {"unschedulable": True}})
    await rests(world, "AwaitingWindow")
    assert world.record.primary != primary


@on(MySQL)
async def test_a_rotation_does_not_wait(world):
    await world.begin(CLOSED)
    world.edit(podTemplate=LABELLED)
    before, rotation = (
        pods(world),
        world.operate(rotate={"authority": True, "passwords": True, "overlap": "0s"}),
    )
    await rests(world, "AwaitingWindow")
    assert (rotation()["phase"], pods(world)) == ("Succeeded", before)


@on(MySQL)
async def test_a_backup_says_that_its_claim_is_mounted_in_the_window(world):
    await world.begin(CLOSED)
    world.put(
        kinds.CLAIM,
        "backups",
        spec={"accessModes": ["ReadWriteMany"], "resources": {"requests": {"storage": "1Gi"}}},
    )
    world.api.patch(
        kinds.CLAIM, "backups", {"status": {"phase": "Bound", "capacity": {"storage": "1Gi"}}}, "status"
    )
    world.open_store(claim="backups")
    backup = world.back_up("first")
    await rests(world, "AwaitingWindow")
    assert "pilotage apply-now db" in backup()["message"]
    apply_now(world)
    await rests(world, "Converged")
    assert "window" not in backup()["message"]
    volumes = [volume for pod in world.api.all(kinds.POD) for volume in pod["spec"]["volumes"]]
    assert [volume.get("persistentVolumeClaim") for volume in volumes].count({"claimName": "backups"}) == 3


@on(MySQL)
async def test_editing_the_window_restarts_nothing_and_taking_it_out_ends_the_wait(world):
    await world.begin(CLOSED)
    before = pods(world)
    for window in (OPEN, None, CLOSED):
        world.edit(maintenance=window)
        await rests(world, "Converged")
    assert pods(world) == before
    world.edit(maintenance={"timeZone": "Europe/Olso"})
    assert "spec.maintenance.timeZone: 'Europe/Olso'" in await world.waits("InvalidSpec")
    world.edit(maintenance=None, podTemplate=LABELLED)
    await rests(world, "Converged")
    assert labelled(world) == 3


@everywhere
async def test_a_window_that_passes_while_stopped_brings_no_upgrade_to_a_later_start(world):
    await world.begin(OPEN)
    world.edit(stopped=True, version=world.patch)
    await world.waits("Stopped")
    world.edit(maintenance=CLOSED)
    await world.waits("Stopped")
    world.edit(stopped=False)
    await rests(world, "AwaitingWindow")
    assert versions(world) == [world.old] * 3


@everywhere
async def test_a_member_whose_image_cannot_be_pulled_recovers_when_the_version_is_corrected(world):
    await world.begin(OPEN)
    mistyped = world.old.rpartition(".")[0] + ".99"
    image = world.api.all(kinds.POD)[0]["spec"]["containers"][0]["image"]
    world.missing_images.add(image.replace(world.old, mistyped))
    world.edit(version=mistyped)
    await close_after(world, "RestartMember")
    await world.waits("ImagePullBackOff")
    world.edit(version=world.patch)
    await rests(world, "AwaitingWindow")
    assert versions(world) == [world.old] * 3


@everywhere
async def test_an_upgrade_leaves_the_template_though_a_member_is_not_ready(world):
    await world.begin(OPEN)
    name = max(pods(world))
    node = faults.crash_node(world, name)
    await world.until(lambda: not msgspec.convert(world.api.get(kinds.POD, name), Pod).ready)
    world.edit(version=world.patch)
    await close_after(world, "UpdateVersion")
    await asyncio.sleep(10)
    faults.delete_pod(world, name)
    faults.boot_node(world, node)
    await rests(world, "AwaitingWindow")
    assert versions(world) == [world.old] * 3


@everywhere
async def test_an_upgrade_leaves_the_template_of_a_cluster_that_stopped_before_any_restart(world):
    await world.begin(OPEN)

    def stop(kind, _, body, by):
        if kind == kinds.EVENT and body["reason"] == "UpdateVersion" and not stopped:
            stopped.append(True)
            world.edit(stopped=True)

    stopped = []
    world.api.observers.append(stop)
    world.edit(version=world.patch)
    await world.waits("Stopped")
    world.edit(maintenance=CLOSED)
    await world.waits("Stopped")
    world.edit(stopped=False)
    await rests(world, "AwaitingWindow")
    assert versions(world) == [world.old] * 3


@on(Search)
async def test_an_upgrade_stays_in_the_template_once_a_pod_has_it_though_it_has_not_reported(world):
    await world.begin(OPEN)
    world.edit(version=world.patch)
    await world.until(lambda: "RestartMember" in world.events)
    faults.mute(world, 60)
    await world.until(lambda: world.patch in versions(world))
    world.edit(maintenance=CLOSED)
    await rests(world, "Converged")
    assert (versions(world), world.events.count("UpdateVersion")) == ([world.patch] * 3, 1)


@on(Ring)
async def test_snapshots_of_an_earlier_window_are_taken_again(world):
    world.old = "4.1"
    await world.begin(OPEN)
    world.edit(version="5.0")
    await world.until(lambda: any(disk.snapshots for disk in world.disks))
    earlier = {tag for disk in world.disks for tag in disk.snapshots}
    await close_after(world, "UpdateVersion")
    await asyncio.sleep(60)
    world.edit(maintenance=OPEN)
    await world.until(lambda: "RestartMember" in world.events)
    assert earlier and all(disk.snapshots - earlier for disk in world.disks)
    await rests(world, "Converged")


@on(MySQL)
async def test_a_backup_names_the_window_when_only_the_template_has_its_claim(world):
    await world.begin(OPEN)
    size = {"storage": "1Gi"}
    world.put(
        kinds.CLAIM, "backups", spec={"accessModes": ["ReadWriteMany"], "resources": {"requests": size}}
    )
    world.api.patch(kinds.CLAIM, "backups", {"status": {"phase": "Bound", "capacity": size}}, "status")
    world.open_store(claim="backups")
    backup = world.back_up("first")
    await close_after(world, "UpdateNodePool")
    await rests(world, "AwaitingWindow")
    assert "maintenance window" in backup()["message"] and "pilotage apply-now db" in backup()["message"]


@on(MySQL)
async def test_services_take_a_new_port_at_once_and_lead_to_the_port_that_waits(world):
    await world.begin(CLOSED)
    world.edit(port=3307)
    await rests(world, "AwaitingWindow")
    [(port, target)] = {
        (entry["port"], entry["targetPort"])
        for service in world.api.all(kinds.SERVICE)
        for entry in service["spec"]["ports"]
    }
    reached = [
        entry["containerPort"]
        for pod in world.api.all(kinds.POD)
        for entry in pod["spec"]["containers"][0]["ports"]
        if entry["name"] == target
    ]
    assert (port, reached) == (3307, [3306] * 3)


@on(Search)
async def test_a_new_pool_takes_no_image_from_a_retired_one(world):
    await world.begin(CLOSED)
    world.edit(version=world.patch)
    await rests(world, "AwaitingWindow")
    world.operator.stop()
    [present] = world.api.all(kinds.STATEFUL_SET)
    retired = json.loads(json.dumps(present).replace(world.old, "2.18.0"))
    metadata = {key: retired["metadata"][key] for key in ("labels", "annotations", "ownerReferences")}
    source = json.loads(metadata["annotations"][meta.POOL_SPEC]) | {"name": "a"}
    metadata["annotations"][meta.POOL_SPEC] = json.dumps(source)
    metadata["name"] = present["metadata"]["name"].removesuffix("n") + "a"
    world.api.create(kinds.STATEFUL_SET, {"metadata": metadata, "spec": retired["spec"] | {"replicas": 0}})
    world.grow()
    world.operator.start()
    await world.until(lambda: len(pods(world)) == 4)
    assert versions(world) == [world.old] * 4


@everywhere
async def test_the_budget_of_a_paused_cluster_follows_its_members(world):
    def allowed():
        return world.api.all(kinds.BUDGET)[0]["spec"]["maxUnavailable"]

    await world.begin(None)
    node = faults.crash_node(world, max(world.api.objects[kinds.POD]))
    await world.until(lambda: not allowed())
    world.edit(paused=True)
    await world.waits("Paused")
    faults.boot_node(world, node)
    await world.until(allowed)
