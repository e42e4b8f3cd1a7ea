"""A volume with no room left, for each engine: it is explained, room heals it, and nothing acknowledged is lost."""

import contextlib

import pytest

from tests.e2e.harness import cassandra, disks, search
from tests.e2e.harness.kube import until
from tests.e2e.harness.mysql import Cluster
from tests.e2e.harness.troubles import says, told

pytestmark = pytest.mark.long
SIZE, LARGER = "512Mi", "1Gi"


@contextlib.contextmanager
def mysql(namespace, replicas):
    shop = Cluster(namespace)
    with disks.small(shop, SIZE, *(f"shop-mysql-{ordinal}" for ordinal in range(replicas))) as found:
        yield shop.apply(replicas=replicas, storage={"size": SIZE}).wait_healthy(400), found


def grow(cluster, found, **spec):
    cluster.change(**spec)
    for disk in found.values():
        disk.grow(LARGER)


def test_a_lone_mysql_warns_stops_and_goes_on_with_a_larger_volume(namespace):
    with mysql(namespace, 1) as (shop, found), shop.ledger(pause=0.05):
        [disk] = found.values()
        disk.fill(82)
        says(shop, "80% full")
        assert shop.condition("Healthy")["status"] == "True"
        disk.fill()
        assert "shop-mysql-0 is full" in shop.wait_for("DiskFull")
        assert "storage.size" in told(shop, "DiskFull", "No space left")
        until(lambda: shop.condition("Ready")["reason"] == "DiskFull", "clients to be refused")
        grow(shop, found, storage={"size": LARGER})
        shop.wait_healthy(400)
        assert "full" not in shop.condition("Healthy")["message"]


def test_a_full_mysql_primary_is_replaced_and_all_full_members_come_back(namespace):
    with mysql(namespace, 3) as (shop, found), shop.ledger(pause=0.05) as ledger:
        old, epoch = shop.primary, shop.record.epoch
        found[old].fill()
        assert shop.wait_for_election(epoch) != old
        ledger.wait_for_writes(120)
        print(f"gap {ledger.gap():.1f} s")
        assert old in told(shop, "DiskFull", "No space left")
        found[old].make_room()
        shop.wait_healthy(400)

        for disk in found.values():  # As when the data grows, which all members hold.
            disk.fill()
        until(lambda: shop.condition("Ready")["reason"] == "DiskFull", "clients to be refused")
        told(shop, "DiskFull", "No space left")
        grow(shop, found, storage={"size": LARGER})
        shop.wait_healthy(400)


@pytest.mark.parametrize("flavour", [search.OpenSearch, search.Elasticsearch])
def test_a_full_search_node_goes_on_with_a_larger_volume(namespace, flavour):
    logs = flavour(namespace)
    with disks.small(logs, SIZE, f"{logs.base}-all-0") as found:
        logs.apply(
            nodePools=[search.pool("all", 1, search.EVERY_ROLE, storage={"size": SIZE})]
        ).wait_healthy()
        with logs.ledger(replicas=0):
            [disk] = found.values()
            disk.fill(96)
            logs.wait_for("DiskNearlyFull")
            disk.fill()
            logs.wait_for("DiskFull")
            until(lambda: "No space left" in logs.log(f"{logs.base}-all-0"), "a write to fail", 180)
            told(logs, "DiskFull", "No space left|flood stage")
            grow(logs, found, nodePools=[pool | {"storage": {"size": LARGER}} for pool in logs.pools()])
            logs.wait_healthy()


def test_a_full_cassandra_node_goes_on_with_a_larger_volume(namespace):
    ring = cassandra.Cassandra(namespace)
    with disks.small(ring, SIZE, ring.member(0)) as found:
        ring.apply(nodePools=[cassandra.pool("a", 1, storage={"size": SIZE})]).wait_healthy()
        with ring.ledger():
            found[ring.member(0)].fill()
            ring.wait_for("DiskFull")
            until(lambda: ring.condition("Ready")["reason"] == "DiskFull", "clients to be refused", 180)
            told(ring, "DiskFull")
            grow(ring, found, nodePools=[pool | {"storage": {"size": LARGER}} for pool in ring.pools()])
            ring.wait_healthy(240)


def test_a_cassandra_node_that_could_not_flush_goes_on_once_there_is_room(namespace):
    """It stops gossiping and lives on, so only a restart brings it back."""
    ring = cassandra.Cassandra(namespace)
    with disks.small(ring, SIZE, name := ring.member(0)) as found:
        ring.apply(nodePools=[cassandra.pool("a", 1, storage={"size": SIZE})]).wait_healthy()
        ring.cql("CREATE KEYSPACE k WITH replication = {'class': 'NetworkTopologyStrategy', 'dc1': 1}")
        ring.cql("CREATE TABLE k.t (id int PRIMARY KEY)")
        ring.cql("INSERT INTO k.t (id) VALUES (1)")
        found[name].fill()
        ring.kubectl("exec", name, "--", "timeout", "20", "nodetool", "flush", "k", check=False)
        until(lambda: ring.pilot(name)["state"] == "GossipStopped", lambda: ring.pilot(name), 40)
        told(ring, "DiskFull", "space")
        found[name].make_room()
        ring.wait_healthy(120)
        assert [row.id for row in ring.cql("SELECT id FROM k.t")] == [1]
