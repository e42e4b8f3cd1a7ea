"""Members that come back unaided."""

import os
import re
from pathlib import Path

import pytest

from pilotage.kube import kinds
from tests.e2e.harness import faults, kube, processes
from tests.e2e.harness.kube import until
from tests.e2e.harness.mysql import ask

long = pytest.mark.long


def wait_for_clone(shop, name, uuid):
    until(
        lambda: (file := shop.volume(name) / "data/auto.cnf").exists() and uuid not in file.read_text(),
        "a clone",
    )
    assert shop.wait_healthy().report(name).repaired_by == "clone"


def test_an_empty_volume_is_filled_by_a_clone(shop):
    name, epoch = shop.replicas[0], shop.record.epoch
    uuid = shop.variable(name, "server_uuid")
    with shop.ledger() as ledger, faults.lose_volume(shop, name):
        until(lambda: shop.condition("Healthy")["status"] == "False", "it to be missed")
        shop.wait_healthy()
    assert shop.variable(name, "server_uuid") != uuid
    assert shop.record.epoch == epoch
    assert not ledger.errors


@long
def test_a_replica_whose_binlogs_are_purged(shop):
    """Its clone has no binlog history and no channel of its donor's, and can lead."""
    name = shop.replicas[0]
    uuid = shop.variable(name, "server_uuid")
    with shop.ledger():
        with faults.cut(shop, name), shop.connect(shop.primary) as admin:
            for (thread,) in ask(
                admin, f"SELECT id FROM performance_schema.processlist WHERE user LIKE '%replica_{name[-1]}'"
            ):
                ask(admin, f"KILL {thread}")
            ask(admin, "CREATE TABLE shop.purged (id INT PRIMARY KEY)")
            ask(admin, "FLUSH BINARY LOGS")

            def purged():
                ask(admin, f"PURGE BINARY LOGS TO '{ask(admin, 'SHOW BINARY LOGS')[-1][0]}'")
                return len(ask(admin, "SHOW BINARY LOGS")) == 1

            until(purged, "the purge")
        wait_for_clone(shop, name, uuid)
        assert "purged binlogs" in shop.log(name)
        shop.pilotage("switchover", "shop", "--to", name)


@long
def test_a_broken_applier(shop):
    name = shop.replicas[0]
    uuid = shop.variable(name, "server_uuid")
    with shop.ledger():
        shop.query(shop.primary, "CREATE TABLE shop.clash (id INT PRIMARY KEY)")
        shop.wait_healthy()
        with processes.frozen(shop.pilot_process(name)), shop.connect(name) as admin:
            for statement in (
                "SET sql_log_bin=OFF",
                "SET GLOBAL super_read_only=OFF",
                "INSERT INTO shop.clash VALUES (1)",
                "SET GLOBAL super_read_only=ON",
            ):
                ask(admin, statement)
        shop.query(shop.primary, "INSERT INTO shop.clash VALUES (1), (2)")
        assert "1062" in shop.wait_for("ApplierBroken")
        wait_for_clone(shop, name, uuid)


def test_a_socket_lock_that_names_a_living_process(shop):
    name = shop.replicas[0]
    lock = Path(f"/proc/{shop.pilot_process(name)}/root/run/mysqld/mysqld.sock.lock")
    threads = Path(f"/proc/{shop.pilot_process(name)}/task").iterdir()
    pids = [re.search(r"NSpid:.*\s(\d+)", (thread / "status").read_text())[1] for thread in threads]
    lock.write_text(max(pids, key=int) + "\n")
    with faults.crash(shop, name):
        until(lambda: shop.condition("Healthy")["status"] == "False", "it to be missed", every=0.05)
    assert "unix socket file" not in shop.wait_healthy().log(name)


@long
def test_a_ruined_data_directory(shop):
    name = shop.replicas[0]
    uuid = shop.variable(name, "server_uuid")
    with shop.ledger():
        with faults.freeze_pod(shop, name), faults.crash(shop, name):
            os.truncate(shop.volume(name) / "data/ibdata1", 100)
        shop.wait_for("StartFailed")
        wait_for_clone(shop, name, uuid)


@long
def test_a_power_cut_that_tears_the_relay_log(shop):
    name = shop.replicas[0]
    with shop.ledger() as ledger, shop.connect(name) as blocker:
        ask(blocker, f"LOCK TABLES {ledger.table} READ")
        written = len(ledger.acknowledged)
        until(lambda: len(ledger.acknowledged) > written + 200, "a backlog")
        with faults.node_crash(shop, name):
            relay = max((shop.volume(name) / "data").glob("relay.0*"))
            os.truncate(relay, relay.stat().st_size - 5001)
    assert "to count in elections again" in shop.log(name) or "Trust" in shop.log(name)


@long
@pytest.mark.parametrize("role", ["replica", "primary"])
def test_replace(shop, role):
    name = shop.primary if role == "primary" else shop.replicas[0]
    claim = shop.get(kinds.CLAIM, f"data-{name}")["metadata"]["uid"]
    with shop.ledger():
        shop.pilotage("replace", name, "--yes")
    assert shop.get(kinds.CLAIM, f"data-{name}")["metadata"]["uid"] != claim


@long
def test_replace_a_member_whose_node_is_gone(shop):
    name = shop.replicas[0]
    node = shop.node(name)
    with shop.ledger(), faults.node_crash(shop, name):
        # The operator may have been on that node too. Until the node is tainted, its next pod could land there.
        until(lambda: kube.get(kinds.NODE, "", node)["spec"].get("taints"), "the node to be given up")
        shop.kubectl(
            "delete", "pods", "-npilotage-system", f"--field-selector=spec.nodeName={node}", "--force"
        )
        assert f"pilotage replace {name}" in shop.wait_for("NodeNotReady")
        shop.pilotage("replace", name, "--yes")
        assert shop.node(name) != node
