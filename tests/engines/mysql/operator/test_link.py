"""How a source is verified and filtered, also for records and pilots of the first release."""

import json

import pytest
from msgspec.structs import replace

from pilotage.engines.mysql.operator import plan, resources, validation
from pilotage.kube import kinds
from tests.engines.mysql.operator.scene import cluster, decided, name, scene

SOURCE = {"host": "db.example", "credentialsSecret": "mover"}
RELEASED_FIELDS = {"host", "port", "credentialsSecret", "caSecret", "seed", "epoch", "clusterIDs"}
CA = {"caSecret": "ca"}


def following(fields, earlier=None, new_pilots=True):
    """With `earlier`, the first release has recorded a source with those fields."""
    linked = {"report": {"link": {"state": "Linked", "message": ""}}}
    view = scene(spec={"replicaOf": SOURCE | fields}, m0=linked)
    for member in view.members.values() if new_pilots else ():
        member.pod.metadata.annotations["pilotage.dev/pilot-level"] = "2"
    if earlier is None:
        return view
    return recorded(view, json.dumps({"format": 1, "source": SOURCE | earlier, "epoch": 0}))


def recorded(view, text):
    record = {(kinds.CONFIG_MAP, "x-mysql-record"): {"data": {"record.json": text}}}
    return replace(view, objects=view.objects | record)


def orders(view):
    return resources.orders(view, view.member(name(0)))


@pytest.mark.parametrize(
    ("fields", "verify"),
    [
        ({}, "Identity"),
        ({"host": "10.0.0.1"}, "Identity"),
        (CA, "Identity"),
        (CA | {"host": "fd00::1"}, "Issuer"),
        (CA | {"clusterIDs": ["a"]}, "Issuer"),
        (CA | {"host": "10.0.0.1", "verify": "Identity"}, "Identity"),
        ({"verify": "None"}, "None"),
    ],
)
def test_a_new_link_is_verified(fields, verify):
    view = following(fields)
    assert orders(view)["sourceVerify"] == verify
    assert plan.next_action(view).remark == ""


@pytest.mark.parametrize(("fields", "verify"), [({}, "None"), (CA, "Issuer")])
def test_an_earlier_link_goes_on_with_no_restart_and_is_told_the_step(fields, verify):
    view = following(fields, earlier=fields, new_pilots=False)
    assert (orders(view)["source"], orders(view)["sourceVerify"]) == (SOURCE | fields, verify)
    assert "set spec.replicaOf.verify to Identity" in plan.next_action(view).remark


@pytest.mark.parametrize(
    ("earlier", "fields", "verify"),
    [
        ({}, {"epoch": 1}, "None"),
        ({}, CA, "Issuer"),
        ({}, {"host": "other"}, "Identity"),
        (CA, {}, "Identity"),
    ],
)
def test_an_earlier_link_that_is_changed(earlier, fields, verify):
    view = following(fields, earlier)
    text = plan.next_action(view).content
    assert orders(recorded(view, text))["sourceVerify"] == verify


@pytest.mark.parametrize("fields", [{}, {"verify": "None", "ignoreTables": ["a.b"]}])
def test_an_earlier_pilot_is_kept_from_the_source_and_restarted(fields):
    view = following(fields, new_pilots=False)
    source = orders(view)["source"]
    assert source.keys() <= RELEASED_FIELDS
    assert not {source["host"], source["credentialsSecret"]} & {*SOURCE.values()}
    assert decided(view) == "RestartMember 2"


def test_only_a_star_is_a_wildcard():
    given = orders(following({"ignoreDatabases": ["a_b", "t*"], "ignoreTables": ["mysql.rds_*", "a.100%\\"]}))
    assert given["sourceIgnore"] == ["a\\_b.%", "t%.%", "mysql.rds\\_%", "a.100\\%\\\\"]
    assert given["source"] == SOURCE


def test_a_public_issuer_alone_is_no_verification():
    (problem,) = validation.problems(cluster(replicaOf=SOURCE | {"verify": "Issuer"}))
    assert problem.field == "spec.replicaOf.verify"
