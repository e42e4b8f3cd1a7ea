"""Elections and switchovers on real servers, always under the ledger."""

import contextlib
import subprocess
import sys

import pymysql
import pytest

from pilotage.engines.mysql import record
from pilotage.kube import kinds
from pilotage.lab.layout import FIRST
from tests.e2e.harness import faults, kube
from tests.e2e.harness.kube import throughout, until
from tests.e2e.harness.mysql import EXAMPLE

long = pytest.mark.long


def test_failover_needs_no_operator(shop):
    with shop.ledger() as ledger, kube.operator_down():
        for _ in range(2):  # The second needs the first's victim to have repaired itself.
            before = shop.record
            with faults.crash(shop, before.primary):
                assert shop.wait_for_election(before.epoch) != before.primary
            ledger.wait_for_writes()
            until(lambda: len(shop.report(shop.primary).followers) == 2, "both replicas")


@pytest.mark.parametrize(
    "fault",
    [faults.freeze, faults.delete_pod, faults.cut]
    + [
        pytest.param(fault, marks=long)
        for fault in (faults.freeze_pod, faults.node_crash, faults.lose_volume)
    ],
)
def test_another_member_takes_over(shop, fault):
    before = shop.record
    with shop.ledger() as ledger, fault(shop, before.primary):
        assert shop.wait_for_election(before.epoch) != before.primary
        ledger.wait_for_writes()


@long
def test_the_pilot_is_killed_with_its_server(shop):
    def restarts():
        return shop.pod(before.primary)["status"]["containerStatuses"][0]["restartCount"]

    before = shop.record
    pods, counted = shop.pod_uids(), restarts()
    with shop.ledger() as ledger, faults.out_of_memory(shop, before.primary):
        new = shop.wait_for_election(before.epoch)
        assert new != before.primary
        ledger.wait_for_writes()
        until(lambda: shop.status["primary"] == new, "the status to name the new primary")
    assert (shop.pod_uids(), restarts()) == (pods, counted + 1)
    roles = {name: pod["metadata"]["labels"].get("pilotage.dev/role") for name, pod in shop.pods().items()}
    assert roles == dict.fromkeys(pods, "replica") | {new: "primary"}


def test_the_example_switchover(shop):
    if shop.primary == "shop-mysql-1":
        shop.pilotage("switchover", "shop")
    pids = {name: shop.mysqld(name) for name in shop.wait_healthy().record.voters}
    with shop.ledger():
        shop.kubectl("apply", "-f", EXAMPLE.with_name("switchover.yaml"))
        shop.kubectl("wait", "databaseoperation/shop-to-member-1", "--for=jsonpath={.status.phase}=Succeeded")
    assert shop.primary == "shop-mysql-1"
    assert {name: shop.mysqld(name) for name in pids} == pids


def test_the_demote_annotation(shop):
    before = shop.record
    with shop.ledger():
        shop.kubectl("annotate", "pod", before.primary, "pilotage.dev/demote=true")
        assert shop.wait_for_election(before.epoch) != before.primary
        until(
            lambda: "pilotage.dev/demote" not in shop.pod(before.primary)["metadata"]["annotations"],
            "it to clear",
        )
    assert shop.record.epoch == before.epoch + 1


@long
def test_a_switchover_that_cannot_finish_leaves_the_primary_serving(shop):
    before, target = shop.record, shop.replicas[0]
    with shop.ledger() as ledger, shop.connect(target) as blocker:
        blocker.query(f"LOCK TABLES {ledger.table} READ")
        done = shop.pilotage("switchover", "shop", "--to", target, check=False)
    assert done.returncode == 1
    assert f"{target} did not catch up" in done.stderr
    assert shop.record == before
    assert not ledger.errors


@long
@pytest.mark.parametrize(("fault", "undo"), [("crash", "boot"), ("cut", "heal")])
def test_a_healthy_cluster_serves_without_the_api(shop, fault, undo):
    before = shop.record
    with shop.ledger() as ledger, faults.on_nodes(fault, undo, "api"):
        throughout(12, lambda: ledger.wait_for_writes(10) is None, "writes")
    assert shop.record == before
    assert not ledger.errors


