"""Every engine under a UID that no image knows, as OpenShift assigns one."""

import pytest

from pilotage.kube import kinds
from tests.e2e.harness import cassandra, kube, mysql, search

pytestmark = pytest.mark.long
UID = 1000680000
ASSIGNED = {"spec": {"securityContext": {"runAsUser": UID, "runAsGroup": 0, "fsGroup": UID}}}
ONE_NODE = {"nodePools": [search.pool("all", 1, search.EVERY_ROLE)]}


def assert_keeps_writes_through_a_new_pod(cluster, **options):
    with cluster.wait_healthy().ledger(**options) as ledger:
        ledger.wait_for_writes(60)
        [name] = before = cluster.pod_uids()
        assert cluster.kubectl("exec", name, "--", "id", "-u").stdout.strip() == str(UID)
        kube.delete(kinds.POD, cluster.namespace, name)
        kube.until(lambda: cluster.pod_uids() not in (before, {}), "a new pod")
        cluster.wait_healthy()


def test_mysql(namespace):
    assert_keeps_writes_through_a_new_pod(mysql.Cluster(namespace).apply(replicas=1, podTemplate=ASSIGNED))


def test_cassandra(namespace):
    ring = cassandra.Cassandra(namespace).apply(nodePools=[cassandra.pool("a", 1)], podTemplate=ASSIGNED)
    assert_keeps_writes_through_a_new_pod(ring)


def test_elasticsearch(namespace):
    cluster = search.Elasticsearch(namespace).apply(**ONE_NODE, podTemplate=ASSIGNED)
    assert_keeps_writes_through_a_new_pod(cluster, replicas=0)


def test_opensearch_says_that_its_stock_image_cannot_and_runs_from_one_that_can(namespace):
    cluster = search.OpenSearch(namespace).apply(**ONE_NODE, podTemplate=ASSIGNED)
    assert "only the UID 1000 may read /usr/share/opensearch" in cluster.wait_for("StartFailed", 60)
    assert_keeps_writes_through_a_new_pod(
        cluster.change(image="localhost/opensearch-any-user:3.5.0"), replicas=0
    )
