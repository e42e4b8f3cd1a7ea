"""A search cluster or a ring that the last release made is taken over, rolled and restored by today's code."""

import signal

import pytest

from tests.e2e.harness import cassandra, processes, search, upgrade
from tests.e2e.harness.backups import ClaimVault, Vault
from tests.e2e.harness.kube import until
from tests.e2e.harness.pooled import PATIENCE

pytestmark = pytest.mark.long


def take_over_and_roll(cluster, choose_victim):
    """No pod restarts for the new operator. Then a server is killed while pilots are mixed, and all are rolled."""
    servers = {name: cluster.server_process(name) for name in cluster.pods()}
    upgrade.wait_until_taken_over(cluster)
    assert {name: cluster.server_process(name) for name in upgrade.released_members(cluster)} == servers
    with cluster.ledger():
        upgrade.renew(cluster, max(servers.keys() - {choose_victim()}))
        victim = choose_victim()
        killed = cluster.server_process(victim)
        processes.send(killed, signal.SIGKILL)
        until(lambda: cluster.server_process(victim) not in (None, killed), f"{victim} to start again")
        assert upgrade.released_members(cluster.wait_healthy())
        cluster.pilotage("restart", cluster.name)
        assert not upgrade.released_members(cluster.wait_healthy())


@pytest.mark.parametrize("flavour", [search.OpenSearch, search.Elasticsearch])
def test_a_search_cluster(namespace, flavour):
    cluster, vault = flavour(namespace), ClaimVault()
    with upgrade.released_operator():
        vault.open_in(namespace)
        cluster.apply(nodePools=[search.pool("main", 3, search.EVERY_ROLE)])
        vault.begin(cluster, "mounting")  # So that the pods are created with the store's claim.
        cluster.wait_healthy().ask("PUT", "/kept/_doc/1", {"by": "the release"})
        vault.back_up(cluster.wait_healthy(), "released")
        cluster.wait_healthy()
    take_over_and_roll(cluster, lambda: cluster.report(min(cluster.pods())).master)

    cluster.change(stopped=True)
    copy = flavour(namespace, "copy")
    copy.apply(nodePools=[search.pool("main", 2, search.EVERY_ROLE)], fromBackup={"name": "released"})
    assert copy.wait_healthy().ask("GET", "/kept/_doc/1")["_source"] == {"by": "the release"}


def test_a_ring(namespace):
    ring, vault, pools = cassandra.Cassandra(namespace), Vault(), [cassandra.pool("a", 3)]
    with upgrade.released_operator():
        vault.open_in(namespace)
        ring.apply(nodePools=pools).wait_healthy()
        ring.cql("CREATE KEYSPACE kept WITH replication = {'class': 'NetworkTopologyStrategy', 'dc1': 3}")
        ring.cql("CREATE TABLE kept.t (k int PRIMARY KEY)")
        ring.cql("INSERT INTO kept.t (k) VALUES (7)")
        vault.back_up(ring, "released")
    take_over_and_roll(ring, lambda: ring.member(0))
    ring.assert_no_ghost()

    ring.change(stopped=True)
    until(lambda: not ring.pods(), "the ring to stop", PATIENCE)
    copy = cassandra.Cassandra(namespace, "copy").apply(nodePools=pools, fromBackup={"name": "released"})
    assert [row.k for row in copy.wait_healthy().cql("SELECT k FROM kept.t")] == [7]
