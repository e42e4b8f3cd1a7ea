"""The PodMonitors, rules, dashboard and manual agree with the metrics that are declared."""

import gc
import importlib
import json
import re
import subprocess
import sys
from itertools import combinations
from pathlib import Path

import pytest
import yaml

import pilotage
from pilotage.install import monitoring
from pilotage.telemetry.figures import Figure
from tests.cluster.test_workload import built
from tests.e2e.harness.prometheus import alerts, dashboard_queries, names

MANUAL = Path(__file__).parents[2] / "docs/monitoring.md"


@pytest.fixture(scope="module")
def figures():
    root = Path(pilotage.__file__).parent
    for path in root.rglob("*.py"):
        if "telemetry.figures import" in path.read_text():
            importlib.import_module(".".join(path.relative_to(root.parent).with_suffix("").parts))
    return [item for item in gc.get_objects() if type(item) is Figure and item.help]


def run(*words):
    return subprocess.run(
        [sys.executable, "-m", "pilotage", "monitoring", *words], capture_output=True, text=True
    )


def test_the_manual_has_every_metric_once_with_its_labels(figures):
    rows = re.findall(r"^\| `(pilotage_\w+)` \|(.*?)\|", MANUAL.read_text(), re.MULTILINE)
    common = ("namespace", "engine", "db_cluster")
    assert sorted((name, tuple(re.findall(r"\w+", labels))) for name, labels in rows) == sorted(
        (figure.name, figure.labels[3:] if figure.labels[:3] == common else figure.labels)
        for figure in figures
    )


def test_alerts_and_panels_name_only_metrics_that_are_declared(figures):
    queries = [*(rule["expr"] for rule in alerts().values()), *(panel[2] for panel in dashboard_queries())]
    named = {
        re.sub("_seconds_(count|sum|bucket)$", "_seconds", name) for query in queries for name in names(query)
    }
    assert {name for name in named if name.startswith("pilotage_")} <= {figure.name for figure in figures}


def test_no_two_panels_share_an_id_or_a_place():
    tops = monitoring.dashboard()["panels"]
    ids = [panel["id"] for top in tops for panel in (top, *top.get("panels", ()))]
    assert len(set(ids)) == len(ids)
    for group in (tops, *(top.get("panels", ()) for top in tops)):
        for a, b in combinations((panel["gridPos"] for panel in group), 2):
            assert any(p[at] + p[size] <= q[at] for p, q in ((a, b), (b, a)) for at, size in ("xw", "yh"))


def test_the_pod_monitor_finds_a_members_port():
    spec, template = monitoring.pod_monitors("home")[1]["spec"], built()["spec"]["template"]
    assert spec["selector"]["matchLabels"].items() <= template["metadata"]["labels"].items()
    [kept] = [rule for rule in spec["podMetricsEndpoints"][0]["relabelings"] if rule.get("action") == "keep"]
    port = {"name": "metrics", "containerPort": int(kept["regex"]), "protocol": "TCP"}
    assert port in template["spec"]["containers"][0]["ports"]


def test_the_command_prints_objects_and_plain_files():
    monitors = yaml.safe_load(run("monitors", "-n", "ops", "--namespaces", "a,b").stdout)["items"]
    assert [monitor["spec"]["namespaceSelector"]["matchNames"] for monitor in monitors] == [
        ["ops"],
        ["a", "b"],
    ]
    rules = yaml.safe_load(run("rules", "--plain", "--runbooks", "/wiki/db").stdout)
    assert rules == monitoring.prometheus_rule("ops", "/wiki/db")["spec"]
    assert rules["groups"][0]["rules"][0]["annotations"]["runbook_url"].startswith("/wiki/db#pilotage")
    assert json.loads(run("dashboard", "--plain").stdout) == monitoring.dashboard()


def test_a_runbook_address_that_would_break_the_links_is_refused():
    done = run("rules", "--runbooks", "/wiki#db")
    assert (done.returncode, done.stdout) == (1, "") and "no '#'" in done.stderr