@long
def test_one_cut_off_replica_causes_no_failover(shop):
    before = shop.record
    name = next(
        replica
        for replica in shop.replicas
        if shop.node(replica) != kube.operator_pods()[0]["spec"]["nodeName"]
    )
    with shop.ledger() as ledger, faults.cut(shop, name):
        throughout(10, lambda: shop.record == before, "the same record")
        until(
            lambda: "pilotage.dev/role" not in shop.pod(name)["metadata"]["labels"],
            "it to leave the read Service",
            20,
        )
    assert shop.record == before
    assert not ledger.errors


@long
def test_saturated_cores_cause_no_failover(shop):
    before = shop.record
    with shop.ledger(pause=0), contextlib.ExitStack() as stack:
        for _ in range(8):
            hog = stack.enter_context(subprocess.Popen([sys.executable, "-c", "while True: pass"]))
            stack.callback(hog.kill)
        throughout(40, lambda: shop.record == before, "the same record")
    assert shop.record == before


@long
def test_used_up_connections_cause_no_failover_and_shut_no_replica_out(shop):
    before, login = shop.record, shop.login()
    # Not through the Service. After a node's crash, conntrack keeps its clients' ports tied to the old pod, and
    # one of so many new connections may get such a port.
    address = shop.address(before.primary)
    with shop.ledger() as ledger, contextlib.ExitStack() as stack:
        stack.enter_context(shop.connect(before.primary))
        with pytest.raises(pymysql.OperationalError, match="Too many connections"):
            for _ in range(400):
                stack.enter_context(login.connect(address=address))
        for name in shop.replicas:
            old = shop.log(name).count("INFO Attach ")
            with faults.crash(shop, name):
                until(
                    lambda name=name, old=old: shop.log(name).count("INFO Attach ") > old,
                    f"{name} to attach again",
                )
        ledger.wait_for_writes()
    assert shop.record == before


@long
def test_the_cluster_returns_after_all_nodes_crash_at_once(shop):
    before = shop.record
    with shop.ledger(), faults.on_nodes("crash", "boot", *(node.name for node in FIRST.nodes)):
        pass
    assert shop.record.epoch > before.epoch


@long
@pytest.mark.parametrize("damage", ["deleted", "restored"])
def test_a_lost_record_is_rebuilt_from_the_members(shop, damage):
    old = shop.record
    shop.pilotage("switchover", "shop")
    before = shop.wait_healthy().record
    with shop.ledger():
        if damage == "deleted":
            kube.delete(kinds.LEASE, shop.namespace, shop.base)
        else:
            kube.patch(kinds.LEASE, shop.namespace, shop.base, record.lease_patch(old))
        shop.wait_for_election(before.epoch)
    assert (shop.record.voters, shop.record.acks) == (before.voters, before.acks)


@long
def test_where_no_election_is_safe_only_a_person_moves_it(shop):
    primary, (rebooted, survivor) = shop.primary, shop.replicas
    shop.query(primary, "CREATE TABLE shop.precious (id INT PRIMARY KEY)")
    shop.assert_members_agree()
    # Any acknowledged write may have been on just the two copies that are now in doubt.
    with (
        faults.freeze_pod(shop, primary, survivor),
        faults.node_crash(shop, rebooted),
        faults.lose_volume(shop, primary),
    ):
        pass
    until(
        lambda: [shop.pilot(name).get("state") for name in (rebooted, survivor)] == ["NoQuorum"] * 2,
        "both to wait",
    )
    assert "pilotage recover" in shop.wait_for("NoQuorum")
    assert shop.condition("Ready")["status"] == "False"
    looked = shop.pilotage("recover", "shop", check=False)
    assert looked.returncode == 1
    assert "--accept-data-loss" in looked.stderr
    assert survivor in looked.stdout
    throughout(10, lambda: not shop.primary, "no primary")
    shop.pilotage("recover", "shop", "--accept-data-loss")
    with shop.wait_healthy().ledger():
        assert shop.query(primary, "SHOW TABLES FROM shop LIKE 'precious'") == [("precious",)]
    assert (len(shop.record.voters), shop.record.acks) == (3, 1)


def test_a_global_read_lock_causes_no_failover(shop):
    """Backup tools take such a lock."""
    before = shop.record
    with shop.connect(before.primary) as admin:
        admin.query("FLUSH TABLES WITH READ LOCK")
        throughout(6, lambda: shop.record == before, "the same record")
        admin.query("UNLOCK TABLES")
