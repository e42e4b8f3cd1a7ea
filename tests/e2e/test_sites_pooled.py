"""Cassandra as one ring, and search as one search, over two sites."""

import pytest

from tests.e2e.harness import cassandra, search, sites
from tests.e2e.harness.kube import until
from tests.e2e.harness.sites import At, Federated

pytestmark = pytest.mark.long
TWO = {"sites": ["site1", "site2"]}


@pytest.fixture(scope="module")
def everywhere():
    with sites.namespace("cassandra", "opensearch") as name:
        yield name


def test_a_row_that_is_written_on_one_site_is_read_on_the_other(everywhere):
    one, two = (At(site, cassandra.Cassandra(everywhere)) for site in TWO["sites"])
    template = {"nodePools": [cassandra.pool("a", 1)], "users": [{"name": "app"}]}
    ring = Federated(everywhere, one.name).apply(
        one.example, template=template, placement={"sites": ["site1"]}
    )
    ring.wait_healthy(600)
    one.cql("CREATE KEYSPACE k WITH replication = {'class': 'NetworkTopologyStrategy', 'site1': 1}")
    one.cql("CREATE TABLE k.t (n int PRIMARY KEY)")
    one.cql("INSERT INTO k.t (n) VALUES (1)")

    def replicated(factor):
        return {"spec": {"datacenters": [{"name": "site2", "replication": {"k": factor}}]}}

    def rows(cluster):
        return {row.n for row in cluster.cql("SELECT n FROM k.t", level="LOCAL_QUORUM", at=cluster.member(0))}

    ring.change(placement=TWO, template=replicated(1)).wait_healthy(900)
    two.cql("INSERT INTO k.t (n) VALUES (2)", level="LOCAL_QUORUM", at=two.member(0))
    until(lambda: rows(one) == rows(two) == {1, 2}, "each site to have the other's row")
    assert one.factors("k") == {"site1": 1, "site2": 1}
    ring.change(placement={"sites": ["site1"]}, template=replicated(0)).wait_healthy(900)
    assert (two.resource, one.factors("k"), rows(one)) == (None, {"site1": 1}, {1, 2})
    one.wait_healthy().assert_no_ghost()


def test_one_search_finds_documents_from_both_sites(everywhere):
    one, two = (At(site, search.OpenSearch(everywhere)) for site in TWO["sites"])
    template = {"nodePools": [search.pool("all", 1, search.EVERY_ROLE)]}
    Federated(everywhere, one.name).apply(one.example, template=template, placement=TWO).wait_healthy(900)
    for name, cluster in zip(TWO["sites"], (one, two), strict=True):
        cluster.pilotage(
            "connect",
            f"opensearch/{one.name}",
            "--",
            "PUT",
            "/idx",
            '{"settings": {"number_of_replicas": 0}}',
        )
        cluster.pilotage(
            "connect", f"opensearch/{one.name}", "--", "PUT", "/idx/_doc/1?refresh", f'{{"from": "{name}"}}'
        )
    hits = one.ask("GET", "/idx,site2:idx/_search")["hits"]["hits"]
    assert {hit["_source"]["from"] for hit in hits} == {"site1", "site2"}
