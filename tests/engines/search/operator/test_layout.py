import msgspec
import pytest

from pilotage.api.pilot import Pilot
from pilotage.api.search import SearchCluster
from pilotage.cluster.view import Identity, Member, View
from pilotage.engines.search import flavours
from pilotage.engines.search.operator.resources import Layout
from pilotage.kube.views import Claim


def layout(version="3.5", ran="", nodes=(), roles=("master", "data"), had=("data", "master"), **spec):
    pools = [{"name": "a", "replicas": 1, "roles": roles} | spec.pop("pool", {})]
    body = {"version": version, "storage": {"size": "1Gi"}, "nodePools": pools} | spec
    members = {f"x-os-a-{n}": _member(f"x-os-a-{n}", runs, had) for n, runs in enumerate(nodes)}
    cluster = msgspec.convert({"metadata": {"name": "x"}, "spec": body}, SearchCluster)
    return Layout(flavours.OPENSEARCH, View(cluster=cluster, identity=Identity("id", ran), members=members))


def _member(name, version, roles):
    spec = {"clusterID": "id", "tls": {"name": "", "revision": ""}, "orders": {"setup": {"roles": roles}}}
    pilot = msgspec.convert({"metadata": {"name": name}, "spec": spec, "status": {"version": version}}, Pilot)
    claim = msgspec.convert({"metadata": {"name": name}, "status": {"phase": "Bound"}}, Claim)
    return Member(name=name, pilot=pilot, claim=claim)


@pytest.mark.parametrize(
    ("wanted", "nodes", "runs", "reason"),
    [
        ("2.19", [], "2.19.1", None),
        ("3.1", [], "3.1.0", None),
        ("2.19", ["2.19.4"], "2.19.4", None),
        ("3.5", ["2.19.1"], "3.5.0", None),
        ("3.5", ["2.18.0"], "2.18.0", "UpgradeSkipsRelease"),
        ("3.5", ["2.19.1", "2.18.0"], "2.19.1", "UpgradeSkipsRelease"),
        ("4.0", ["2.19.1"], "2.19.1", "UpgradeSkipsMajor"),
        ("4.0", ["3.5.0", "2.19.1"], "3.5.0", "UpgradeSkipsRelease"),
        ("2.19", ["3.5.0", "2.19.1"], "3.5.0", "DowngradeRefused"),
    ],
)
def test_a_version_is_judged_by_what_the_nodes_run(wanted, nodes, runs, reason):
    found = layout(wanted, nodes[0] if nodes else "", nodes)
    assert (found.version, found.held and found.held.reason) == (runs, reason)
    assert found.pools[0].server.image.endswith(f":{runs}")


def test_a_pool_keeps_every_member_that_has_a_volume():
    assert layout(nodes=["3.5.0"] * 3).pools[0].members == ["x-os-a-0", "x-os-a-1", "x-os-a-2"]


def test_a_role_that_volumes_have_had_cannot_be_removed():
    [pool_plan] = layout(nodes=["3.5.0"], roles=["cluster_manager"]).pool_plans
    assert (pool_plan.held.reason, pool_plan.setup.roles) == ("RoleRemovalRefused", ("data", "master"))
    assert layout(roles=["master"]).pool_plans[0].held is None
    assert layout(nodes=["3.5.0"], had=["data", "ingest", "master"]).pool_plans[0].held is None


def test_a_pool_takes_the_clusters_fields_as_defaults():
    [pool] = layout(
        storage={"size": "1Gi", "className": "fast"},
        podTemplate={"metadata": {"labels": {"a": "1", "b": "1"}}, "spec": {"affinity": None}},
        pool={
            "storage": {"size": "2Gi"},
            "podTemplate": {"metadata": {"labels": {"b": "2"}}, "spec": {"hostUsers": False}},
        },
    ).pools
    assert (pool.storage.size, pool.storage.class_name) == ("2Gi", "fast")
    assert pool.template.metadata.labels == {"a": "1", "b": "2"}
    assert pool.template.spec == {"affinity": None, "hostUsers": False}
