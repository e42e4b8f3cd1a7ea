"""A reconciliation that fails says so, wherever it fails."""

import json

import pytest

from pilotage.api import meta
from pilotage.backup import orders
from pilotage.engines.cassandra.operator.engine import Cassandra
from pilotage.engines.mysql.operator.engine import MySQL
from pilotage.kube import kinds
from pilotage.kube.client import ApiError
from tests.cluster.operated import Operated
from tests.kube.store import plain

SPEC = {"version": "5.0.8", "storage": {"size": "1Gi"}, "nodePools": [{"name": "a", "replicas": 1}]}


@pytest.mark.parametrize(("code", "logged"), [(403, True), (409, False)])
async def test_an_error_in_writing_status_is_logged_unless_it_is_transient(caplog, code, logged):
    cluster = Operated(MySQL(), {"version": "8.4", "storage": {"size": "1Gi"}})
    request = cluster.kube.apply

    async def refusing(kind, body, subresource=""):
        if subresource:
            raise ApiError(code, "status is refused")
        return await request(kind, body)

    cluster.kube.apply = refusing
    with pytest.raises(ApiError):
        await cluster.settle()
    assert ("status is refused" in caplog.text) == logged


async def damage(kind, name, change, paused=False):
    """Return a settled cluster after `change` has been made to one of its objects."""
    cluster = await Operated(Cassandra(), SPEC).settle()
    (body,) = (plain(body) for body in cluster.store.all(kind) if name in body["metadata"]["name"])
    change(body)
    cluster.put(kind, body)
    cluster.put(cluster.kind, cluster.body | {"spec": SPEC | {"paused": paused}})
    return await cluster.settle()


@pytest.mark.parametrize("paused", [False, True])
@pytest.mark.parametrize(("text", "cause"), [("{", "is damaged"), ('{"format":2}', "has format 2")])
async def test_a_record_that_cannot_be_read_is_named_in_a_condition(text, cause, paused):
    def change(body):
        body["data"] = dict.fromkeys(body["data"], text)

    cluster = await damage(kinds.CONFIG_MAP, "-record", change, paused)
    assert f"The ConfigMap x-cassandra-record {cause}" in str(cluster.body["status"]["conditions"])


async def test_a_damaged_pool_is_named_in_a_condition():
    cluster = await damage(
        kinds.STATEFUL_SET, "", lambda body: body["metadata"]["annotations"].update({meta.POOL_SPEC: "{"})
    )
    assert f"{meta.POOL_SPEC} of the StatefulSet x-cassandra" in str(cluster.body["status"]["conditions"])


async def test_damaged_orders_for_backups_are_written_anew_with_an_event():
    cluster, events = await Operated(Cassandra(), SPEC).settle(), []
    metadata = cluster.store.get(kinds.CONFIG_MAP, "x-cassandra-record")["metadata"]
    metadata = metadata | {"name": "x-cassandra-backup", "uid": "backup"}
    cluster.put(kinds.CONFIG_MAP, {"metadata": metadata, "data": {orders.KEY: "{"}})
    create = cluster.kube.create

    async def noting(kind, body):
        events.append(body.get("message", ""))
        return await create(kind, body)

    cluster.kube.create = noting
    await cluster.settle()
    assert json.loads(cluster.store.get(kinds.CONFIG_MAP, "x-cassandra-backup")["data"][orders.KEY]) == {}
    assert any("The ConfigMap x-cassandra-backup is damaged" in event for event in events)


async def test_a_damaged_rotation_is_named_in_a_condition():
    cluster = await damage(
        kinds.SECRET, "-admin", lambda body: body["metadata"]["annotations"].update({meta.ROTATION: "{"})
    )
    assert "The rotation on the Secret x-cassandra-admin is damaged" in str(
        cluster.body["status"]["conditions"]
    )
