"""`pilotage restore --only`, with stand-ins for the primary and the copier."""

import json
import sys

import pytest

from pilotage.api import meta, mysql
from pilotage.api.restore import Manifest
from pilotage.cli import failover_watch
from pilotage.cli.restore import partial, source, target
from pilotage.cli.session import Session
from pilotage.kube import kinds
from tests.backup.test_repositories import OLD, SHOP

SPEC = {"version": "8.4", "storage": {"size": "1Gi"}, "binlogArchive": {"store": "vault"}}
HEALTHY = {"observedGeneration": 1, "conditions": [{"type": "Healthy", "status": "True"}]}
DONE = """print('{"done": true, "tables": [{"database": "d", "name": "t", "rows": 2, "undelete": "INSERT;"}]}')"""


class World:
    """What the primary answers and was asked, and the copier's program."""

    def __init__(self):
        self.answer, self.queries, self.copier, self.argv = "0 0", [], DONE, ()


@pytest.fixture
def world(api, monkeypatch):
    async def query(session, cluster, statements):
        world.queries.append(statements)
        return world.answer

    async def find(*_):
        manifest = Manifest(
            id=OLD, name="old", lineage=SHOP, version="8.4.2", started="", finished="", shares=()
        )
        return source.Source(manifest, {"name": "old"}, "old")

    def kubectl(session, *arguments):
        world.argv = arguments
        return [sys.executable, "-c", f"assert 'c2VjcmV0' in input()\n{world.copier}"]

    world = World()
    monkeypatch.setattr(target, "_query", query)
    monkeypatch.setattr(source, "find", find)
    monkeypatch.setattr(Session, "kubectl", kubectl)
    api.put(mysql.KIND, "shop", spec=SPEC)
    api.put(kinds.SECRET, "shop-mysql-admin", data={"password": "c2VjcmV0"})
    api.put(kinds.SERVICE, "shop-mysql-primary", spec={"selector": {meta.POD_NAME: "shop-mysql-0"}})
    condition = HEALTHY["conditions"][0] | {
        "reason": "",
        "message": "",
        "lastTransitionTime": "",
        "observedGeneration": 1,
    }
    api.outcome = HEALTHY | {"conditions": [condition]}
    return world


@pytest.fixture
def restore(cli, world):
    return lambda *flags: cli("restore", "shop", "--from", "old", "--only", "d.t", *flags)


def clusters(api):
    return sorted(api.store.objects[mysql.KIND])


def test_the_throwaway_cluster_is_owned_quiet_and_deleted(restore, world, api):
    result = restore()
    assert (result.code, result.out.splitlines()[::2]) == (0, ["Restored d.t: 2 row(s).", "INSERT;"])
    [created] = api.created
    assert (
        created["metadata"]["ownerReferences"][0]["name"] == "shop" and "binlogArchive" not in created["spec"]
    )
    assert (created["spec"]["version"], created["spec"]["deletionPolicy"]) == ("8.4.2", "Delete")
    assert clusters(api) == ["shop"] and "c2VjcmV0" not in str(world.argv)


@pytest.mark.parametrize(("answer", "cause"), [("1 0", "is read-only"), ("0 1", "d_restored.t exists")])
def test_a_target_that_cannot_take_the_table_is_refused_before_any_work(restore, world, api, answer, cause):
    world.answer = answer
    assert cause in restore().err and not api.created


@pytest.mark.parametrize("kind", [mysql.KIND, kinds.CLAIM])
def test_a_cluster_or_volume_with_the_throwaways_name_is_left_alone(restore, api, kind):
    api.put(kind, "shop-partial", {"labels": {meta.CLUSTER: "shop-partial", meta.ENGINE: "mysql"}}, spec=SPEC)
    assert "needs that name" in restore().err
    assert not api.created and api.store.get(kind, "shop-partial")


def test_a_copier_that_dies_leaves_no_staging_database(restore, world, api):
    world.copier = "raise SystemExit('Killed')"
    result = restore("-ojson")
    assert result.code == 1 and json.loads(result.out)["error"] == "The copier ended early: Killed."
    staging = api.created[0]["metadata"]["annotations"][partial.STAGING]
    assert world.queries[-1].endswith(f"DROP DATABASE IF EXISTS `{staging}`") and clusters(api) == ["shop"]


def test_a_failover_stops_the_copier(restore, world, api, monkeypatch):
    async def moved(*_):
        return "The primary moved."

    monkeypatch.setattr(failover_watch, "wait", moved)
    world.copier = """import sys; sys.stdin.read(); print('{"done": true, "error": "Interrupted."}')"""
    assert restore().err.endswith("The primary moved.\n") and clusters(api) == ["shop"]


def test_into_goes_with_only(cli):
    assert "it goes with --only" in cli("restore", "shop", "--from", "old", "--into", "d").err
