"""Which specs are refused, and in what words."""

import msgspec
import pytest

from pilotage.api.cassandra import CassandraCluster
from pilotage.engines.cassandra.operator.validation import problems

POOL = {"name": "a", "replicas": 3}


def problems_with(**changes):
    spec = {"version": "5.0", "storage": {"size": "1Gi"}, "nodePools": [POOL]} | changes
    return [
        str(problem)
        for problem in problems(msgspec.convert({"metadata": {"name": "x"}, "spec": spec}, CassandraCluster))
    ]


@pytest.mark.parametrize(
    "changes",
    [
        {},
        {"version": "4.1.11", "clusterName": 'O\'Neil: "ring" #1'},
        {"repair": {"schedule": ""}},
        {"fromBackup": {"name": "b", "check": {"query": "select v FROM k.t WHERE k = ';';"}}},
        {"externalSeeds": ["192.0.2.1"], "nodePools": [POOL | {"replicas": 0}]},
        {"repair": {"schedule": "*/15 2-4 * jan-jun sun"}},
        {"config": {"num_tokens": 4, "audit_logging_options": {"enabled": True}}},
    ],
)
def test_a_valid_spec_has_no_problems(changes):
    assert problems_with(**changes) == []


@pytest.mark.parametrize(
    ("changes", "start"),
    [
        ({"version": "4.0"}, "spec.version: Pilotage runs Cassandra 4.1 and 5.0, not 4.0"),
        (
            {"fromBackup": {"name": "b"}, "externalSeeds": ["seed"]},
            "spec.fromBackup: a restore founds a ring",
        ),
        (
            {"keyspaces": [{"name": "k", "replication": {"dc1": 4}}]},
            "spec.keyspaces[0].replication.dc1: 4 replicas need more than its 3 nodes",
        ),
        (
            {"keyspaces": [{"name": "k", "replication": {"dc1": 0}}]},
            "spec.keyspaces[0].replication: give the",
        ),
        (
            {"keyspaces": [{"name": "k", "replication": {"replication_factor": 3}}]},
            "spec.keyspaces[0].replication.replication_factor: give a factor for each datacenter",
        ),
        (
            {"keyspaces": [{"name": "system_auth", "replication": {"dc1": 1}}]},
            "spec.keyspaces[0].name: this is",
        ),
        (
            {
                "keyspaces": [{"name": "k", "replication": {"dc1": 3}}],
                "datacenters": [{"name": "dc1", "replication": {"k": 2}}],
            },
            "spec.keyspaces[0].replication.dc1: it is 3 here, and 2 in spec.datacenters",
        ),
        ({"clusterName": "a\nb"}, "spec.clusterName: it has a character"),
        (
            {"repair": {"schedule": "weekly"}},
            "spec.repair.schedule: 'weekly' is not a cron line: give minute",
        ),
        ({"repair": {"schedule": "0 0 3 * * 0"}}, "spec.repair.schedule: '0 0 3 * * 0' is not a cron line"),
        (
            {"repair": {"schedule": "0 24 * * *"}},
            "spec.repair.schedule: '0 24 * * *' is not a cron line: bad hour",
        ),
        ({"repair": {"schedule": "0 0 30 2 *"}}, "spec.repair.schedule: '0 0 30 2 *' is not a cron line"),
        (
            {"config": {"cluster_name": "y"}},
            "spec.config.cluster_name: Pilotage owns this setting: use spec.clusterName",
        ),
        (
            {"config": {"client_encryption_options.enabled": False}},
            "spec.config.client_encryption_options.enabled: Pil",
        ),
        ({"config": {"a: b\nc": 1}}, "spec.config.a: b\nc: this is not the name of a setting"),
        (
            {"nodePools": [POOL | {"config": {"num_tokens": "4"}}]},
            "spec.nodePools[0].config.num_tokens: give a whole",
        ),
        ({"nodePools": [POOL | {"replicas": 0}]}, "spec.nodePools: the pools have no node"),
        (
            {"nodePools": [POOL | {"datacenter": "class"}]},
            "spec.nodePools[0].datacenter: 'class' has another meaning",
        ),
        ({"resources": {"limits": {"memory": "512Mi"}}}, "spec.resources.limits.memory: 512Mi is too small"),
        *(
            (
                {"fromBackup": {"name": "b", "check": {"query": query}}},
                "spec.fromBackup.check.query: give one",
            )
            for query in ("TRUNCATE k.t", "SELECT v FROM k.t; DROP TABLE k.t")
        ),
        ({"externalSeeds": ["a,b"]}, "spec.externalSeeds[0]: 'a,b' is neither"),
        ({"externalSeeds": ["a"], "users": [{"name": "u"}]}, "spec.users: with externalSeeds"),
        (
            {"datacenters": [{"name": "d", "rebuildFrom": "d"}]},
            "spec.datacenters[0].rebuildFrom: a datacenter cannot",
        ),
        (
            {"datacenters": [{"name": "d", "replication": {"system_auth": 1}}]},
            "spec.datacenters[0].replication.system_auth",
        ),
        (
            {"datacenters": [{"name": "d", "replication": {"a;b": 1}}]},
            "spec.datacenters[0].replication.a;b: this is not",
        ),
        ({"users": [{"name": "Cassandra"}]}, "spec.users[0].name: 'Cassandra' is reserved"),
        (
            {"users": [{"name": "u", "secretName": "x-cassandra-pilot"}]},
            "spec.users[0].secretName: the pilots' own",
        ),
    ],
)
def test_a_mistake_is_named_with_its_field(changes, start):
    [found] = problems_with(**changes)
    assert found.startswith(start)
