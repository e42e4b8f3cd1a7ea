"""Every engine in a platform team's namespace: under a quota and a LimitRange, and restored from a backup of it."""

import json

import pytest

from pilotage.api import operation, pilot
from pilotage.kube import kinds, secrets
from tests.e2e.harness import cassandra, kube, mysql, search, velero
from tests.e2e.harness.backups import Vault

pytestmark = pytest.mark.long
RESOURCES = {"limits": {"cpu": 1, "memory": "1536Mi"}}
QUOTA = {"limits.cpu": 20, "limits.memory": "20Gi", "requests.cpu": 20, "requests.memory": "20Gi"}
# With no defaults, and one that the temporary pods' own amounts break in three ways.
RANGE = {"type": "Pod", "min": {"cpu": "200m", "memory": "600Mi"}, "maxLimitRequestRatio": {"cpu": 2}}


def constrain(namespace):
    for kind, spec in (("ResourceQuota", {"hard": QUOTA}), ("LimitRange", {"limits": [RANGE]})):
        body = {"apiVersion": "v1", "kind": kind, "metadata": {"name": "team"}, "spec": spec}
        kube.kubectl("-n", namespace, "create", "-f-", stdin=json.dumps(body))


class MySQL(mysql.Cluster):
    def create(self):
        return self.apply(resources=RESOURCES)

    def write(self):
        self.query(self.primary, "CREATE TABLE shop.kept (id INT PRIMARY KEY) SELECT 7 AS id")

    def read(self):
        with self.connect(self.primary, "user-app") as connection:
            return mysql.ask(connection, "SELECT id FROM shop.kept")[0][0]


class Searching:
    def create(self):
        return self.apply(nodePools=[search.pool("all", 1, search.EVERY_ROLE, resources=RESOURCES)])

    def write(self):
        self.insist("PUT", "/kept", {"settings": {"number_of_replicas": 0}})
        self.insist("PUT", "/kept/_doc/1", {"id": 7})

    def read(self):
        return self.insist("GET", "/kept/_doc/1")["_source"]["id"]


class OpenSearch(Searching, search.OpenSearch):
    pass


class Elasticsearch(Searching, search.Elasticsearch):
    pass


class Cassandra(cassandra.Cassandra):
    def create(self):
        return self.apply(nodePools=[cassandra.pool("a", 1, resources=RESOURCES)])

    def write(self):
        self.cql("CREATE KEYSPACE kept WITH replication = {'class': 'NetworkTopologyStrategy', 'dc1': 1}")
        self.cql("CREATE TABLE kept.rows (id int PRIMARY KEY)")
        self.cql("INSERT INTO kept.rows (id) VALUES (7)")
        self.nodetool(self.member(0), "flush")  # The commit log is synced only now and then.

    def read(self):
        return self.cql("SELECT id FROM kept.rows")[0].id


def kept(cluster):
    """Return what a restore must not change."""
    values = {
        body["metadata"]["name"]: [secrets.values(body).get(key) for key in ("password", "ca.crt")]
        for body in kube.items(kinds.SECRET, cluster.namespace)
    }
    ended = {
        body["metadata"]["name"]: [body.get("status", {}).get(key) for key in ("phase", "finishedAt")]
        for body in kube.items(operation.KIND, cluster.namespace)
    }
    volumes = [claim["spec"]["volumeName"] for claim in kube.items(kinds.CLAIM, cluster.namespace)]
    return values, ended, volumes, cluster.status["clusterID"], cluster.read()


@pytest.mark.parametrize("engine", [MySQL, OpenSearch, Elasticsearch, Cassandra])
def test_a_cluster_runs_under_a_quota_and_comes_back_from_a_backup_of_its_namespace(engine):
    with kube.namespace() as namespace:
        constrain(namespace)
        cluster = engine(namespace).create().wait_healthy()
        assert {pod["status"]["qosClass"] for pod in cluster.pods().values()} == {"Guaranteed"}
        cluster.write()
        cluster.pilotage("rotate", cluster.name, "--overlap=1s")
        if engine is MySQL:
            cluster.pilotage("replace", cluster.replicas[0], "--yes")
            cluster.wait_healthy().pilotage("drill", cluster.name, "--fault=crash", "--yes")
        before = kept(cluster.wait_healthy())
        saved = velero.save(namespace)

    with velero.restored(namespace, saved):
        cluster = engine(namespace).wait_healthy()
        assert kept(cluster) == before and before[-1] == 7
        assert not {"OperationRunning", "RenewPassword", "DeleteVolume", "RestartMember"} & {
            *cluster.events()
        }
        for kind in (kinds.STATEFUL_SET, kinds.SERVICE, kinds.ROLE, kinds.BUDGET, pilot.KIND):
            for body in kube.items(kind, namespace):
                [owner] = body["metadata"]["ownerReferences"]
                assert owner["uid"] == cluster.resource["metadata"]["uid"]
                # The operator manages the restored fields, or this label would have stayed.
                assert "velero.io/restore-name" not in body["metadata"]["labels"], kind.name


def test_a_temporary_pod_of_the_command_line_fits_a_quota_and_a_limit_range(namespace):
    constrain(namespace)
    vault = Vault()
    vault.open_in(namespace)
    assert vault.listed(namespace) == []
