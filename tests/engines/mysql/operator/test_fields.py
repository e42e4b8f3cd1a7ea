"""No field of the spec is accepted and then ignored."""

import pytest
from msgspec import inspect

from pilotage.api import mysql
from pilotage.engines.mysql import record
from pilotage.engines.mysql.operator.engine import MySQL
from pilotage.kube import kinds
from tests.engines.mysql.operator.scene import SPEC
from tests.operator.fields import COMMON, Operated, changed, created, leaves

USER = {
    "name": "app",
    "grants": [{"database": "a", "privileges": ["SELECT"]}],
    "passwordSecret": {"name": "s"},
}
BASE = SPEC | {"users": [USER], "databases": [{"name": "a"}]}
CHANGES = COMMON | {
    "version": "8.4.0",
    "config": {"max_connections": 9},
    "tls.required": True,
    "replicas": 1,
    "port": 3307,
    "databases.name": "b",
    "users.grants.database": "b",
    "users.grants.privileges": ["INSERT"],
    "services.primary.type": "NodePort",
    "services.primary.annotations": {"a": "b"},
    "services.replicas.type": "NodePort",
    "services.replicas.annotations": {"a": "b"},
    "failover.timeout": "9s",
    "replicaOf.host": "other",
    "replicaOf.port": 1,
    "replicaOf.credentialsSecret": "other",
    "replicaOf.caSecret": "other",
    "replicaOf.seed": "Manual",
    "replicaOf.epoch": 1,
    "replicaOf.clusterIDs": ["a"],
    "binlogArchive.store": "vault",
    "fromBackup.time": "2030-01-01T00:00:00Z",
}


def test_every_field_is_tried():
    assert sorted(CHANGES) == sorted(leaves(inspect.type_info(mysql.MySQLSpec)))


async def test_the_same_spec_makes_the_same():
    assert await created(MySQL(), BASE) == await created(MySQL(), BASE)


@pytest.mark.parametrize("path", CHANGES)
async def test_a_field_has_an_effect(path):
    base = BASE | {"replicaOf": {"host": "a", "credentialsSecret": "a"}} if "replicaOf" in path else BASE
    assert await created(MySQL(), changed(base, path, CHANGES[path])) != await created(MySQL(), base)


async def test_a_pass_that_finds_nothing_new_writes_nothing():
    cluster = await Operated(MySQL(), SPEC).settle()
    cluster.kube.writes.clear()
    await cluster.settle()
    assert cluster.kube.writes == []


async def test_a_record_of_a_later_format_shows_in_status():
    cluster = await Operated(MySQL(), SPEC).settle()
    lease = cluster.kube.objects[kinds.LEASE, "x-mysql"]
    lease["metadata"]["annotations"][record.ANNOTATION] = '{"format":2}'
    cluster.put(kinds.LEASE, lease)
    await cluster.settle()
    assert "newer Pilotage" in str(cluster.body["status"])
