"""The federated example. The tests share it, and go on from each other."""

from dataclasses import replace

import pytest

from pilotage.engines.mysql.ledger import Ledger
from pilotage.kube import kinds
from tests.e2e.harness import faults, kube, sites
from tests.e2e.harness.cluster import EXAMPLES
from tests.e2e.harness.kube import throughout, until
from tests.e2e.harness.mysql import Cluster
from tests.e2e.harness.pooled import kill_operator
from tests.e2e.harness.sites import At, Federated, roaming
from tests.e2e.test_backup import keys
from tests.e2e.test_rotation import Rereading, everywhere, trust

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def example():
    with sites.namespace() as name:
        kube.kubectl("-n", name, "apply", "-f", EXAMPLES / "federation.yaml")
        yield Federated(name, "orders")


@pytest.fixture
def orders(example):
    return example.wait_healthy(600)


def both(orders):
    return [At(site, Cluster(orders.namespace, "orders")) for site in ("site1", "site2")]


def ledger_on(*clusters):
    addresses = [cluster.status["replication"]["address"] for cluster in clusters]
    return Ledger(roaming(clusters[0].login(), *addresses), pause=0.01, database="orders")


def clones(*clusters):
    return [cluster.log(name).count("INFO Clone ") for cluster in clusters for name in sorted(cluster.pods())]


def writable(cluster):
    return cluster.query(cluster.primary, "SELECT @@read_only") == [(0,)]


def test_the_writable_site_moves_and_moves_back_with_nothing_lost_and_no_clone(orders):
    one, two = both(orders)
    assert orders.rows("readyReplicas") == {"site1": 3, "site2": 3}
    assert two.get(kinds.CLAIM, "data-orders-mysql-0")["spec"]["resources"]["requests"]["storage"] == "2Gi"
    before = clones(one, two), one.pod_uids(), two.pod_uids()
    for name in two.pods():  # Its own markers and heartbeats are then in no binlog.
        two.query(name, "FLUSH LOCAL BINARY LOGS")
    with ledger_on(one, two) as ledger:
        until(
            lambda: (
                not two.query(two.primary, "PURGE BINARY LOGS BEFORE NOW()")
                and two.variable(two.primary, "gtid_purged").count(two.status["clusterID"])
            ),
            "a purge",
        )
        orders.change(primarySite="site2")
        until(lambda: orders.status.get("primarySite") == "site2", lambda: orders.status, 180)
        orders.wait_healthy()
        ledger.wait_for_writes()
        assert (writable(one), writable(two)) == (False, True)
        assert "site1 takes the writes" in one.pilotage("switchover", "orders", "--to", "site1").stdout
        orders.wait_healthy()
        ledger.wait_for_writes()
    print(f"{len(ledger.acknowledged)} acknowledged, longest gap {ledger.gap():.1f} s")
    promised = {key for key, _ in ledger.acknowledged}
    assert promised <= keys(one, ledger.table)
    until(lambda: keys(two, ledger.table) == keys(one, ledger.table), "site2 to have it all")
    assert (clones(one, two), one.pod_uids(), two.pod_uids()) == before
    assert "primary site site1" in one.pilotage("status", "orders").stdout
    assert not any("Diverged" in site.log(name) for site in (one, two) for name in site.pods())
    assert (orders.status["primarySite"], writable(one), writable(two)) == ("site1", True, False)
    orders.change(primarySite="site1")


