"""No field of the spec is accepted and then ignored."""

import pytest
from msgspec import inspect

from pilotage.api import cassandra
from pilotage.engines.cassandra.operator.engine import Cassandra
from pilotage.kube import kinds, secrets
from pilotage.operator import record
from tests.operator.fields import COMMON, Operated, changed, created, leaves
from tests.sim.cassandra.world import RingWorld

SIZE = {"size": "1Gi"}
BASE = {
    "version": "5.0",
    "storage": SIZE,
    "nodePools": [{"name": "a", "replicas": 1, "storage": SIZE}, {"name": "b", "replicas": 1}],
    "users": [
        {
            "name": "app",
            "grants": [{"keyspace": "*", "privileges": ["SELECT"]}],
            "passwordSecret": {"name": "s"},
        }
    ],
}
PER_POOL = {
    path: value for path, value in COMMON.items() if path.startswith(("resources", "podTemplate", "storage"))
}
CHANGES = COMMON | {
    **{f"nodePools.{path}": value for path, value in PER_POOL.items()},
    "version": "4.1",
    "config": {"concurrent_reads": 9},
    "tls.required": False,
    "nodePools.name": "c",
    "nodePools.replicas": 2,
    "nodePools.datacenter": "east",
    "nodePools.rack": "r1",
    "nodePools.config": {"concurrent_reads": 9},
    "services.client.type": "NodePort",
    "services.client.annotations": {"a": "b"},
}
# These show only in orders that are given once pilots report.
ONCE_RUNNING = {
    "clusterName": ("Our ring", "'cluster': 'Our ring'"),
    "repair.schedule": ("5 4 * * *", "'schedule': '5 4 * * *'"),
    "users.grants.keyspace": ("system_traces", "'keyspace': 'system_traces'"),
    "users.grants.privileges": (["MODIFY"], "'privileges': ['MODIFY']"),
}
# The simulation's stories of datacenters turn on each of these.
OF_DATACENTERS = ["datacenters.name", "datacenters.rebuildFrom", "datacenters.replication"]


def test_every_field_is_tried():
    tried = [*CHANGES, *ONCE_RUNNING, *OF_DATACENTERS, "externalSeeds"]
    assert sorted(tried) == sorted(leaves(inspect.type_info(cassandra.CassandraSpec)))


async def test_the_same_spec_makes_the_same():
    assert await created(Cassandra(), BASE) == await created(Cassandra(), BASE)


@pytest.mark.parametrize("path", CHANGES)
async def test_a_field_has_an_effect(path):
    assert await created(Cassandra(), changed(BASE, path, CHANGES[path])) != await created(Cassandra(), BASE)


def orders_given(spec, until):
    async def story(world):
        world.api.create(world.kind, {"metadata": {"name": "db"}, "spec": spec})
        await world.until(lambda: until(world))

    history = RingWorld().play(story).api.history
    return str([body["spec"] for kind in history if kind.name == "Pilot" for _, body in history[kind]])


def test_the_fields_of_a_running_ring_reach_its_pilots():
    spec = BASE | {"users": [{"name": "app", "grants": BASE["users"][0]["grants"]}]}
    for path, (value, _) in ONCE_RUNNING.items():
        spec = changed(spec, path, value)
    given = orders_given(spec, lambda world: "AccountsSet" in world.events)
    assert [path for path, (_, sign) in ONCE_RUNNING.items() if sign not in given] == []


def test_with_external_seeds_the_first_node_joins_and_does_not_found(monkeypatch):
    async def no_answer(*_):
        return []

    monkeypatch.setattr("pilotage.engines.cassandra.pilot.seeds.Seeds._look_up", no_answer)
    spec = BASE | {"users": [], "externalSeeds": ["seed.example"]}
    given = orders_given(spec, lambda world: "reaches a seed" in world.why["message"])
    assert ("'kind': 'Join'" in given, "'Found'" in given, "seed.example" in given) == (True, False, True)


async def test_the_objects_have_the_promised_names():
    objects = (await Operated(Cassandra(), BASE).settle()).kube.objects
    assert {(kinds.STATEFUL_SET, "x-cassandra-a"), (kinds.SERVICE, "x-cassandra")} <= objects.keys()
    values = secrets.values(objects[kinds.SECRET, "x-cassandra-admin"])
    assert (values["type"], values["port"], values["datacenter"]) == (b"cassandra", b"9042", b"dc1")


async def test_a_record_of_a_later_format_is_refused_by_name():
    cluster = await Operated(Cassandra(), BASE).settle()
    found = cluster.kube.objects[kinds.CONFIG_MAP, "x-cassandra-record"]
    assert found["data"] == {record.KEY: '{"format":1}'}
    cluster.put(kinds.CONFIG_MAP, found | {"data": {record.KEY: '{"format":2}'}})
    await cluster.settle()
    assert "x-cassandra-record has format 2, which needs a newer Pilotage" in str(cluster.body["status"])
