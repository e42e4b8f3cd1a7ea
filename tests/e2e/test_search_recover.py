"""`pilotage recover` after most masters have lost their volumes."""

import pytest

from tests.e2e.harness import faults
from tests.e2e.harness.kube import until
from tests.e2e.harness.search import Elasticsearch, OpenSearch, pool

pytestmark = pytest.mark.long


@pytest.mark.parametrize("flavour", [OpenSearch, Elasticsearch])
def test_the_last_master_is_forced_and_the_data_node_brings_every_document(namespace, flavour):
    cluster = flavour(namespace).apply(nodePools=[pool("m", 3, ["master"]), pool("d", 1)]).wait_healthy()
    former, survivor = cluster.status["uuid"], f"{cluster.base}-m-2"
    with cluster.ledger(replicas=0) as ledger:
        ledger.wait_for_writes(60)
        with (
            faults.lose_volume(cluster, f"{cluster.base}-m-0"),
            faults.lose_volume(cluster, f"{cluster.base}-m-1"),
        ):
            assert "pilotage recover" in cluster.wait_for("NoQuorum")
        term, version = until(lambda: cluster.report(survivor).accepted, "the survivor's cluster state")
        preview = cluster.pilotage("recover", cluster.name, check=False)
        assert preview.returncode and "--accept-data-loss" in preview.stderr
        assert [survivor, "NoQuorum", str(term), str(version)] in map(str.split, preview.stdout.splitlines())
        assert cluster.status["uuid"] == former
        cluster.pilotage("recover", cluster.name, "--accept-data-loss")
        cluster.wait_healthy()
    assert former != cluster.status["uuid"] == cluster.ask("GET", "/")["cluster_uuid"]
    assert "unsafe-bootstrap" in cluster.log(survivor)
    cluster.assert_nothing_left_behind(**{"cluster.metadata.unsafe-bootstrap": "true"})
