"""With 2 GB of rows and a ledger: a node is added, one removed, one replaced, and the cluster rolled.

Each test prints its times. Cassandra runs with the stock settings, collector and gossip waits.
"""

import random
import time

import pytest

from pilotage.api import operation
from tests.e2e.harness import bulk, cassandra, kube, search

pytestmark = pytest.mark.long
ROWS = 2**31 // bulk.ROW
STORAGE = {"size": "16Gi"}
PATIENCE = 1500
# The lab's volumes share the machine's disk, of which the default of 15% may be more than is free.
WATERMARKS = {
    "cluster.routing.allocation.disk.watermark": {"low": "4gb", "high": "2gb", "flood_stage": "1gb"}
}


def go_through_changes(cluster):
    def operate(*words):
        body = cluster.pilotage(*words, "--print").stdout
        name = cluster.kubectl("create", "-f-", "-ojsonpath={.metadata.name}", stdin=body).stdout

        def ended():
            status = cluster.get(operation.KIND, name).get("status", {})
            return status.get("finishedAt") and status

        status = kube.until(ended, name, PATIENCE, every=1)
        assert status["phase"] == "Succeeded", status

    changes = {
        "added": lambda: cluster.resize("a", 4),
        "removed": lambda: cluster.resize("a", 3),
        "replaced": lambda: operate("replace", f"{cluster.base}-a-1"),
        "rolled": lambda: operate("restart", cluster.name),
    }
    for name, change in changes.items():
        began = time.monotonic()
        change()
        cluster.wait_healthy(PATIENCE)
        print(f"{name}: {time.monotonic() - began:.0f} s", flush=True)


@pytest.mark.parametrize("flavour", [search.OpenSearch, search.Elasticsearch])
def test_search(namespace, flavour):
    cluster = flavour(namespace)
    template = cluster.pod_template(**{flavour.java_options: bulk.STOCK_JVM})
    cluster.apply(
        nodePools=[search.pool("a", 3, search.EVERY_ROLE, storage=STORAGE)],
        podTemplate=template,
        config=WATERMARKS,
    )
    bulk.fill_index(cluster.wait_healthy(), ROWS, replicas=1)
    login = cluster.login()

    def is_there():
        return search.status_of(login, "GET", f"/bulk/_doc/{random.randrange(ROWS)}?_source=false") != 404

    with cluster.ledger(), cluster.never_red(), cluster.watching(is_there) as seen:
        go_through_changes(cluster)
    assert seen == {True}
    totals = cluster.ask("GET", "/bulk/_stats/docs,store")["_all"]
    assert (totals["primaries"]["docs"]["count"], totals["total"]["docs"]["count"]) == (ROWS, 2 * ROWS)
    assert totals["primaries"]["store"]["size_in_bytes"] > 2 * 10**9
    cluster.assert_nothing_left_behind()


def test_cassandra(namespace):
    ring = cassandra.Cassandra(namespace).apply(
        nodePools=[cassandra.pool("a", 3, storage=STORAGE)],
        keyspaces=[{"name": "bulk", "replication": {"dc1": 3}}],
        podTemplate=bulk.STOCK_CASSANDRA,
    )
    bulk.fill_table(ring.wait_healthy(PATIENCE), ROWS)
    with ring.login().connect() as session:

        def is_there():
            return bool(session.execute("SELECT k FROM bulk.t WHERE k = %s", (random.randrange(ROWS),)).one())

        with ring.ledger(), ring.watching(is_there) as seen:
            go_through_changes(ring)
    assert seen == {True}
    assert bulk.table_keys(ring) == set(range(ROWS))
    ring.assert_no_ghost()
