"""Each engine's example, through the Kubernetes API alone. On another cluster, this runs the stock images."""

import json

import pytest

from tests.e2e.harness import cassandra, mysql, search

pytestmark = pytest.mark.long
ENGINES = {
    "MySQL": mysql.Cluster,
    "OpenSearch": search.OpenSearch,
    "Elasticsearch": search.Elasticsearch,
    "Cassandra": cassandra.Cassandra,
}


@pytest.mark.parametrize("engine", ENGINES)
def test_an_example_starts_and_loses_no_write_when_a_server_is_killed(namespace, engine):
    cluster = ENGINES[engine](namespace)
    cluster.kubectl("apply", "-f", cluster.example)
    cluster.wait_until_reported_healthy(900)  # Each node may have to pull the image.
    result = json.loads(cluster.pilotage("drill", cluster.name, "--fault=crash", "--yes", "-ojson").stdout)
    assert result["lost"] == 0 < result["acknowledged"]
    cluster.wait_until_reported_healthy(600)
