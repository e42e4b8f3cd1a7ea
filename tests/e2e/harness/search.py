"""Search clusters on the lab, and what their servers really hold."""

import contextlib
import signal
import threading

from pilotage.api import search
from pilotage.engines.search.ledger import Ledger
from pilotage.engines.search.login import FAILURES, Login, Rejected
from pilotage.engines.search.orders import Report
from pilotage.kube import kinds
from tests.e2e.harness import kube, processes
from tests.e2e.harness.cluster import EXAMPLES, Cluster
from tests.e2e.harness.kube import until

PATIENCE = 600
EVERY_ROLE = ("master", "data", "ingest")


def pool(name, replicas, roles=("data", "ingest"), **fields):
    size = {"storage": {"size": "1Gi"}, "resources": {"limits": {"memory": "1Gi"}}}
    return {"name": name, "replicas": replicas, "roles": list(roles)} | size | fields


def status_of(login, method, path, body=None):
    try:
        login.ask(method, path, body)
    except Rejected as error:
        return error.status
    return 200


def kill_operator():
    for pod in kube.operator_pods():
        if pid := processes.find("HOSTNAME", pod["metadata"]["name"], "pilotage"):
            processes.send(pid, signal.SIGKILL)
        kube.delete(kinds.POD, kube.OPERATOR, pod["metadata"]["name"], gracePeriodSeconds=0)


class Search(Cluster):
    login_type, report_type = Login, Report

    def ask(self, method, path, body=None):
        return self.login().ask(method, path, body, timeout=60)

    def insist(self, method, path, body=None):
        """While nodes come and go."""

        def attempt():
            with contextlib.suppress(*FAILURES):
                return self.ask(method, path, body)

        return until(attempt, path, PATIENCE)

    def wait_healthy(self, timeout=PATIENCE):
        return super().wait_healthy(timeout)

    def wait_for(self, reason, timeout=PATIENCE):
        return super().wait_for(reason, timeout)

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

    def pools(self):
        return self.resource["spec"]["nodePools"]

    def resize(self, name, replicas):
        return self.change(
            nodePools=[
                each | {"replicas": replicas} if each["name"] == name else each for each in self.pools()
            ]
        )

    def claims(self):
        return {
            each["metadata"]["name"].removeprefix("data-") for each in kube.items(kinds.CLAIM, self.namespace)
        }

    def put_settings(self, **values):
        self.ask("PUT", "/_cluster/settings", {"persistent": values})

    def kill_pilot(self, name):
        """As PID 1, it takes its server with it."""

        def restarts():
            return self.pod(name)["status"]["containerStatuses"][0]["restartCount"]

        before = restarts()
        processes.send(self.pilot_process(name), signal.SIGKILL)
        until(lambda: restarts() > before, f"the container of {name} to restart")

    def assert_nothing_left_behind(self, **users):
        assert self.ask("GET", "/_cluster/settings?flat_settings") == {"persistent": users, "transient": {}}
        state = self.ask("GET", "/_cluster/state/metadata?filter_path=metadata.cluster_coordination")
        assert state["metadata"]["cluster_coordination"]["voting_config_exclusions"] == []
        assert self.claims() == self.pilots().keys() == self.pods().keys()

    @contextlib.contextmanager
    def ledger(self, **options):
        with Ledger(self.login(), writers=1, pause=0.2, **options) as ledger:
            yield ledger
            ledger.wait_for_writes(120)
        assert ledger.lost() == []
        print(
            f"{len(ledger.acknowledged)} acknowledged, gap {ledger.gap():.1f} s, errors {dict(ledger.errors)}"
        )
        ledger.drop()

    @contextlib.contextmanager
    def watching(self, look):
        """The set of all that `look` has answered, three times a second."""
        seen, stopping = set(), threading.Event()

        def watch():
            while not stopping.wait(0.3):
                with contextlib.suppress(*FAILURES):
                    seen.add(look())

        thread = threading.Thread(target=watch, daemon=True)
        thread.start()
        try:
            until(lambda: seen, "a first look")
            yield seen
        finally:
            stopping.set()
            thread.join()

    @contextlib.contextmanager
    def never_red(self):
        login = self.login()
        with self.watching(lambda: login.ask("GET", "/_cluster/health")["status"]) as seen:
            yield
        assert "red" not in seen

    @contextlib.contextmanager
    def one_down_at_most(self):
        names = self.pods().keys()

        def down():
            pods = self.pods()
            return sum(name not in pods or not _ready(pods[name]) for name in names)

        with self.watching(down) as seen:
            yield
        assert max(seen) <= 1


def _ready(pod):
    conditions = pod["status"].get("conditions", ())
    ready = any(each["type"] == "Ready" and each["status"] == "True" for each in conditions)
    return ready and "deletionTimestamp" not in pod["metadata"]


class OpenSearch(Search):
    definition, example = search.OPENSEARCH, EXAMPLES / "opensearch.yaml"
    server_command, data_pool = "org.opensearch.bootstrap.OpenSearch", "data"


class Elasticsearch(Search):
    definition, example = search.ELASTICSEARCH, EXAMPLES / "elasticsearch.yaml"
    server_command, data_pool = "org.elasticsearch.bootstrap.Elasticsearch", "all"
