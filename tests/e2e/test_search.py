"""Both search examples, from creation to a shrink. A flavour's tests share one cluster, and the shrink is last."""

import dataclasses
import json
import ssl

import pytest

from pilotage.engines.search import dynamic
from pilotage.engines.search.pilot import steering
from pilotage.kube import kinds
from tests.e2e.harness import kube
from tests.e2e.harness.kube import until
from tests.e2e.harness.pooled import kill_operator
from tests.e2e.harness.search import Elasticsearch, OpenSearch, pool, status_of


@pytest.fixture(scope="module", params=[OpenSearch, Elasticsearch])
def example(request):
    with kube.namespace() as name:
        cluster = request.param(name)
        cluster.kubectl("apply", "-f", cluster.example)
        yield cluster


@pytest.fixture
def cluster(example):
    return example.wait_healthy()


def test_the_example_serves_a_client_that_has_only_the_secret(cluster):
    with cluster.ledger():
        login = cluster.login()
    # Elasticsearch makes its security index just after it has formed, and is yellow for that moment.
    until(
        lambda: cluster.get(kinds.BUDGET, cluster.base)["spec"]["maxUnavailable"] == 1, "the budget to open"
    )
    status = cluster.wait_healthy().status
    assert (status["health"], status["uuid"]) == (
        "green",
        cluster.ask("GET", "/_cluster/state/version")["cluster_uuid"],
    )
    assert {node_pool["name"]: node_pool["readyReplicas"] for node_pool in status["pools"]} == {
        node_pool["name"]: node_pool["replicas"] for node_pool in cluster.pools()
    }
    assert {node["jvm"]["mem"]["heap_init_in_bytes"] for node in cluster.nodes("jvm").values()} == {
        512 * 2**20
    }
    assert status_of(dataclasses.replace(login, password="admin"), "GET", "/_cluster/health") == 401
    with pytest.raises(ssl.SSLCertVerificationError):
        dataclasses.replace(login, authority="").ask("GET", "/_cluster/health")
    events = list(dict.fromkeys(cluster.events()))
    assert events == ["CreateVolume", "CreateNodePool", "CreatePilot", "ClusterFormed"]
    assert not any(login.password in cluster.log(name) for name in cluster.pods())


@pytest.mark.long
@pytest.mark.parametrize(("text", "cause"), [("{", "is damaged"), ('{"format":2}', "has format 2")])
def test_a_mark_that_cannot_be_read_is_named_and_ends_no_pilot(cluster, text, cause):
    pilots = [cluster.pilot_process(name) for name in cluster.pods()]
    cluster.put_settings(**{steering.MARK: text})
    assert f"The setting {steering.MARK} {cause}" in cluster.wait_for("OrdersRefused", 40)
    cluster.put_settings(**{steering.MARK: None})
    assert [cluster.wait_healthy().pilot_process(name) for name in cluster.pods()] == pilots


@pytest.mark.long
def test_a_user_has_its_grants_and_no_more_until_it_is_removed(cluster):
    password = 'Köln "x\\y" ${a}: 7 #𝄞'
    cluster.kubectl(
        "create",
        "-f-",
        stdin=json.dumps(
            {
                "apiVersion": "v1",
                "kind": "Secret",
                "metadata": {"name": "given"},
                "stringData": {"password": password},
            }
        ),
    )
    grants = [{"indices": ["app-*"], "privileges": ["read", "write"]}]
    cluster.change(
        users=[{"name": "App.1", "grants": grants, "passwordSecret": {"name": "given"}}]
    ).wait_healthy()
    app = cluster.login("user-app-1")
    assert app.password == password
    assert not app.ask("POST", "/_bulk?refresh", b'{"index":{"_index":"app-a"}}\n{"n":1}\n')["errors"]
    assert app.ask("GET", "/app-a/_search")["hits"]["total"]["value"] == 1
    forbidden = [("PUT", "/other/_doc/1", {"n": 1}), ("DELETE", "/app-a"), ("GET", "/_cluster/settings")]
    assert [status_of(app, *request) for request in forbidden] == [403, 403, 403]
    cluster.change(users=[{"name": "reader", "roles": ["absent"]}])
    assert "absent" in cluster.wait_for("OrdersRefused")
    cluster.change(users=[]).wait_healthy()
    assert status_of(app, "GET", "/app-a/_search") == 401
    cluster.ask("DELETE", "/app-a")


def test_a_dynamic_setting_is_set_and_taken_back_with_no_restart(cluster):
    def refuses_three_buckets():
        histogram = {"field": "n", "interval": 1, "extended_bounds": {"min": 1, "max": 3}}
        query = {"aggs": {"a": {"histogram": histogram}}}
        return status_of(cluster.login(), "POST", "/buckets/_search?request_cache=false", query) != 200

    servers = cluster.servers()
    cluster.ask("PUT", "/buckets/_doc/1?refresh", {"n": 1})
    # The server takes these only together, since they must all be percentages or all sizes.
    sizes = {"low": "3mb", "high": "2mb", "flood_stage": "1mb"}
    marks = {f"cluster.routing.allocation.disk.watermark.{name}": size for name, size in sizes.items()}
    cluster.change(config={"search.max_buckets": 2} | marks).wait_healthy()
    assert refuses_three_buckets()
    cluster.change(config=None).wait_healthy()
    until(lambda: not refuses_three_buckets(), "the setting to be taken back")
    assert cluster.servers() == servers
    cluster.ask("DELETE", "/buckets")
    cluster.assert_nothing_left_behind()


