"""Two clusters, in two namespaces, that make one ring by `externalSeeds`."""

import json

import pytest

from pilotage.engines.cassandra import names
from pilotage.kube import kinds
from tests.e2e.harness import kube
from tests.e2e.harness.cassandra import Cassandra, pool

pytestmark = pytest.mark.long


def copy_secret(source, target, name):
    found = source.get(kinds.SECRET, name)
    metadata = {"name": name, "labels": found["metadata"]["labels"]}
    target.kubectl("create", "-f-", stdin=json.dumps(found | {"metadata": metadata}))


def test_a_cluster_adds_its_datacenter_to_the_ring_of_another(namespace):
    founder = Cassandra(namespace).apply(nodePools=[pool("a", 1)]).wait_healthy()
    with kube.namespace() as elsewhere, founder.ledger() as ledger:
        earlier, guest = {key for key, _ in ledger.acknowledged}, Cassandra(elsewhere)
        for suffix in ("identity", "pilot", "admin"):
            copy_secret(founder, guest, f"{founder.base}-{suffix}")
        guest.apply(
            nodePools=[pool("b", 1, datacenter="dc2")],
            externalSeeds=[f"{founder.member(0)}.{founder.base}-discovery.{namespace}.svc"],
            datacenters=[{"name": "dc2", "replication": {ledger.name: 1}}],
        ).wait_healthy()
        assert earlier <= {
            row.key for row in guest.cql(f"SELECT key FROM {ledger.table}", level="LOCAL_QUORUM")
        }
        assert founder.wait_healthy().factors(names.AUTH) == {"dc1": 1, "dc2": 1}