def test_the_sites_rotate_their_ca_and_passwords_and_fail_no_write(orders):
    one, two = both(orders)
    before = one.login()
    with Ledger(Rereading(one.login), pause=0.02, database="orders") as ledger:
        shared = kube.patch(kinds.SECRET, orders.namespace, "orders-federation-trust", {"data": trust()})
        until(lambda: two.get(kinds.SECRET, "orders-federation-trust")["data"] == shared["data"], "the copy")
        asked = one.pilotage("rotate", "orders", "--ca", "--passwords", "--overlap=15s", "--print").stdout
        for cluster in (one, two):
            cluster.kubectl("create", "-f-", stdin=asked)
        for cluster in (one, two):
            cluster.kubectl(
                "wait", "-f-", "--for=jsonpath={.status.phase}=Succeeded", "--timeout=2m", stdin=asked
            )
        everywhere(one, replace(one.login(), password=before.password), wanted=False)
        two.pilotage("switchover", "mysql/orders")  # So that it links anew.
        ledger.wait_for_writes()
    assert not ledger.errors
    assert one.login().authority == two.login().authority != before.authority
    assert one.login().password == two.login().password
    promised = {key for key, _ in ledger.acknowledged}
    until(lambda: promised <= keys(two, ledger.table), "site2 to have it all")


def test_a_lost_trust_secret_is_not_made_anew_but_taken_back_once_its_site_answers(orders):
    place = kinds.SECRET, orders.namespace, "orders-federation-trust"
    old = kube.get(*place)["data"]
    with faults.on_nodes("cut", "heal", "site2"):
        orders.wait_until("reason", site2="SiteUnreachable")
        kube.delete(*place)
        until(lambda: "site2 cannot be asked for it" in str(orders.status), lambda: orders.status)
        assert not kube.get(*place)
    assert until(lambda: kube.get(*place), "the Secret")["data"] == old
    orders.wait_healthy()


def test_a_database_on_a_site_that_is_cut_off_keeps_its_plan_though_the_hub_restarts(orders):
    one, two = both(orders)
    before = [(cluster.pod_uids(), cluster.resource["metadata"]["generation"]) for cluster in (one, two)]
    with faults.on_nodes("cut", "heal", "site2"):
        orders.wait_until("reason", site2="SiteUnreachable")
        kill_operator()
        orders.change(scheduling={"rebalance": True}).wait_until("reason", site2="SiteUnreachable")
        throughout(10, lambda: orders.rows("replicas") == {"site1": 3, "site2": 3}, "the plan changed")
        assert two.condition("Healthy")["reason"] == "SourceUnreachable"
    orders.wait_healthy()
    assert [
        (cluster.pod_uids(), cluster.resource["metadata"]["generation"]) for cluster in (one, two)
    ] == before


def test_a_promotion_works_without_the_hub_and_the_hub_yields_to_it(orders):
    one, two = both(orders)
    with ledger_on(one) as early:
        until(lambda: len(early.acknowledged) > 50, "some writes")
        promised = {key for key, _ in early.acknowledged[:]}
        until(lambda: two.query(two.primary, f"SHOW TABLES FROM orders LIKE '{early.name}'"), "the table")
        until(lambda: promised <= keys(two, early.table), "them to arrive")
        with faults.on_nodes("cut", "heal", "site1"):
            early.wait_for_writes()  # These never arrive.
            early.stop()
            said = two.pilotage("promote", "orders").stdout
            print(said)
            assert "whatever it committed since may be lost" in said
            with ledger_on(two) as late:
                late.wait_for_writes()
    orders.wait_until("reason", site1="Diverged", site2=0)
    throughout(
        15, lambda: orders.status["primarySite"] == "site2" and not writable(one), "the writes moved back"
    )
    assert promised <= keys(two, early.table) < keys(one, early.table)

    assert (
        "takes writes, so it is not rebuilt"
        in one.pilotage("site", "rebuild", "site2", "orders", "-y", check=False).stderr
    )
    one.pilotage("site", "rebuild", "site1", "orders", "--yes")
    assert orders.wait_healthy().status["primarySite"] == "site2"
    assert keys(one, late.table) >= {key for key, _ in late.acknowledged}
    kube.kubectl("-n", orders.namespace, "delete", "federatedresource", "orders")
    throughout(
        3, lambda: writable(two) and len(one.pods()) == 3, "a database went with its FederatedResource"
    )
