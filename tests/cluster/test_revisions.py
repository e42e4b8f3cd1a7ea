"""Which edits of a pool keep its revision."""

import pytest
from msgspec.structs import replace

from pilotage.api import meta, stored
from pilotage.api.cluster import Resources
from pilotage.cluster import revisions
from pilotage.cluster.resources import workload
from pilotage.controller.applied_hash import digest
from tests.cluster.parts import NAMING, pool


def after(*edits):
    """Return the last pool, with the revisions that its StatefulSet lists after the earlier ones."""
    listed = ()
    for edit in edits[:-1]:
        body = workload.stateful_set(NAMING, workload.Platform("p"), replace(edit, revisions=listed), 3, None)
        listed = revisions.read(body)
    return replace(edits[-1], revisions=listed)


def sized(**sections):
    return pool(resources=Resources(**sections))


def spec(**fields):
    return pool({"spec": fields})


def sidecar(**fields):
    return spec(containers=[{"name": "side", "image": "side:1", **fields}])


def spread(**fields):
    return spec(topologySpreadConstraints=[{"topologyKey": "zone", **fields}])


A, B = {"name": "A", "value": "1"}, {"name": "B", "value": "$(A)"}
EQUAL = [
    (sized(limits={"memory": "1.5Gi"}), sized(limits={"memory": "1536Mi"})),
    (sized(requests={"cpu": 0.5}), sized(requests={"cpu": "500m"})),
    (sized(limits={"cpu": 1}), sized(limits={"cpu": "1"}, requests={"cpu": "1000m"})),
    (sidecar(resources={"limits": {"memory": "1e3"}}), sidecar(resources={"limits": {"memory": "1k"}})),
    (sidecar(), sidecar(env=[], resources={"limits": {}}, securityContext={})),
    (pool(), spec(nodeSelector={}, affinity={}, enableServiceLinks=False, dnsPolicy="ClusterFirst")),
    (pool(), spec(containers=[{"name": "db", "securityContext": {"readOnlyRootFilesystem": True}}])),
    (spec(nodeSelector={"a": "1", "b": "2"}), spec(nodeSelector={"b": "2", "a": "1"})),
]
DIFFERENT = [
    (sized(limits={"memory": "1Gi"}), sized(limits={"memory": "1G"})),
    (sized(limits={"cpu": 1}), sized(requests={"cpu": 1})),
    (sized(limits={"cpu": 1}), sized(limits={"cpu": 1}, requests={"cpu": 0})),
    (sidecar(env=[A]), sidecar(env=[A | {"value": "1000m"}])),
    (sidecar(env=[A, B]), sidecar(env=[B, A])),
    (spec(nodeSelector={"cpu": "1"}), spec(nodeSelector={"cpu": "1.0"})),
    (spread(), spread(labelSelector={})),
    (pool(), spec(affinity=None)),
    (pool(), spec(nodeSelector={"a": ""})),
    (pool(), spec(containers=[{"name": "db", "securityContext": {"capabilities": {"drop": []}}}])),
    (pool(), spec(securityContext={"runAsUser": 999})),
    (pool(), spec(securityContext={"fsGroup": None})),
    (pool(), spec(imagePullSecrets=None)),
    (pool(), pool({"metadata": {"annotations": {"a": ""}}})),
    (pool(), pool(claims=("backups",))),
    (pool(), pool(server=replace(pool().server, image="db:2"))),
    (pool(), pool(server=replace(pool().server, port=1))),
    (pool(), sized(limits={"memory": "much"})),
]


@pytest.mark.parametrize(("old", "new"), EQUAL)
def test_an_equal_edit_keeps_the_revision_even_after_another_edit(old, new):
    assert workload.revision(after(old, new)) == workload.revision(old)
    assert workload.revision(after(new, spec(priorityClassName="high"), old)) == workload.revision(new)


@pytest.mark.parametrize(("old", "new"), DIFFERENT)
def test_a_real_change_makes_a_new_revision(old, new):
    assert workload.revision(after(old, new)) != workload.revision(old)


def test_a_first_revision_is_the_digest_that_released_pods_carry():
    released = digest(["db:1", 3306, {"limits": {"memory": "1.5Gi"}}, {}])
    assert workload.revision(sized(limits={"memory": "1.5Gi"})) == released


def test_a_release_with_another_canonical_form_keeps_the_revision(monkeypatch):
    old, new = EQUAL[0]
    edited = after(old, new, new)
    monkeypatch.setattr(workload.canonical, "pod_spec", lambda spec: [spec])
    assert workload.revision(edited) == workload.revision(old)


def test_the_list_is_bounded():
    assert len(after(*(sized(limits={"cpu": n}) for n in range(20))).revisions) == revisions.KEPT


@pytest.mark.parametrize(("content", "error"), [("{", stored.Damaged), ('{"format":2}', stored.TooNew)])
def test_an_unreadable_list_names_its_stateful_set(content, error):
    with pytest.raises(error, match="StatefulSet x"):
        revisions.read({"metadata": {"name": "x", "annotations": {meta.REVISIONS: content}}})
