"""The verbs on a search cluster."""

import json
import os
import signal
import sys

import pytest
import yaml

from pilotage.api import meta, pilot, search
from pilotage.cli.drill.run import require_passed
from pilotage.engines.search.client import OpenSearch
from pilotage.errors import Refusal
from pilotage.kube import kinds
from tests.cli.test_verbs import refused


def add_cluster(api, name, pools, kind=search.OPENSEARCH.kind, engine="opensearch", infix="os"):
    spec = {
        "version": "3.5.0",
        "storage": {"size": "1Gi"},
        "users": [{"name": "app"}],
        "nodePools": [{"name": k, "replicas": v, "roles": ["master", "data"]} for k, v in pools.items()],
    }
    members = [(f"{name}-{infix}-{pool}-{n}", pool) for pool, count in pools.items() for n in range(count)]
    status = {
        "observedGeneration": 1,
        "phase": "Healthy",
        "health": "green",
        "master": members[0][0],
        "replicas": len(members),
        "readyReplicas": len(members),
        "pools": [{"name": k, "replicas": v, "readyReplicas": v} for k, v in pools.items()],
        "conditions": [{"type": "Healthy", "status": "True", "reason": "Healthy"}],
    }
    for member, pool in members:
        labels = {meta.ENGINE: engine, meta.CLUSTER: name, meta.POOL: pool}
        ready = {"conditions": [{"type": "Ready", "status": "True"}]}
        api.put(kinds.POD, member, {"uid": member, "labels": labels}, spec={}, status=ready)
        report = {"podUID": member, "state": "Serving", "healthy": True}
        api.put(pilot.KIND, member, {"labels": labels}, status=report)
    api.put(kind, name, {"generation": 1}, spec=spec, status=status)


@pytest.fixture
def logs(api):
    add_cluster(api, "logs", {"master": 1, "data": 11})
    return api


@pytest.fixture
def executed(kubectl, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(os, "execvp", lambda _, argv: print(json.dumps(argv)))


def test_the_list_has_health_only_beside_a_search_cluster(cli, api):
    assert "HEALTH " not in cli("status").out
    add_cluster(api, "logs", {"all": 3})
    header, shop, logs = (line.split()[3:5] for line in cli("status").out.splitlines())
    assert (header, shop, logs) == (["READY", "HEALTH"], ["2/2", "-"], ["3/3", "green"])


def test_status_shows_health_pools_and_members_in_order(cli, logs):
    lines = cli("status", "logs").out.splitlines()
    assert lines[0].endswith("Healthy, 12/12 ready, health green, master logs-os-master-0")
    assert ["data", "11/11"] in map(str.split, lines)
    members = json.loads(cli("status", "osc/logs", "-ojson").out)["members"]
    assert [(member["name"], member["pool"]) for member in members[9:11]] == [
        ("logs-os-data-9", "data"),
        ("logs-os-data-10", "data"),
    ]


def test_status_shows_an_engines_columns_and_notes_only_from_fresh_reports(cli, logs, monkeypatch):
    monkeypatch.setattr(OpenSearch, "columns", lambda _, report: {"load": "7 MiB"})
    survey = {"serial": 1, "health": "yellow", "nodes": {}, "cause": "A replica of books has no node."}
    logs.set_status(pilot.KIND, "logs-os-master-0", report={"survey": survey})
    logs.set_status(pilot.KIND, "logs-os-data-0", podUID="earlier")
    out = cli("status", "logs").out
    assert ("LOAD" in out, out.count("7 MiB")) == (True, 11)
    assert "logs-os-master-0: health is yellow: A replica of books has no node." in out


def test_two_kinds_of_one_name_must_be_told_apart(cli, logs):
    add_cluster(logs, "logs", {"all": 1}, search.ELASTICSEARCH.kind, "elasticsearch", "es")
    refused(cli("status", "logs"), "ElasticsearchCluster/logs or OpenSearchCluster/logs")
    members = json.loads(cli("status", "elasticsearch/logs", "-ojson").out)["members"]
    assert [member["name"] for member in members] == ["logs-es-all-0"]


def test_connect_picks_a_member_that_is_ready_and_healthy(cli, logs, executed):
    logs.set_status(kinds.POD, "logs-os-data-0", conditions=None)
    logs.set_status(pilot.KIND, "logs-os-data-1", healthy=False)
    argv = json.loads(cli("connect", "logs", "-u", "app", "--", "GET", "/").out)
    assert argv[3:7] == ["logs-os-data-2", "--stdin", "--quiet", "--container=opensearch"]
    assert argv[-4:] == ["pilotage.engines.search.shell", "logs-os-user-app", "GET", "/"]


@pytest.mark.parametrize(("words", "attached"), [("", True), ("POST /_flush", False), ("PUT /x -", True)])
def test_a_request_does_not_wait_for_a_terminal(cli, logs, executed, monkeypatch, words, attached):
    monkeypatch.setattr(sys.stdin, "isatty", lambda: True)
    assert ("--stdin" in json.loads(cli("connect", "logs", "--", *words.split()).out)) == attached


@pytest.mark.parametrize(
    ("words", "verb"),
    [
        ("restart logs", {"restart": {}}),
        ("replace logs-os-data-10 --yes", {"replace": {"member": "logs-os-data-10"}}),
    ],
)
def test_operations_name_the_kind(cli, logs, words, verb):
    spec = {"cluster": {"kind": "OpenSearchCluster", "name": "logs"}} | verb
    assert yaml.safe_load(cli(*words.split(), "--print").out)["spec"] == spec
    assert cli(*words.split()).code == 0
    assert [body["spec"] for body in logs.created] == [spec]


def test_print_needs_no_api_server_once_the_kind_is_clear(cli):
    for words in ("restart esc/catalog", "replace catalog-es-all-0", "switchover shop"):
        assert cli(*words.split(), "--print").code == 0
    refused(cli("restart", "catalog", "--print"), "say KIND/catalog")


@pytest.mark.parametrize(("name", "pool"), [("logs", "mysql"), ("a-os-b", "c"), ("a", "b-es-c")])
def test_replace_asks_the_pilot_about_a_name_that_reads_two_ways(cli, api, name, pool):
    add_cluster(api, name, {pool: 1})
    assert cli("replace", f"{name}-os-{pool}-0", "--yes").code == 0
    assert api.created[0]["spec"]["cluster"] == {"kind": "OpenSearchCluster", "name": name}


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("switchover logs", "has no switchover"),
        ("switchover osc/logs --print", "has no switchover"),
        ("recover logs", "forcing a master on logs may lose acknowledged writes"),
        ("drill logs --fault switchover --yes", "has no switchover"),
        ("drill logs --fault crash", "kill the server of logs-os-master-0 "),
        ("drill logs --fault delete-pod --member logs-os-data-3", "delete the pod logs-os-data-3,"),
        ("drill logs --fault crash --member shop-mysql-0 --yes", "not a member of logs"),
        ("drill shop --fault switchover --member shop-mysql-0 --yes", "which is shop-mysql-1"),
    ],
)
def test_refusals_create_nothing(cli, logs, kubectl, words, cause):
    refused(cli(*words.split()), cause)
    assert not logs.created


def test_a_drill_fails_if_its_victim_does_not_return():
    result = {"cluster": "logs", "namespace": "default", "lost": 0, "resumed": True, "returned": True}
    require_passed(result)
    with pytest.raises(Refusal, match="did not become Healthy"):
        require_passed(result | {"returned": False})