@pytest.mark.long
def test_the_server_takes_every_setting_that_diff_calls_dynamic(cluster):
    names = cluster.ask("GET", "/_cluster/settings?include_defaults&flat_settings")["defaults"]
    listed = [name for name in names if dynamic.is_known_dynamic(name)]
    assert len(listed) > 30
    login = cluster.login()
    refused = [
        name
        for name in listed
        if status_of(login, "PUT", "/_cluster/settings", {"persistent": {name: None}}) != 200
    ]
    assert refused == []


@pytest.mark.long
def test_a_static_setting_restarts_the_servers_in_their_pods(cluster):
    pods, servers = cluster.pod_uids(), cluster.servers()
    config = {"thread_pool.get.size": "3", "search.max_buckets": "77"}
    with cluster.ledger() as ledger, cluster.never_red(), cluster.one_down_at_most():
        cluster.change(config=config).wait_healthy()
    assert all(config.items() <= node["settings"].items() for node in cluster.nodes().values())
    assert (cluster.pod_uids(), servers.items() & cluster.servers().items()) == (pods, set())
    assert ledger.errors.total() <= len(pods)  # A connection that is kept open ends with its server.
    until(lambda: not cluster.ask("GET", "/_cluster/settings")["persistent"], "the override to go")
    cluster.change(config=None).wait_healthy()


def test_bad_input_leaves_the_cluster_untouched(cluster):
    before, pools = cluster.servers(), cluster.pools()
    for change, cause in (
        ([pool("data", 3)], "no pool has the role master"),
        ([*pools, pool("x", 1, ["boss"])], 'Unsupported value: "boss"'),
        ([*pools, pools[0]], "Duplicate value"),
        (
            [pools[0] | {"replicas": 0}, pool("x", 1, ["master", "data"])],
            "a pool of masters cannot be emptied",
        ),
    ):
        with pytest.raises(AssertionError, match=cause.replace('"', '\\\\"')):
            cluster.change(nodePools=change)
    cluster.change(config={"node": {"name": "mine"}})
    assert "spec.config.node.name: Pilotage owns node.name" in cluster.wait_for("InvalidSpec")
    version = cluster.resource["spec"]["version"]
    for wanted, reason in (
        (f"{version.partition('.')[0]}.0.0", "DowngradeRefused"),
        ("12.0", "UpgradeSkipsMajor"),
    ):
        cluster.change(config=None, version=wanted).wait_for(reason)
    cluster.change(version=version).wait_healthy()
    assert cluster.servers() == before


@pytest.mark.long
def test_a_drain_that_cannot_end_names_its_index_and_a_revert_cancels_it(cluster):
    before = cluster.servers()
    cluster.ask("PUT", "/everywhere?wait_for_active_shards=all", {"settings": {"number_of_replicas": 2}})
    assert "the index everywhere keeps 3 copies" in cluster.resize(cluster.data_pool, 2).wait_for(
        "DrainBlocked"
    )
    pinned = {
        "number_of_replicas": 0,
        "routing.allocation.require._name": f"{cluster.base}-{cluster.data_pool}-2",
    }
    cluster.resize(cluster.data_pool, 3).wait_healthy()
    cluster.ask("DELETE", "/everywhere")
    cluster.ask("PUT", "/pinned", {"settings": pinned})
    message = cluster.resize(cluster.data_pool, 2).wait_for("DrainBlocked")
    assert "the index pinned cannot move" in message
    assert "index.routing.allocation.require" in message
    cluster.resize(cluster.data_pool, 3).wait_healthy()
    cluster.ask("DELETE", "/pinned")
    assert cluster.servers() == before
    cluster.assert_nothing_left_behind()


@pytest.mark.long
def test_a_shrink_moves_the_only_copies_first_though_the_operator_is_killed(cluster):
    users = {"cluster.routing.allocation.exclude._name": "theirs"}
    brake = "cluster.routing.allocation.node_concurrent_recoveries"
    with cluster.ledger(replicas=0, shards=6), cluster.never_red():
        cluster.put_settings(**users, **{brake: 0})
        cluster.resize(cluster.data_pool, 2).wait_for("Draining")
        kill_operator()
        cluster.put_settings(**{brake: None})
        cluster.wait_healthy()
    until(lambda: "MemberRemoved" in cluster.events(), "the last Event")
    assert f"{cluster.base}-{cluster.data_pool}-2" not in cluster.claims()
    cluster.assert_nothing_left_behind(**users)
