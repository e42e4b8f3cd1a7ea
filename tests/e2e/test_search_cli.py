"""The verbs as a person types them, on one small OpenSearch cluster."""

import json

import pytest

from pilotage.engines.search.ledger import Ledger
from pilotage.kube import kinds
from tests.e2e.harness import kube
from tests.e2e.harness.search import OpenSearch

pytestmark = pytest.mark.long

SPEC = {
    "storage": {"size": "1Gi"},
    "resources": {"limits": {"memory": "1Gi"}},
    "nodePools": [
        {"name": "main", "replicas": 1, "roles": ["master", "data"]},
        {"name": "data", "replicas": 1, "roles": ["data"]},
    ],
    "users": [{"name": "reader", "grants": [{"indices": ["books"], "privileges": ["read"]}]}],
}
MASTER, OTHER = "logs-os-main-0", "logs-os-data-0"


class Logs(OpenSearch):
    def request(self, *words, user="admin", **options):
        return self.pilotage("connect", self.name, "--user", user, "--", *words, **options)


@pytest.fixture(scope="module")
def created():
    with kube.namespace() as name:
        yield Logs(name).apply(**SPEC)


@pytest.fixture
def logs(created):
    return created.wait_healthy()


def test_check_accepts_what_the_api_server_holds(logs):
    assert logs.pilotage("check", "-f", "-", stdin=json.dumps(logs.resource)).stdout.endswith("is valid.\n")


def test_status(logs):
    status = json.loads(logs.pilotage("status", "logs", "-ojson").stdout)
    assert (status["health"], status["master"], status["readyReplicas"]) == ("green", MASTER, 2)
    assert {pool["name"]: pool["readyReplicas"] for pool in status["pools"]} == {"main": 1, "data": 1}
    members = [(member["name"], member["pool"], member["version"]) for member in status["members"]]
    assert members == [(OTHER, "data", "3.5.0"), (MASTER, "main", "3.5.0")]


def test_connect(logs):
    done = logs.request("GET", "/_cat/nodes?h=name&s=name")
    assert (done.stdout.split(), done.stderr) == ([OTHER, MASTER], "")
    logs.request("POST", "/books/_bulk?refresh=true", stdin='{"index": {"_id": "1"}}\n{"title": "é🚢"}')
    script = 'GET /books/_source/1\nPUT /books/_doc/2 {"title": "no"}\nGET /books/_source/1\n'
    done = logs.request(user="reader", stdin=script, check=False)
    assert [json.loads(line).get("title") for line in done.stdout.splitlines()] == ["é🚢", None]
    assert (done.returncode, "403" in done.stderr) == (1, True)


def test_the_ledger_finds_a_deleted_document_and_a_deleted_index(logs):
    with Ledger(logs.login()) as ledger:
        ledger.wait_for_writes()
    assert ledger.lost() == []
    key, _ = ledger.acknowledged[0]
    logs.login().ask("DELETE", f"/{ledger.name}/_doc/{key}")
    assert ledger.lost() == [key]
    ledger.drop()
    assert len(ledger.lost()) == len(ledger.acknowledged)


@pytest.mark.parametrize(
    ("words", "victim"),
    [(["crash"], MASTER), (["delete-pod", "--member", OTHER], OTHER)],
    ids=["crash", "pod"],
)
def test_drill(logs, words, victim):
    result = json.loads(logs.pilotage("drill", "logs", "--yes", "-ojson", "--fault", *words).stdout)
    assert (result["member"], result["returned"]) == (victim, True)
    assert result["lost"] == 0 < result["acknowledged"]
    assert not kube.items(kinds.POD, logs.namespace, "pilotage.dev/drill")
    assert logs.login().ask("GET", "/pilotage_ledger_*") == {}


def test_restart(logs):
    before = logs.pod_uids()
    with Ledger(logs.login()) as ledger:
        assert logs.pilotage("restart", "logs").stdout.startswith("Succeeded")
        ledger.wait_for_writes()
    assert not set(before.values()) & set(logs.pod_uids().values())
    assert ledger.lost() == []
    ledger.drop()


def test_replace(logs):
    before = logs.volume(OTHER)
    with Ledger(logs.login()) as ledger:
        assert logs.pilotage("replace", OTHER, "--yes").stdout.startswith("Succeeded")
        ledger.wait_for_writes()
    assert logs.volume(OTHER) != before
    assert ledger.lost() == []
    ledger.drop()
    refused = logs.pilotage("replace", MASTER, "--yes", check=False)
    assert (refused.returncode, "only master" in refused.stderr) == (1, True)
