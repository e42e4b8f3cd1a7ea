"""Forecasts for clusters that are not at rest, or not there, and for those who may read little."""

from pilotage.api import backup, mysql
from pilotage.forecast.memory_api import STORAGE_CLASS
from pilotage.kube import kinds
from pilotage.kube.client import ApiError
from tests.forecast.edits import LABELLED, MYSQL, Outcome, said
from tests.forecast.simulated import apply, forecast
from tests.kube.fakes import FakeKube
from tests.sim.kubernetes.world import NAME
from tests.sim.mysql.world import BASE, MySQLWorld

LONE = MYSQL | {"replicas": 1}


class Restricted(FakeKube):
    """The client of someone who may read no Secret and no Node."""

    async def get(self, kind, namespace, name):
        if kind in (kinds.SECRET, kinds.NODE):
            raise ApiError(403, "forbidden")
        return await super().get(kind, namespace, name)


def steps(effects):
    return [
        (effect["type"], effect["subject"].removeprefix(f"{BASE}-"), effect["pending"]) for effect in effects
    ]


@MySQLWorld.played
async def test_pending_work_is_told_from_the_edits_own_and_from_what_it_cancels(world):
    await apply(world, MYSQL)
    world.operator.stop()
    world.edit(replicas=2)
    labelled = await forecast(world, MYSQL | LABELLED | {"replicas": 2})
    assert steps(labelled["effects"]) == [
        ("deleteVolume", "2", True),
        ("restart", "1", False),
        ("movePrimary", "0", False),
        ("restart", "0", False),
    ]
    assert [effect["irreversible"] for effect in labelled["effects"]] == [True, False, False, False]
    reverted = await forecast(world, MYSQL)
    assert (reverted["effects"], steps(reverted["cancelled"])) == ([], [("deleteVolume", "2", False)])

    paused = await forecast(world, MYSQL | {"replicas": 2, "paused": True})
    assert [(effect["type"], effect["after"]) for effect in paused["effects"]] == [("deleteVolume", "Paused")]


@MySQLWorld.played
async def test_a_broken_member_holds_a_roll_until_the_edit_replaces_its_pod(world):
    await apply(world, MYSQL)
    world.missing_images.add("typo")
    await apply(world, MYSQL | {"image": "typo"})
    configured = await forecast(world, MYSQL | {"image": "typo", "config": {"max_connections": 99}})
    assert said(configured, BASE) == Outcome(waits=world.why["reason"])
    assert configured["held"]["pending"]
    assert said(await forecast(world, MYSQL), BASE) == Outcome(restarted={"2"})


@MySQLWorld.played
async def test_retained_volumes_are_taken_back_with_their_version(world):
    await apply(world, LONE)
    world.api.delete(mysql.KIND, NAME)
    await world.until(lambda: not world.api.all(kinds.POD))
    again = await forecast(world, LONE)
    assert steps(again["effects"]) == [("start", "0", False)]
    assert f"retained data-{BASE}-0" in again["notes"][0]
    assert said(await forecast(world, LONE | {"version": "9.6.0"}), BASE) == Outcome(upgraded=True)
    assert (await forecast(world, LONE | {"version": "8.4.0"}))["held"]["reason"] == "DowngradeRefused"
    restored = await forecast(world, LONE | {"fromBackup": {"name": "nightly"}})
    assert "fromBackup is refused" in restored["held"]["message"]
    blind = await forecast(world, LONE, Restricted(world.api))
    assert any("an upgrade or a downgrade is not predicted" in note for note in blind["notes"])


@MySQLWorld.played
async def test_the_forecast_is_the_same_with_no_right_to_secrets_and_nodes(world):
    await apply(world, LONE)
    for change in ({}, {"version": "8.4.0"}, {"version": "9.6.0"}, {"tls": {"required": False}}):
        full = await forecast(world, LONE | change)
        assert await forecast(world, LONE | change, Restricted(world.api)) | {"notes": full["notes"]} == full
    user = {"users": [{"name": "app", "passwordSecret": {"name": "own"}}], "tls": {"serverSecret": "own"}}
    assumed = await forecast(world, LONE | user, Restricted(world.api))
    assert said(assumed, BASE) == Outcome(users_added={"app"})
    assert "You may not get the Secret own, so it is taken to exist and be usable." in assumed["notes"]


