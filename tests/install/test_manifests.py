"""The objects that `pilotage install` applies: CRDs and RBAC."""

import re

import pytest

from pilotage.api import mysql
from pilotage.cli.check import review
from pilotage.install import crds, objects, pods, setup

PLAN = objects.Installation(clusters=(mysql.DEFINITION,), image="localhost/pilotage:test")
LIMITED = objects.Installation(clusters=PLAN.clusters, image=PLAN.image, watched=("a", "b"))


def fields(schema, path=()):
    for name, field in schema.get("items", schema).get("properties", {}).items():
        yield (*path, name), field
        yield from fields(field, (*path, name))


def rules(plan, kind):
    found = [body for found_kind, body in setup.manifests(plan) if found_kind.name == kind]
    return {(role["metadata"]["name"], role["metadata"].get("namespace")): role["rules"] for role in found}


def resources(granted):
    return {name for rule in granted for name in rule["resources"]}


@pytest.mark.parametrize("definition", PLAN.definitions, ids=crds.name)
def test_fields_are_described_and_defaults_are_valid(definition):
    for path, schema in fields(crds.schema(definition)):
        assert schema.get("description") or path == ("metadata",), path
        if "default" in schema:
            assert path[0] == "spec" or path == ("status",)
            assert re.search(schema.get("pattern", ""), str(schema["default"])), path


def test_nested_defaults_are_reached_but_no_verb_is_implied():
    cluster, operation, *_ = (dict(fields(crds.schema(definition))) for definition in PLAN.definitions)
    assert cluster["spec", "failover"]["default"] == {}
    assert cluster["spec", "failover", "timeout"]["default"] == "3s"
    assert "default" not in operation["spec", "recover"]


def test_with_namespaces_only_nodes_are_read_everywhere():
    assert "secrets" in resources(rules(PLAN, "ClusterRole")["pilotage-operator", None])
    assert resources(rules(LIMITED, "ClusterRole")["pilotage-operator", None]) == {"nodes"}
    holders = [
        place for (_, place), granted in rules(LIMITED, "Role").items() if "secrets" in resources(granted)
    ]
    assert holders == ["a", "b"]


def test_people_may_view_pilots_but_not_edit_them():
    roles = rules(PLAN, "ClusterRole")
    assert "pilots" in resources(roles["pilotage-view", None])
    assert resources(roles["pilotage-edit", None]) == {
        "mysqlclusters",
        "mysqlclusters/scale",
        "databaseoperations",
        "backupstores",
        "databasebackups",
        "backupschedules",
    }


@pytest.mark.parametrize(
    ("state", "words"),
    [
        ({"waiting": {"reason": "ContainerCreating"}}, ""),
        ({"running": {}}, ""),
        ({"waiting": {"reason": "ErrImagePull", "message": "not found"}}, "ErrImagePull: not found"),
        ({"terminated": {"exitCode": 3}}, "its container main exited with status 3"),
    ],
)
def test_why_a_pod_does_not_run(state, words):
    assert pods.obstacle({"status": {"containerStatuses": [{"name": "main", "state": state}]}}) == words


FIRST_DEFAULTS = """
acceptDataLoss client count datacenter deletionPolicy epoch failover key lossless minReplicas paused port
primary readOnly rebalance repair replicas required retention schedule seed services stopped suspend
timeZone timeout tls type weight
"""


@pytest.mark.parametrize("definition", review.DEFINITIONS.values(), ids=crds.name)
def test_the_api_server_fills_in_no_field_that_the_first_operator_would_refuse(definition):
    """A new field with a default belongs in crds.UNFILLED, unless it lies under another new field."""
    served = crds.crd(definition)["spec"]["versions"][0]["schema"]["openAPIV3Schema"]["properties"]["spec"]
    new = ("rotate", "volume")  # Of a DatabaseOperation, and of a Pilot.
    filled = {path[-1] for path, field in fields(served) if "default" in field and path[0] not in new}
    assert filled - set(FIRST_DEFAULTS.split()) == set()
