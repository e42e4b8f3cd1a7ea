"""The builders of a cluster's Role, Services and disruption budget."""

import pytest

from pilotage.api.cluster import Service
from pilotage.cluster.engine import Endpoint
from pilotage.cluster.resources import objects
from pilotage.kube import kinds
from tests.cluster.parts import NAMING


@pytest.mark.parametrize(
    ("members", "secrets", "reached"),
    [(["m"], ["s"], {"m", "s", "lease"}), (["m"], [], {"m", "lease"}), ([], [], {"lease"})],
)
def test_every_rule_of_the_role_names_its_objects(members, secrets, reached):
    rules = objects.role(NAMING, members, secrets, [(kinds.LEASE, "lease")])["rules"]
    assert all(rule["resourceNames"] for rule in rules)
    assert {name for rule in rules for name in rule["resourceNames"]} == reached | {NAMING.backup}


def test_a_pilot_cannot_write_its_own_orders_or_a_secret():
    rules = objects.role(NAMING, ["m"], ["s"], [])["rules"]
    writing = [rule["resources"] for rule in rules if set(rule["verbs"]) - {"get", "list", "watch"}]
    assert writing == [["pilots/status"]]


def test_a_service_selects_within_its_cluster_or_leaves_the_selector_to_the_pilots():
    def spec(selector):
        return objects.service(NAMING, Endpoint(name="s", options=Service(), selector=selector), 1)["spec"]

    assert "selector" not in spec(None)
    assert spec({"role": "replica"})["selector"] == NAMING.selector | {"role": "replica"}


def test_the_budget_is_zero_unless_a_member_can_be_spared():
    assert [objects.budget(NAMING, spare)["spec"]["maxUnavailable"] for spare in (True, False)] == [1, 0]


def test_a_service_has_only_the_options_that_are_given():
    def spec(**options):
        return objects.service(NAMING, Endpoint(name="s", options=Service(**options), selector={}), 1)["spec"]

    assert spec().keys() == {"type", "ports", "selector"}
    assert spec(ip_families=("IPv6",), labels={"a": "b"}) == spec() | {"ipFamilies": ["IPv6"]}
