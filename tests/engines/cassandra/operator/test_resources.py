"""The Kubernetes objects and orders that a CassandraCluster gets."""

from pilotage.api import pilot
from pilotage.cluster.plan import records
from pilotage.engines.cassandra.operator.engine import Cassandra
from pilotage.kube import kinds, secrets
from tests.cluster.operated import Operated
from tests.sim.cassandra.world import played, pool

SIZE = {"size": "1Gi"}
BASE = {
    "version": "5.0",
    "storage": SIZE,
    "nodePools": [{"name": "a", "replicas": 1, "storage": SIZE}, {"name": "b", "replicas": 1}],
}


async def test_the_objects_have_the_promised_names():
    store = (await Operated(Cassandra(), BASE).settle()).store
    assert store.get(kinds.STATEFUL_SET, "x-cassandra-a")
    assert store.get(kinds.SERVICE, "x-cassandra")
    values = secrets.values(store.get(kinds.SECRET, "x-cassandra-admin"))
    assert (values["type"], values["port"], values["datacenter"]) == (b"cassandra", b"9042", b"dc1")


async def test_a_record_of_a_later_format_is_refused_by_name():
    cluster = await Operated(Cassandra(), BASE).settle()
    found = cluster.store.get(kinds.CONFIG_MAP, "x-cassandra-record")
    assert found["data"] == {records.KEY: '{"format":1}'}
    cluster.put(kinds.CONFIG_MAP, found | {"data": {records.KEY: '{"format":2}'}})
    await cluster.settle()
    assert "x-cassandra-record has format 2, which needs a newer Pilotage" in str(cluster.body["status"])


@played
async def test_with_external_seeds_the_first_node_joins_and_does_not_found(world):
    world.declare(pool("a", 1), externalSeeds=["192.0.2.251"], clusterName="Our ring")
    await world.until(lambda: "gossip with any peers" in world.why["message"])
    given = str([body["spec"] for _, body in world.api.history[pilot.KIND]])
    assert ("'kind': 'Join'" in given, "'Found'" in given, "'cluster': 'Our ring'" in given) == (
        True,
        False,
        True,
    )
