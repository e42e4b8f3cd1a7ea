"""Changes to a running cluster, always under the ledger."""

import pytest

from pilotage.engines.mysql import heartbeat
from pilotage.kube import kinds
from pilotage.lab.layout import FIRST
from tests.e2e.harness import faults, kube
from tests.e2e.harness.kube import throughout, until
from tests.e2e.harness.mysql import Cluster

long = pytest.mark.long


def values(shop, variable):
    return {shop.variable(name, variable) for name in shop.record.voters}


def test_dynamic_settings_need_no_restart(shop):
    pids = [shop.mysqld(name) for name in shop.record.voters]
    config = {
        "tmp_table_size": "32M",
        "sql_mode": ["ANSI_QUOTES", "STRICT_ALL_TABLES"],
        "long_query_time": 0.5,
        "optimizer_switch": {"index_merge": False},
        "init_connect": "SET @a = 'it''s\n\"#\\\\'",
    }
    with shop.ledger() as ledger:
        shop.change(config=config).wait_healthy()
        assert values(shop, "tmp_table_size") == {32 * 2**20}
        assert values(shop, "sql_mode") == {"ANSI_QUOTES,STRICT_ALL_TABLES"}
        assert values(shop, "optimizer_switch").pop().startswith("index_merge=off")
        assert [shop.mysqld(name) for name in shop.record.voters] == pids
        with faults.crash(shop, shop.replicas[0]):  # The option file must say the same as SET did.
            assert values(shop.wait_healthy(), "init_connect") == {config["init_connect"]}
        shop.change(config=dict.fromkeys(config)).wait_healthy()
        assert values(shop, "tmp_table_size") == {16 * 2**20}
    assert not ledger.errors


@long
def test_a_roll_takes_replicas_first_and_switches_over_once(shop):
    before, pods = shop.record, shop.pod_uids()
    with shop.ledger():
        shop.change(
            config={"innodb_read_io_threads": 2}, resources={"limits": {"memory": "1Gi"}}
        ).wait_healthy()
    assert values(shop, "innodb_read_io_threads") == {2}
    assert values(shop, "innodb_buffer_pool_size") == {256 * 2**20}
    assert shop.record.epoch == before.epoch + 1
    assert not set(shop.pod_uids().values()) & set(pods.values())
    disruptions = [reason for reason in shop.events() if reason in ("RestartMember", "Switchover")]
    assert disruptions[-4:] == ["RestartMember", "RestartMember", "Switchover", "RestartMember"]


def test_an_edit_that_means_the_same_restarts_nothing(shop):
    pods, storage = shop.pod_uids(), shop.resource["spec"]["storage"]
    volume = {"name": "tmp", "emptyDir": {}}
    defaults = {"terminationGracePeriodSeconds": 120, "tolerations": [], "volumes": [volume]}
    equal = {"storage": {"size": "1024Mi"}, "podTemplate": {"spec": defaults}}
    try:
        assert shop.change(**equal).wait_healthy().pod_uids() == pods
    finally:
        shop.change(storage=storage, podTemplate=None)
    assert shop.wait_healthy().pod_uids() == pods


def test_an_unknown_setting_restarts_nothing(shop):
    pods = shop.pod_uids()
    shop.change(config={"max_conections": 10})
    assert "max_conections" in shop.wait_for("OrdersRefused")
    until(lambda: shop.get(kinds.BUDGET, shop.base)["status"]["disruptionsAllowed"] == 1, "an open budget")
    assert shop.change(config={"max_conections": None}).wait_healthy().pod_uids() == pods


@long
@pytest.mark.parametrize(
    ("bad", "undo", "reason"),
    [
        ({"config": {"innodb_page_size": 8192}}, {"config": {"innodb_page_size": None}}, "StartFailed"),
        ({"version": "8.4.99"}, {"version": "8.4"}, "ImagePullBackOff"),
        ({"podTemplate": {"spec": {"nodeSelector": {"no": "such"}}}}, {"podTemplate": None}, "Unschedulable"),
    ],
    ids=["setting", "image", "placement"],
)
def test_a_change_that_stops_mysqld_costs_one_replica_and_reverting_heals(shop, bad, undo, reason):
    before = shop.record
    with shop.ledger() as ledger:
        shop.change(**bad).wait_for(reason)
        assert shop.get(kinds.BUDGET, shop.base)["spec"]["maxUnavailable"] == 0
        if reason == "StartFailed":  # A member that restarts for its own reasons must not take the setting.
            (working,) = shop.report(before.primary).followers
            old = shop.mysqld(working)
            with faults.crash(shop, working):
                until(lambda: shop.mysqld(working) not in (None, old), "a new mysqld")
            ledger.wait_for_writes()
            until(lambda: shop.resource["status"]["readyReplicas"] == 2, "it to be back")
        throughout(5, lambda: len(shop.pod_uids()) == 3 and shop.mysqld(before.primary), "the others to run")
        shop.change(**undo).wait_healthy()
    assert shop.record == before


