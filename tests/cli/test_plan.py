"""`pilotage plan`."""

import json
from pathlib import Path

import pytest
import yaml

EXAMPLE = Path(__file__).parents[2] / "examples/federation.yaml"


@pytest.fixture
def manifest(tmp_path):
    def write(**spec):
        body = yaml.safe_load(EXAMPLE.read_text())
        body["spec"] = {
            "template": {"apiVersion": "apps/v1", "kind": "Deployment", "spec": {"replicas": 2}},
            "placement": {"siteSelector": {}},
        } | spec
        (tmp_path / "f.yaml").write_text(yaml.safe_dump(body))
        return tmp_path / "f.yaml"

    return write


def test_the_example_has_an_entry_for_every_site_given(cli):
    result = cli("plan", "-f", EXAMPLE, "--sites", "site1,site2,other", "-ojson")
    assert json.loads(result.out) == {"replicas": {"site1": 3, "site2": 3, "other": 0}, "shortfall": 0}


def test_current_and_capacity_count(cli, manifest):
    file = manifest(scheduling={"totalReplicas": 9, "sites": {"*": {"maxReplicas": 4}}})
    result = cli("plan", "-f", file, "--sites", "a,b,c", "--current", "a=3,b=3", "--capacity", "b=0")
    assert result.out.split() == ["SITE", "REPLICAS", "a", "4", "b", "0", "c", "4", "1", "fit", "nowhere."]


def test_without_scheduling_each_site_has_its_own_count(cli, manifest):
    file = manifest(
        overrides=[{"site": "b", "patch": [{"op": "replace", "path": "/spec/replicas", "value": 5}]}]
    )
    assert json.loads(cli("plan", "-f", file, "--sites", "a,b", "-ojson").out)["replicas"] == {"a": 2, "b": 5}


@pytest.mark.parametrize("flag", ["--current=a", "--current=a=-1", "--capacity=z=1", "--capacity=a=1000001"])
def test_a_count_that_cannot_be_read_is_wrong_usage(cli, manifest, flag):
    assert cli("plan", "-f", manifest(), "--sites", "a", flag).code == 2


@pytest.mark.parametrize(
    ("spec", "cause"),
    [
        (
            {"scheduling": {"totalReplicas": 1, "sites": {"a": {"minReplicas": 2, "maxReplicas": 1}}}},
            "is above",
        ),
        ({"scheduling": {"totalReplicas": 10**9}}, "totalReplicas"),
        ({"template": {"apiVersion": "batch/v1", "kind": "Job"}}, "cannot be federated"),
        ({"placement": {}}, "exactly one of"),
        ({"primarySite": "a"}, "only a MySQLCluster"),
        ({"overrides": [{"site": "a", "patch": [{"op": "remove", "path": "/x"}]}]}, "cannot remove /x"),
        (
            {"overrides": [{"site": "a", "patch": [{"op": "add", "path": "/kind", "value": "Pod"}]}]},
            "change the kind",
        ),
        (
            {"overrides": [{"site": "a", "patch": [{"op": "add", "path": "/spec", "value": 1}]}]},
            "not a well-formed",
        ),
        (
            {"template": {"apiVersion": "pilotage.dev/v1alpha1", "kind": "MySQLCluster", "spec": {}}},
            "version",
        ),
    ],
)
def test_bad_input_is_refused_with_its_cause(cli, manifest, spec, cause):
    result = cli("plan", "-f", manifest(**spec), "--sites", "a")
    assert (result.code, result.out, cause in result.err) == (1, "", True), result.err
