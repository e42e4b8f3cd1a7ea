"""The Writer changes only a cluster's own objects, and only when they differ."""

import pytest

from pilotage.api import meta
from pilotage.api.cluster import SecretKey
from pilotage.cluster.engine import Credential
from pilotage.cluster.security import credentials
from pilotage.cluster.writer import Clash
from pilotage.kube import kinds
from tests.cluster.parts import NAMING, blueprint, writer
from tests.sim.kubernetes.restore import recreate


def config_map(**data):
    return {"metadata": NAMING.owned("a"), "data": data}


async def test_what_is_there_is_not_written_again_even_by_a_new_operator():
    first = writer()
    written = await first.ensure(kinds.CONFIG_MAP, config_map(a="1"))
    await first.ensure(kinds.CONFIG_MAP, config_map(a="1"))
    first.kube.store.put(kinds.CONFIG_MAP, written | {"defaulted": True})
    await writer(first.kube).ensure(kinds.CONFIG_MAP, config_map(a="1"))
    assert len(first.kube.writes) == 1


async def test_an_object_that_the_watch_has_yet_to_bring_is_in_the_next_view():
    one = writer()
    one.kube.store.put(kinds.CONFIG_MAP, config_map(a="1"))
    await one.find(kinds.CONFIG_MAP, "a")
    assert "a" in one.caches.get(kinds.CONFIG_MAP, NAMING.key)


async def test_an_object_that_has_lost_a_watched_label_gets_it_back():
    one = writer()
    one.kube.store.put(kinds.CONFIG_MAP, config_map(a="1"))
    one.kube.store.patch(kinds.CONFIG_MAP, "a", {"metadata": {"labels": {meta.CLUSTER: None}}})
    assert (await one.ensure(kinds.CONFIG_MAP, config_map(a="1")))["metadata"]["labels"] == NAMING.labels


async def test_a_value_that_the_server_rewrites_is_written_once():
    one = writer()
    apply = one.kube.apply
    one.kube.apply = lambda kind, body: apply(kind, body | {"data": {"cpu": "500m"}})
    for _ in range(2):
        await one.ensure(kinds.CONFIG_MAP, config_map(cpu="0.5"))
    assert len(one.kube.writes) == 1


async def test_a_dropped_field_is_removed_and_an_edit_is_undone():
    one = writer()
    await one.ensure(kinds.CONFIG_MAP, config_map(a="1", b="2"))
    written = await one.ensure(kinds.CONFIG_MAP, config_map(a="1"))
    assert written["data"] == {"a": "1"}
    one.caches.put(
        kinds.CONFIG_MAP, one.kube.store.put(kinds.CONFIG_MAP, written | {"data": {"a": "edited"}})
    )
    assert (await one.ensure(kinds.CONFIG_MAP, config_map(a="1")))["data"] == {"a": "1"}


async def test_an_object_that_a_restore_creates_between_the_read_and_the_write_keeps_no_old_field():
    one = writer()
    get = one.kube.get

    async def get_then_restore(*arguments):
        found = await get(*arguments)
        recreate(one.kube.store, kinds.CONFIG_MAP, config_map(a="0", withdrawn="0"))
        return found

    one.kube.get = get_then_restore
    assert (await one.ensure(kinds.CONFIG_MAP, config_map(a="1")))["data"] == {"a": "1"}


@pytest.mark.parametrize("labels", [{}, NAMING.labels | {meta.CLUSTER_ID: "another"}])
@pytest.mark.parametrize("verb", ["ensure", "create"])
async def test_a_foreign_object_is_left_alone(verb, labels):
    one = writer()
    one.kube.store.put(kinds.CONFIG_MAP, {"metadata": {"name": "a", "labels": labels}})
    with pytest.raises(Clash, match="ConfigMap a "):
        await getattr(one, verb)(kinds.CONFIG_MAP, config_map())
    assert not one.kube.writes


async def test_the_metadata_of_a_secret_tells_nothing_of_its_values():
    one, other = [
        await writer().ensure(kinds.SECRET, {"metadata": NAMING.owned("a"), "data": {"password": value}})
        for value in ("YQ==", "Yg==")
    ]
    assert one["metadata"] == other["metadata"]


async def test_a_secrets_new_value_is_written():
    one = writer()
    for value in ("YQ==", "Yg=="):
        written = await one.ensure(kinds.SECRET, {"metadata": NAMING.owned("a"), "data": {"password": value}})
    assert written["data"] == {"password": "Yg=="}


@pytest.mark.parametrize("how", ["source", "clash"])
async def test_a_password_that_is_still_needed_is_not_deleted(how):
    one = writer()
    await credentials.ensure_users(one, blueprint(Credential(secret="old", username="a", service="s")), b"")
    if how == "clash":
        one.kube.store.put(kinds.SECRET, {"metadata": {"name": "new"}})
    source = SecretKey(name="old") if how == "source" else None
    await credentials.ensure_users(
        one, blueprint(Credential(secret="new", username="a", service="s", source=source)), b""
    )
    assert one.kube.store.get(kinds.SECRET, "old")