def test_volumes_grow_and_never_shrink(shop):
    shop.change(storage={"size": "2Gi"}).wait_healthy()
    assert {claim["status"]["capacity"]["storage"] for claim in kube.items(kinds.CLAIM, shop.namespace)} == {
        "2Gi"
    }
    assert "cannot shrink" in shop.change(storage={"size": "1Gi"}).wait_for("VolumeCannotShrink")
    shop.change(storage={"size": "2Gi"}).wait_healthy()


@long
def test_restart(shop):
    pods, epoch = shop.pod_uids(), shop.record.epoch
    with shop.ledger():
        shop.pilotage("restart", "shop")
    assert not set(shop.pod_uids().values()) & set(pods.values())
    assert shop.record.epoch == epoch + 1


@long
def test_a_new_port(shop):
    for port in (3307, 3306):
        shop.change(port=port)
        with shop.wait_healthy().ledger():
            assert shop.login().port == shop.variable(shop.primary, "port") == port


@long
def test_draining_every_node_in_turn(shop):
    with shop.ledger() as ledger:
        for node in (lab_node.name for lab_node in FIRST.nodes):
            try:
                kube.kubectl("drain", node, "--delete-emptydir-data", "--timeout=180s")
                ledger.wait_for_writes()
                assert shop.node(until(lambda: shop.primary, "a primary")) != node
            finally:
                kube.kubectl("uncordon", node)
            shop.wait_healthy()


@long
def test_a_cordon_moves_the_primary(shop):
    before, pods = shop.record, shop.pod_uids()
    node = shop.node(before.primary)
    with shop.ledger():
        try:
            kube.kubectl("cordon", node)
            assert shop.node(shop.wait_for_election(before.epoch)) != node
        finally:
            kube.kubectl("uncordon", node)
    assert shop.pod_uids() == pods


@long
def test_scaling_3_5_1_3(shop):
    with shop.ledger():
        for size in (5, 1, 2, 3):
            shop.kubectl("scale", "mysqlcluster/shop", f"--replicas={size}")
            now = shop.wait_healthy().record
            assert (len(now.voters), now.acks) == (size, size // 2)
            assert len(shop.pod_uids()) == len(kube.items(kinds.CLAIM, shop.namespace)) == size
            assert ("two voters" in shop.condition("Healthy")["message"]) == (size == 2)
            if size == 5:
                assert_a_replica_may_be_ahead_of_the_primary(shop)
                shop.pilotage("switchover", "shop", "--to", "shop-mysql-4")


def assert_a_replica_may_be_ahead_of_the_primary(shop):
    """With one acknowledgement of two, it holds commits that the primary does not show. That is no divergence."""
    ahead, *others = shop.replicas
    primary, uuid = shop.primary, shop.variable(ahead, "server_uuid")
    with faults.freeze(shop, *others):
        until(
            lambda: heartbeat.without_heartbeats(shop.executed(ahead) - shop.executed(primary)),
            "it to be ahead",
            every=0.05,
        )
        shop.wait_for("AwaitingAcks")
    assert shop.wait_healthy().variable(ahead, "server_uuid") == uuid


@long
def test_an_upgrade_from_8_4_0_to_8_4_2(namespace):
    old = Cluster(namespace).apply(version="8.4.0").wait_healthy()
    epoch = old.record.epoch
    assert values(old, "version") == {"8.4.0"}
    with old.ledger():
        old.change(version="8.4.2").wait_healthy()
        assert values(old, "version") == {old.resource["status"]["version"]} == {"8.4.2"}
        pods = old.pod_uids()
        assert "8.4.2" in old.change(version="8.4.0").wait_for("DowngradeRefused")
        assert old.change(version="8.4").wait_healthy().pod_uids() == pods
    assert old.record.epoch == epoch + 1
    assert "UpdateVersion" in old.events()


@long
def test_pods_services_and_the_service_account_can_be_dressed(shop):
    locked = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}
    sidecar = {"name": "side", "image": "docker.io/library/mysql:8.4.2", "securityContext": locked}
    sidecar["command"] = ["sh", "-c", "trap exit TERM; sleep infinity & wait"]
    template = {"metadata": {"labels": {"team": "a"}}, "spec": {"containers": [sidecar]}}
    notes = {"annotations": {"example.com/note": "é\u0085"}}
    with shop.ledger():
        shop.change(
            podTemplate=template, services={"primary": notes | {"type": "NodePort"}}, serviceAccount=notes
        )
        pod = shop.wait_healthy().pod(shop.primary)
        assert [container["name"] for container in pod["spec"]["containers"]] == ["mysql", "side"]
        assert pod["metadata"]["labels"]["team"] == "a"
        service, account = (
            shop.get(kinds.SERVICE, "shop-mysql-primary"),
            shop.get(kinds.SERVICE_ACCOUNT, shop.base),
        )
        assert service["spec"]["type"] == "NodePort"
        assert all(
            notes["annotations"].items() <= body["metadata"]["annotations"].items()
            for body in (service, account)
        )
        shop.change(podTemplate=None, services=None, serviceAccount=None).wait_healthy()
    assert shop.get(kinds.SERVICE, "shop-mysql-primary")["spec"]["type"] == "ClusterIP"
