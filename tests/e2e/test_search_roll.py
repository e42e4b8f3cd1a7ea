"""Upgrades, restarts and bad edits under a ledger."""

import pytest

from tests.e2e.harness import kube
from tests.e2e.harness.kube import until
from tests.e2e.harness.pooled import kill_operator
from tests.e2e.harness.search import Elasticsearch, OpenSearch, pool

pytestmark = pytest.mark.long


def test_opensearch_rolls_to_the_next_major_though_the_operator_and_a_pilot_are_killed(namespace):
    cluster = OpenSearch(namespace).apply(version="2.19").wait_healthy()
    before, master = cluster.pod_uids(), f"{cluster.base}-master-0"
    assert cluster.status["version"] == "2.19.1"
    with cluster.ledger() as early:
        until(lambda: len(early.acknowledged) > 20, "data on the old version")
        cluster.change(version="3.5")
        until(lambda: "MemberRejoined" in cluster.events(), "the first node to be upgraded", 600)
        # Some of its primaries are on the new node, where no replica can follow yet.
        cluster.ask("PUT", "/during?wait_for_active_shards=0", {"settings": {"number_of_shards": 3}})
        cluster.insist("PUT", "/during/_doc/1", {"n": 1})
        until(lambda: cluster.events().count("RestartMember") >= 2, "the second restart", 600)
        assert cluster.pod_uids()[master] == before[master]
        kill_operator()
        cluster.kill_pilot(master)
        cluster.wait_healthy(900)
    assert cluster.ask("GET", "/during/_doc/1")["_source"] == {"n": 1}
    assert {node["version"].partition("-")[0] for node in cluster.nodes().values()} == {"3.5.0"}
    assert cluster.status["version"] == "3.5.0"
    assert cluster.events().count("RestartMember") == 4
    cluster.assert_nothing_left_behind()
    assert "3.5.0" in cluster.change(version="2.19").wait_for("DowngradeRefused")


def test_elasticsearch_goes_from_8_19_to_9_2_and_a_wrong_path_names_the_right_one(namespace):
    cluster = Elasticsearch(namespace).apply(version="8.19.5").wait_healthy()
    before = cluster.pod_uids()
    with cluster.ledger() as ledger, cluster.never_red():
        assert "the way is to 9.1 or later" in cluster.change(version="9.0").wait_for("UpgradeSkipsRelease")
        assert "Give 9.1.5" in cluster.change(version="9.1").wait_for("UpgradeSkipsRelease")
        assert cluster.pod_uids() == before
        until(lambda: len(ledger.acknowledged) > 20, "data on the old version")
        cluster.change(version="9.2").wait_healthy(900)
    assert {node["version"] for node in cluster.nodes().values()} == {"9.2.0"}
    assert cluster.events().count("RestartMember") == 3
    assert not [name for name in before if "?local" in cluster.log(name)]  # Its deprecation.
    cluster.assert_nothing_left_behind()


@pytest.fixture(scope="module", params=[OpenSearch, Elasticsearch])
def shared(request):
    with kube.namespace() as name:
        yield request.param(name).apply()


@pytest.fixture
def cluster(shared):
    return shared.wait_healthy()


def test_a_setting_that_stops_a_node_stops_one_and_a_revert_heals(cluster):
    with cluster.ledger(), cluster.never_red(), cluster.one_down_at_most():
        message = cluster.change(config={"no": {"such_setting": 1}}).wait_for("StartFailed")
        assert "unknown setting [no.such_setting]" in message
        until(lambda: "ReleaseShards" in cluster.events(), "the hold to end")
        cluster.change(config=None).wait_healthy()
    assert cluster.events().count("RestartMember") == 1
    cluster.assert_nothing_left_behind()


def test_pods_that_can_never_be_scheduled_stop_one_node_and_a_revert_heals(cluster):
    pools, nowhere = cluster.pools(), {"spec": {"nodeSelector": {"no": "such-node"}}}
    with cluster.ledger(), cluster.never_red(), cluster.one_down_at_most():
        before = cluster.pod_uids()
        stays = [node_pool for node_pool in pools if node_pool["name"] != cluster.data_pool]
        cluster.change(nodePools=[*stays, pool("never", 2, pools[-1]["roles"], podTemplate=nowhere)])
        assert "-never-" in cluster.wait_for("Unschedulable")
        assert cluster.change(nodePools=pools).wait_healthy().pod_uids() == before
        cluster.change(podTemplate=nowhere).wait_for("Unschedulable")
        cluster.change(podTemplate=None).wait_healthy()
    cluster.assert_nothing_left_behind()
