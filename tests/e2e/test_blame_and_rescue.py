"""A repair keeps what may be the only copy, blames data only when it is at fault, and trusts no snapshot."""

import shutil
import signal

import pytest

from pilotage.kube import kinds
from tests.e2e.harness import faults, kube, processes, upgrade
from tests.e2e.harness.kube import throughout, until
from tests.e2e.harness.mysql import Cluster, ask

long = pytest.mark.long
ELSEWHERE = "aaaaaaaa-1111-1111-1111-00000000000{}:1-9"


def load_past_the_binlog(shop, table, gtids):
    """Write with the binlog off, as a default dump does when a superuser loads it."""
    with shop.connect(shop.primary) as connection:
        ask(connection, "SET sql_log_bin=0")
        ask(connection, f"CREATE TABLE shop.{table} AS SELECT 1 AS id")
        ask(connection, f"SET GLOBAL gtid_purged='+{gtids}'")


def test_data_that_is_in_no_binlog_is_kept_when_its_member_is_cloned(shop):
    before = shop.record
    with processes.frozen(*map(shop.pilot_process, shop.replicas)):
        load_past_the_binlog(shop, "only_here", ELSEWHERE.format(1))
        throughout(1.2, lambda: shop.record == before, "its pilot to see that")
        processes.send(shop.mysqld(before.primary), signal.SIGKILL)
    shop.wait_for_election(before.epoch)
    until(lambda: shop.report(before.primary).repaired_by == "clone", "a clone")
    rescue = shop.wait_healthy().report(before.primary).rescue
    assert (rescue.count, rescue.gtids) == (9, ELSEWHERE.format(1))
    kept = shop.volume(before.primary) / rescue.file.removeprefix("/var/lib/mysql/")
    assert (kept / "shop/only_here.ibd").exists()
    assert f"kept its old data in {rescue.file}" in " ".join(shop.pilotage("status", "shop").stdout.split())


@long
def test_replicas_clone_what_the_primary_got_past_the_binlog(shop):
    before = shop.record
    with shop.ledger():
        load_past_the_binlog(shop, "everywhere", ELSEWHERE.format(2))
        until(lambda: shop.condition("Healthy")["status"] == "False", "it to be noticed", 30)
        shop.wait_healthy()
    assert shop.record == before
    assert all(shop.query(name, "SELECT id FROM shop.everywhere") == [(1,)] for name in shop.replicas)


@long
def test_a_dump_that_the_last_release_loaded_past_the_binlog_outlives_the_roll(namespace):
    shop = Cluster(namespace)
    with upgrade.released_operator():
        load_past_the_binlog(shop.apply().wait_healthy(), "piped", ELSEWHERE.format(3))
    until(lambda: upgrade.taken_over(shop), "today's operator")
    shop.pilotage("restart", "shop")
    assert not upgrade.released_members(shop.wait_healthy())
    assert all(shop.query(name, "SELECT id FROM shop.piped") == [(1,)] for name in shop.pods())


def copy(source, target):
    kube.run("cp", "--archive", "--no-target-directory", source, target)


@pytest.mark.parametrize("pod", ["new", pytest.param("same", marks=long)])
def test_a_volume_from_a_snapshot_does_not_vote_as_intact(shop, tmp_path, pod):
    before, (restored, other) = shop.record, shop.replicas
    with faults.freeze_pod(shop, restored):
        copy(shop.volume(restored), tmp_path / "snapshot")
    with faults.replication_cut(shop, before.primary, only=other):
        shop.query(
            before.primary, f"CREATE TABLE shop.since_{pod} (id INT PRIMARY KEY)"
        )  # Only `restored` has it.
        shop.query(restored, "SELECT WAIT_FOR_EXECUTED_GTID_SET(%s, 9)", str(shop.executed(before.primary)))
        throughout(1.5, lambda: shop.record == before, "its pilot to see that")
        pilot, old = shop.pilot_process(restored), shop.pod_uids()[restored]
        with faults.freeze_pod(shop, before.primary):
            with faults.freeze_pod(shop, restored), faults.crash(shop, restored):
                shutil.rmtree(shop.volume(restored) / "data")
                copy(tmp_path / "snapshot", shop.volume(restored))
                processes.send(pilot, signal.SIGKILL)
                if pod == "new":
                    kube.delete(kinds.POD, shop.namespace, restored, gracePeriodSeconds=0)

            def votes():
                status = shop.pilot(restored)
                fresh = pod == "same" or status["podUID"] != old
                return fresh and (shop.record != before or status.get("state") == "NoQuorum")

            until(votes, "it to be back")
            until(lambda: not shop.report(restored).intact, "it to doubt its volume", 30)
            throughout(5, lambda: shop.primary in ("", before.primary), "no winner")
    shop.wait_healthy().assert_members_agree()
    assert shop.query(shop.primary, f"SHOW TABLES FROM shop LIKE 'since_{pod}'")


@long
def test_a_setting_that_does_not_suit_the_data_causes_no_clone(shop):
    """mysqld starts with it on a new data directory, and on no clone of this one."""
    clones = {name: shop.log(name).count("INFO Clone ") for name in shop.replicas}
    shop.change(config={"innodb_data_file_path": "ibdata1:24M:autoextend"})
    try:
        until(
            lambda: "without the change of innodb_data_file_path" in str(shop.condition("Progressing")),
            lambda: f"the cause: {shop.condition('Progressing')}",
            90,
        )
        throughout(
            15,
            lambda: all(shop.log(name).count("INFO Clone ") <= clones[name] for name in clones),
            "no clone",
        )
    finally:
        shop.change(config={"innodb_data_file_path": None})
    shop.wait_healthy()
