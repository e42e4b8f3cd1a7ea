"""Pools that grow, shrink and replace each other under a ledger."""

import pytest

from pilotage.kube import kinds
from tests.e2e.harness.pooled import kill_operator
from tests.e2e.harness.search import Elasticsearch, OpenSearch, pool

pytestmark = pytest.mark.long


def voters(cluster):
    state = cluster.ask("GET", "/_cluster/state/metadata,nodes")
    return {
        state["nodes"][node_id]["name"]
        for node_id in state["metadata"]["cluster_coordination"]["last_committed_config"]
    }


@pytest.mark.parametrize("flavour", [OpenSearch, Elasticsearch])
def test_pools_resize_and_are_replaced_and_health_is_never_red(namespace, flavour):
    cluster = (
        flavour(namespace).apply(nodePools=[pool("master", 1, ["master"]), pool("data", 3)]).wait_healthy()
    )
    base, uuid = cluster.base, cluster.status["uuid"]
    with cluster.ledger(), cluster.ledger(replicas=0, shards=6), cluster.never_red():
        for name, replicas in (("data", 2), ("data", 4), ("master", 3), ("master", 1)):
            cluster.resize(name, replicas).wait_healthy()
            assert sum(node.startswith(f"{base}-{name}") for node in cluster.nodes()) == replicas
            assert voters(cluster) == {pod for pod in cluster.pods() if "-master-" in pod}
        # The elected master goes too, so its vote must move.
        cluster.change(nodePools=[pool("lead", 1, ["master"]), pool("new", 2)]).wait_healthy()
    assert cluster.pods().keys() == {f"{base}-lead-0", f"{base}-new-0", f"{base}-new-1"}
    assert (cluster.status["uuid"], voters(cluster)) == (uuid, {f"{base}-lead-0"})
    assert [cluster.get(kinds.STATEFUL_SET, f"{base}-{name}") for name in ("master", "data")] == [None, None]
    assert cluster.events().count("RemoveNodePool") == 2
    cluster.assert_nothing_left_behind()


def test_a_drain_finishes_after_the_operator_and_the_steering_pilot_are_killed(namespace):
    cluster = Elasticsearch(namespace).apply().wait_healthy()
    brake = "cluster.routing.allocation.node_concurrent_recoveries"
    with cluster.ledger(), cluster.ledger(replicas=0, shards=6):
        cluster.put_settings(**{brake: 0})
        cluster.resize("all", 2).wait_for("Draining")
        kill_operator()
        cluster.kill_pilot(cluster.status["master"])
        cluster.insist("PUT", "/_cluster/settings", {"persistent": {brake: None}})
        cluster.wait_healthy()
    assert len(cluster.pods()) == 2
    cluster.assert_nothing_left_behind()
