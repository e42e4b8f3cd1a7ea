"""Two clusters, in two namespaces, that make one ring by `externalSeeds`."""

import base64
import json
import os

import pytest

from pilotage.cluster.security import identity
from pilotage.engines.cassandra import names
from tests.e2e.harness import faults, kube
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
