"""Search clusters on the lab, and what their servers really hold."""

import contextlib
from collections import defaultdict

from pilotage.api import search
from pilotage.engines.search.ledger import Ledger
from pilotage.engines.search.login import FAILURES, Login, Rejected
from pilotage.engines.search.orders import Report
from tests.e2e.harness.cluster import EXAMPLES
from tests.e2e.harness.kube import until
from tests.e2e.harness.pooled import PATIENCE, Pooled

EVERY_ROLE = ("master", "data", "ingest")
S3_PLUGIN = [{"name": "repository-s3", "url": "file:///opt/plugins/repository-s3.zip"}]


def pool(name, replicas, roles=("data", "ingest"), **fields):
    size = {"storage": {"size": "1Gi"}, "resources": {"limits": {"memory": "1Gi"}}}
    return {"name": name, "replicas": replicas, "roles": list(roles)} | size | fields


def status_of(login, method, path, body=None):
    """Return the HTTP status of a request, with 200 for any success."""
    try:
        login.ask(method, path, body)
    except Rejected as error:
        return error.status
    return 200


class Search(Pooled):
    """A search cluster on the lab, of either flavour."""

    login_type, report_type, failures = Login, Report, FAILURES

    def ask(self, method, path, body=None):
        return self.login().ask(method, path, body, timeout=60)

    def insist(self, method, path, body=None):
        """Retry a request until it succeeds, as is needed while nodes come and go."""

        def attempt():
            with contextlib.suppress(*FAILURES):
                return self.ask(method, path, body)

        return until(attempt, path, PATIENCE)

    def settled(self):
        with contextlib.suppress(*FAILURES):
            joined = {node["name"]: node["attributes"]["pod_uid"] for node in self.nodes().values()}
            return joined == self.pod_uids() and self.ask("GET", "/_cluster/health")["status"] == "green"
        return False

    def nodes(self, metric="settings"):
        return {
            node["name"]: node
            for node in self.ask("GET", f"/_nodes/{metric}?flat_settings")["nodes"].values()
        }

    def pod_template(self, volumes=(), mounts=(), **env):
        """Return a podTemplate that gives the server's container these mounts and variables."""
        variables = [
            {"name": name} | ({"value": value} if isinstance(value, str) else {"valueFrom": value})
            for name, value in env.items()
        ]
        server = {"name": self.container, "env": variables, "volumeMounts": list(mounts)}
        return {"spec": {"containers": [server], "volumes": list(volumes)}}

    def holders(self, index):
        """Return the members that have a started copy of each of the index's shards."""
        found = defaultdict(set)
        for row in self.ask("GET", f"/_cat/shards/{index}?format=json"):
            if row["state"] == "STARTED":
                found[row["shard"]].add(row["node"])
        return list(found.values())

    def put_settings(self, **values):
        self.ask("PUT", "/_cluster/settings", {"persistent": values})

    def assert_nothing_left_behind(self, **users):
        assert self.ask("GET", "/_cluster/settings?flat_settings") == {"persistent": users, "transient": {}}
        state = self.ask("GET", "/_cluster/state/metadata?filter_path=metadata.cluster_coordination")
        assert state["metadata"]["cluster_coordination"]["voting_config_exclusions"] == []
        assert self.claims() == self.pilots().keys() == self.pods().keys()

    @contextlib.contextmanager
    def ledger(self, **options):
        """Write documents during the block, and assert that none that was acknowledged is lost."""
        with Ledger(self.login(), writers=1, pause=0.2, **options) as ledger:
            yield ledger
            ledger.wait_for_writes(120)
        assert ledger.lost() == []
        print(
            f"{len(ledger.acknowledged)} acknowledged, gap {ledger.gap():.1f} s, errors {dict(ledger.errors)}"
        )
        ledger.drop()

    @contextlib.contextmanager
    def never_red(self):
        login = self.login()
        with self.watching(lambda: login.ask("GET", "/_cluster/health")["status"]) as seen:
            yield
        assert "red" not in seen


class OpenSearch(Search):
    definition, example = search.OPENSEARCH, EXAMPLES / "opensearch.yaml"
    server_command, data_pool = "org.opensearch.bootstrap.OpenSearch", "data"
    container, java_options = "opensearch", "OPENSEARCH_JAVA_OPTS"


class Elasticsearch(Search):
    definition, example = search.ELASTICSEARCH, EXAMPLES / "elasticsearch.yaml"
    server_command, data_pool = "org.elasticsearch.bootstrap.Elasticsearch", "all"
    container, java_options = "elasticsearch", "ES_JAVA_OPTS"
