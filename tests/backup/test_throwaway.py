"""A throwaway cluster is valid, small, and takes nothing that belongs to its source."""

import msgspec
import pytest

from pilotage.api.backup import restore_test_name
from pilotage.backup import throwaway
from pilotage.cli.engines import ENGINES

BY_KIND = {engine.definition.kind.name: engine for engine in ENGINES}
COMMON = {
    "storage": {"size": "5Gi", "maxSize": "9Gi", "className": "fast"},
    "podTemplate": {"metadata": {"labels": {"app": "shop"}}, "spec": {"priorityClassName": "high"}},
    "tls": {"serverSecret": "public"},
    "trustSecret": "trust",
    "users": [{"name": "app", "secretName": "taken"}],
}
SEARCH = {
    "nodePools": [
        {"name": "m", "replicas": 3, "roles": ["master"], "storage": {"size": "99Gi"}},
        {"name": "d", "replicas": 6, "roles": ["data"], "resources": {"limits": {"memory": "3Gi"}}},
    ],
    "remoteClusters": [{"name": "other"}],
}
SPECS = {
    "MySQLCluster": {
        "version": "8.4.2",
        "config": {"event-scheduler": "ON"},
        "binlogArchive": {"store": "s"},
    },
    "ElasticsearchCluster": SEARCH | {"version": "8.19.5"},
    "OpenSearchCluster": SEARCH | {"version": "3.3.2"},
    "CassandraCluster": {
        "version": "5.0.5",
        "nodePools": [{"name": "a", "replicas": 3, "datacenter": "east"}],
        "externalSeeds": ["elsewhere"],
    },
}


def made(kind, **options):
    metadata = {"name": restore_test_name("a" * 46), "namespace": "ns"}
    return throwaway.cluster(
        BY_KIND[kind].definition.kind, metadata, COMMON | SPECS[kind], {"name": "b"}, **options
    )


@pytest.mark.parametrize("kind", SPECS)
def test_it_is_valid_and_has_one_member_that_nothing_selects(kind):
    engine, body = BY_KIND[kind], made(kind)
    assert engine.problems(msgspec.convert(body, engine.definition.model)) == []
    spec = body["spec"]
    assert [pool["replicas"] for pool in spec.get("nodePools", [spec])] == [1]
    assert not spec.keys() & {
        "tls",
        "trustSecret",
        "users",
        "binlogArchive",
        "remoteClusters",
        "externalSeeds",
    }
    assert spec["podTemplate"] == {"metadata": {"annotations": {}}, "spec": {"priorityClassName": "high"}}
    assert (spec["storage"], spec["deletionPolicy"]) == ({"size": "5Gi", "className": "fast"}, "Delete")


def test_mysql_runs_no_events():
    assert made("MySQLCluster")["spec"]["config"] == {"event_scheduler": "OFF"}


def test_its_one_volume_holds_the_whole_backup():
    assert made("CassandraCluster", size=100 * 2**30)["spec"]["storage"]["size"] == "131Gi"


def test_long_names_that_begin_alike_get_different_throwaways():
    assert restore_test_name("a" * 40 + "x") != restore_test_name("a" * 40 + "y")