@MySQLWorld.played
async def test_what_is_outside_the_spec_counts(world):
    await apply(world, LONE)
    pinned = await forecast(
        world, LONE | {"version": "9.7"}, pinned={"mysql": ("9.7.9",)}, registry="own.example"
    )
    assert steps(pinned["effects"]) == [("restart", "0", False), ("upgrade", "9.7.9", False)]
    assert (await forecast(world, LONE, registry="own.example"))["effects"] == []

    unknown = await forecast(world, LONE | {"config": {"loose_of_a_plugin": 1}})
    assert said(unknown, BASE) == Outcome(restarted={"0"})
    assert "Only the server knows if loose_of_a_plugin needs a restart. It is taken to." in unknown["notes"]

    world.put(kinds.SECRET, "taken")
    clash = await forecast(world, LONE | {"users": [{"name": "app", "secretName": "taken"}]})
    assert said(clash, BASE) == Outcome(waits="NameClash")

    claim = {"spec": {"accessModes": ["ReadWriteMany"]}, "status": {"phase": "Bound"}}
    more = [
        (kinds.CLAIM, {"metadata": {"name": "shared"}} | claim),
        (backup.STORE, {"metadata": {"name": "vault"}, "spec": {"claim": "shared"}}),
    ]
    mounted = await forecast(world, LONE | {"binlogArchive": {"store": "vault"}}, more=more)
    assert said(mounted, BASE) == Outcome(restarted={"0"})

    world.operator.stop()
    world.operate(restart={})
    assert steps((await forecast(world, LONE))["effects"]) == [("restart", "0", True)]


@MySQLWorld.played
async def test_a_class_that_cannot_expand_holds_a_larger_volume(world):
    await apply(world, LONE)
    world.put(STORAGE_CLASS, "standard")
    fixed = await forecast(world, LONE | {"storage": {"size": "2Gi"}})
    assert fixed["effects"] == []
    assert "lacks allowVolumeExpansion" in fixed["held"]["message"]


@MySQLWorld.played
async def test_a_restore_is_forecast_up_to_where_it_begins(world):
    spec = LONE | {"fromBackup": {"store": "vault", "cluster": {"namespace": "old", "name": "db"}}}
    assert said(await forecast(world, spec), BASE) == Outcome(waits="StoreMissing")
    world.open_store()
    found = await forecast(world, spec)
    assert (steps(found["effects"]), found["held"]) == (
        [("createVolume", "0", False), ("restore", NAME, False)],
        None,
    )


@MySQLWorld.played
async def test_a_restart_is_forecast_for_after_the_maintenance_window_opens(world):
    spec = LONE | {"maintenance": {"schedule": "0 12 * * *", "duration": "1h"}}
    await apply(world, spec)
    found = await forecast(world, spec | LABELLED)
    assert [(effect["type"], effect["after"]) for effect in found["effects"]] == [
        ("restart", "AwaitingWindow")
    ]
    assert [wait["reason"] for wait in found["waits"]] == ["AwaitingWindow"] and not found["held"]
    assert found["waits"][0]["until"].endswith("T12:00:00Z")
    assert found["waits"][0]["until"] in found["waits"][0]["message"]

    mixed = await forecast(world, spec | LABELLED | {"config": {"max_connections": 99}, "version": "8.4.0"})
    assert [(effect["type"], effect["after"]) for effect in mixed["effects"]] == [
        ("configure", ""),
        ("restart", "AwaitingWindow"),
    ]
    assert mixed["held"]["reason"] == "DowngradeRefused"

    opened = await forecast(
        world, spec | LABELLED | {"maintenance": {"schedule": "* * * * *", "duration": "1h"}}
    )
    assert (said(opened, BASE), opened["waits"]) == (Outcome(restarted={"0"}), [])
    assert any("window is open" in note for note in opened["notes"])
