"""Two clusters, in two namespaces, that make one ring by `externalSeeds`."""

import base64
import json
import os

import pytest

from pilotage.cluster.security import identity
from pilotage.engines.cassandra import names
from tests.e2e.harness import faults, kube
from tests.e2e.harness.backups import Vault
from tests.e2e.harness.cassandra import Cassandra, pool
from tests.e2e.harness.kube import until

pytestmark = pytest.mark.long


def trusting(*rings):
    values = identity.new_authority("ring") | {"seed": os.urandom(32)}
    data = {key: base64.b64encode(value).decode() for key, value in values.items()}
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "trust"}, "data": data}
    for ring in rings:
        ring.kubectl("create", "-f-", stdin=json.dumps(secret))
    return rings


def test_a_cluster_adds_its_datacenter_to_the_ring_of_another_and_takes_it_out_again(namespace):
    with kube.namespace() as elsewhere:
        founder, guest = trusting(Cassandra(namespace), Cassandra(elsewhere))
        seed = founder.member(0)
        founder.apply(nodePools=[pool("a", 1)], trustSecret="trust").wait_healthy()
        with founder.ledger() as ledger:
            earlier = {key for key, _ in ledger.acknowledged}
            datacenters = [{"name": "dc2", "replication": {ledger.name: 1}}]
            founder.change(datacenters=datacenters)
            guest.apply(
                nodePools=[pool("b", 1, datacenter="dc2")],
                trustSecret="trust",
                externalSeeds=[founder.address(seed)],
                datacenters=datacenters,
            ).wait_healthy()
            there = guest.cql(f"SELECT key FROM {ledger.table}", level="LOCAL_QUORUM")
            assert earlier <= {row.key for row in there}
            assert founder.wait_healthy().factors(names.AUTH) == {"dc1": 1, "dc2": 1}
            assert founder.status["clusterID"] != guest.status["clusterID"]

            server = guest.server_process(guest.member(0, "b"))
            old = founder.pod_uids()[seed]
            with faults.delete_pod(founder, seed):
                until(lambda: founder.pod_uids().get(seed) not in (old, None), "the founder's new pod")
                until(lambda: founder.pod(seed)["status"].get("podIP"), "its address")
                guest.change(externalSeeds=[founder.address(seed)])
            founder.wait_healthy()
            assert guest.wait_healthy().server_process(guest.member(0, "b")) == server

            assert ledger.name in guest.resize("b", 0).wait_for("DatacenterInUse")
            guest.change(datacenters=[{"name": "dc2", "replication": {ledger.name: 0}}]).wait_healthy()
            assert (guest.pods(), guest.claims(), guest.condition("Ready")["reason"]) == (
                {},
                set(),
                "NoNodes",
            )
            until(lambda: "dc2" not in founder.factors(names.AUTH), "system_auth to lose dc2")
            founder.change(users=[{"name": "app"}]).wait_healthy().assert_no_ghost()
            assert [founder.factors(name) for name in (ledger.name, *names.SYSTEM_KEYSPACES)] == [
                {"dc1": 1}
            ] * 4


def test_a_shared_ring_is_restored_from_the_backups_of_both_its_clusters(namespace):
    vault = Vault()
    keyspaces = {"both": {"dc1": 1, "dc2": 1}, "here": {"dc1": 1}, "there": {"dc2": 1}}
    with kube.namespace() as one, kube.namespace() as other:
        founder, guest = trusting(Cassandra(one), Cassandra(other))
        founder.apply(nodePools=[pool("a", 1)], trustSecret="trust").wait_healthy()
        seeds = [founder.address(founder.member(0))]
        guest.apply(nodePools=[pool("b", 1, datacenter="dc2")], trustSecret="trust", externalSeeds=seeds)
        guest.wait_healthy()
        with founder.wait_healthy().login().connect() as session:
            for name, factors in keyspaces.items():
                replication = {"class": "NetworkTopologyStrategy"} | factors
                session.execute(f"CREATE KEYSPACE {name} WITH replication = %s", (replication,))
                session.execute(f"CREATE TABLE {name}.t (k int PRIMARY KEY)")
                for key in range(10):
                    session.execute(f"INSERT INTO {name}.t (k) VALUES (%s)", (key,))
        key = vault.encrypt(one)
        for elsewhere in (other, namespace):
            vault.encrypt(elsewhere, key)
        guest.change(stopped=True).wait_for("Stopped")
        vault.back_up(founder, "site")
        guest.change(stopped=False)
        source = vault.source(founder, check={"query": "SELECT count(*) FROM there.t"})
        ring = Cassandra(namespace).apply(nodePools=[pool("a", 1)], fromBackup=source)
        assert "The keyspace there has its rows in dc2" in ring.wait_for("RestoreFailed")
        assert ring.condition("Ready")["status"] == "False"
        vault.back_up(guest.wait_healthy(), "site")
    ring.wait_healthy()
    for name in keyspaces:
        assert sorted(row.k for row in ring.cql(f"SELECT k FROM {name}.t")) == [*range(10)]
        assert ring.factors(name) == {"dc1": 1}

    source["check"] = {"query": "SELECT count(*) FROM here.t WHERE k = 10"}
    failing = Cassandra(namespace, "failing").apply(nodePools=[pool("a", 1)], fromBackup=source)
    assert "The check's query failed: its first value is 0." in failing.wait_for("RestoreFailed")
    assert (failing.condition("Ready")["status"], failing.ready_pods()) == ("False", 0)
