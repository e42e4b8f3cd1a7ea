"""Where shards go: on hosts with uneven numbers of pods, and in data tiers."""

import pytest

from pilotage.engines.search.pilot import tiers
from tests.e2e.harness.kube import until
from tests.e2e.harness.search import EVERY_ROLE, Elasticsearch, OpenSearch, pool, status_of

pytestmark = pytest.mark.long


def on(node):
    return {"spec": {"nodeSelector": {"kubernetes.io/hostname": node}}}


@pytest.mark.parametrize("flavour", [OpenSearch, Elasticsearch])
def test_three_pods_on_one_host_and_one_on_another_are_green_and_copies_stay_apart(namespace, flavour):
    pools = [pool("many", 3, podTemplate=on("node1")), pool("one", 1, EVERY_ROLE, podTemplate=on("node2"))]
    cluster = flavour(namespace).apply(nodePools=pools).wait_healthy()
    cluster.ask("PUT", "/pairs", {"settings": {"number_of_shards": 4, "number_of_replicas": 1}})
    cluster.ask("PUT", "/everywhere", {"settings": {"number_of_replicas": 3}})
    assert cluster.wait_healthy(120).holders("everywhere") == [cluster.pods().keys()]
    until(
        lambda: all(f"{cluster.base}-one-0" in pair for pair in cluster.holders("pairs")),
        "copies to be apart",
    )
    cluster.assert_nothing_left_behind()


def test_a_drain_moves_shards_within_their_tier_and_then_to_the_next(namespace):
    hot = pool("hot", 1, ("master", "data_hot", "data_content"))
    cluster = Elasticsearch(namespace).apply(nodePools=[hot, pool("warm", 2, ["data_warm"])]).wait_healthy()

    def create(name, tiers, replicas):
        settings = {"routing.allocation.include._tier_preference": tiers, "number_of_replicas": replicas}
        cluster.ask("PUT", f"/{name}?wait_for_active_shards=all", {"settings": {"index": settings}})
        cluster.ask("PUT", f"/{name}/_doc/1", {"n": 1})

    create("aged", "data_warm,data_hot", 1)
    assert "every node of its tier already has a copy" in cluster.resize("warm", 1).wait_for(
        "DrainBlocked", 60
    )
    cluster.ask("PUT", "/aged/_settings", {"number_of_replicas": 0})
    assert cluster.wait_healthy().holders("aged") == [{f"{cluster.base}-warm-0"}]

    create("pinned", "data_warm", 0)
    message = cluster.change(nodePools=[hot]).wait_for("DrainBlocked", 60)
    assert "pinned" in message and "no other node is in its tier" in message
    cluster.ask("DELETE", "/pinned")
    assert cluster.wait_healthy().holders("aged") == [{f"{cluster.base}-hot-0"}]
    assert cluster.ask("GET", "/aged/_doc/1")["found"]
    assert status_of(cluster.login(), "GET", f"{tiers.PATH}/_latest") == 404
    cluster.assert_nothing_left_behind()
