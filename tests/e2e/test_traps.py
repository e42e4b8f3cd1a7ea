"""Ways in which MySQL loses a write, or hangs, when it is used in the obvious way."""

import contextlib
import itertools
from concurrent.futures import ThreadPoolExecutor

import pymysql
import pytest

from pilotage.engines.mysql import heartbeat
from pilotage.engines.mysql.gtid import GtidSet
from tests.e2e.harness import faults, processes
from tests.e2e.harness.kube import throughout, until
from tests.e2e.harness.mysql import ask

long = pytest.mark.long
KEYS = itertools.count(1)
RECEIVED = "SELECT RECEIVED_TRANSACTION_SET FROM performance_schema.replication_connection_status"


@pytest.fixture
def shop(shop):
    shop.query(shop.primary, "CREATE TABLE IF NOT EXISTS shop.t (id INT PRIMARY KEY, filler LONGBLOB)")
    yield shop.wait_healthy()
    shop.wait_healthy().assert_members_agree()


def status(shop, name, variable):
    return shop.query(name, f"SHOW GLOBAL STATUS LIKE '{variable}'")[0][1]


def holds(shop, name, key):
    return shop.query(name, "SELECT id FROM shop.t WHERE id = %s", key) == [(key,)]


@contextlib.contextmanager
def waiting_commit(shop, secret="user-app", statement="INSERT INTO shop.t VALUES ({}, '')"):
    """A commit that is in the primary's binlog. The future tells whether its client saw it succeed."""
    key, primary = next(KEYS), shop.primary
    binlog = max((shop.volume(primary) / "data").glob("binlog.0*"))
    seen = binlog.stat().st_size

    def commit(connection):
        with connection, contextlib.suppress(pymysql.MySQLError):
            connection.query(statement.format(key))
            return True
        return False

    with ThreadPoolExecutor(1) as pool:
        future = pool.submit(commit, shop.connect(primary, secret, timeout=120))
        until(lambda: b"\x04shop\x00\x01t\x00" in binlog.read_bytes()[seen:], "the binlog", every=0.02)
        yield key, future


@pytest.mark.parametrize("secret", ["user-app", pytest.param("admin", marks=long)])
def test_sigterm_answers_no_waiting_commit(shop, secret):
    primary = shop.primary
    old = shop.pod_uids()[primary]
    with faults.freeze_pod(shop, *shop.replicas), waiting_commit(shop, secret) as (_, succeeded):
        with faults.delete_pod(shop, primary):
            until(lambda: shop.pod_uids().get(primary) != old, "the pod to go")
        assert not succeeded.result()


def test_a_deposed_primary_with_a_waiting_commit_is_killed_and_rewinds(shop):
    """Such a commit blocks super_read_only. Its GTID is tagged, which has a binlog event of its own."""
    before = shop.record
    pid, uuid = shop.mysqld(before.primary), shop.variable(before.primary, "server_uuid")
    with shop.connect(before.primary) as admin, ThreadPoolExecutor(1) as pool, contextlib.ExitStack() as cut:
        with faults.freeze_pod(shop, *shop.replicas):
            for (thread,) in ask(
                admin, "SELECT id FROM performance_schema.processlist WHERE command LIKE 'Binlog%'"
            ):
                ask(admin, f"KILL {thread}")
            key = next(KEYS)
            ask(admin, "SET gtid_next='AUTOMATIC:mine'")
            commit = pool.submit(ask, admin, f"INSERT INTO shop.t VALUES ({key}, 'never acknowledged')")
            binlog = max((shop.volume(before.primary) / "data").glob("binlog.0*"))
            until(lambda: b"never acknowledged" in binlog.read_bytes(), "the binlog", every=0.02)
            cut.enter_context(faults.cut(shop, before.primary))
        with cut:
            shop.wait_for_election(before.epoch)
        assert isinstance(commit.exception(), pymysql.OperationalError)
    report = shop.wait_healthy().report(before.primary)
    assert (report.repaired_by, report.rescue.count, report.rescue.gtids) == ("rewind", 1, f"{uuid}:mine:1")
    saved = shop.volume(before.primary) / report.rescue.file.removeprefix("/var/lib/mysql/")
    assert b"never acknowledged" in saved.read_bytes()
    assert shop.mysqld(before.primary) != pid
    assert shop.variable(before.primary, "server_uuid") != uuid
    assert not holds(shop, before.primary, key)
    assert "\n" in shop.variable(shop.primary, "gtid_executed")


@long
def test_both_replicas_clone_from_an_offline_primary_that_has_a_commit_waiting(shop):
    """offline_mode refuses clones, and a waiting commit hangs them."""
    primary, (one, two) = shop.primary, shop.replicas
    shop.query(primary, "INSERT INTO shop.t VALUES (%s, '')", kept := next(KEYS))
    with (
        faults.freeze_pod(shop, one, two),
        waiting_commit(shop),
        faults.lose_volume(shop, one),
        faults.lose_volume(shop, two),
    ):
        until(lambda: shop.pilot(primary)["state"] == "AwaitingAcks", "the primary to refuse clients")
    shop.wait_healthy()
    assert [shop.report(name).repaired_by for name in (one, two)] == ["clone"] * 2
    assert holds(shop, one, kept)


@long
def test_a_half_received_transaction_does_not_stall_a_promotion(shop):
    before = shop.record
    pids, held_down = {name: shop.mysqld(name) for name in shop.replicas}, contextlib.ExitStack()
    rows = (
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 999) "
        "SELECT {}000 + i, REPEAT('x', 30000) FROM n"
    )
    with (
        faults.freeze(shop, *pids),
        waiting_commit(shop, statement=f"INSERT INTO shop.t {rows}") as (key, succeeded),
    ):
        until(
            lambda: status(shop, before.primary, "Rpl_semi_sync_source_wait_sessions") != "0",
            "the wait",
            every=0.02,
        )
        held_down.enter_context(processes.frozen(shop.pilot_process(before.primary)))
        with faults.crash(shop, before.primary):
            assert not succeeded.result()
    with held_down:
        winner = shop.wait_for_election(before.epoch)
    shop.wait_healthy()
    # A stall of a minute would have made the winner's pilot kill it.
    assert shop.mysqld(winner) == pids[winner]
    assert not holds(shop, winner, key * 1000 + 1)


def test_acknowledged_events_survive_in_the_relay_log(shop):
    """Through a restart, and through a change of source."""
    before, (restarted, blocked) = shop.record, shop.replicas
    with shop.connect(restarted) as first, shop.connect(blocked) as second:
        for blocker in (first, second):
            ask(blocker, "LOCK TABLES shop.t READ")
        shop.query(before.primary, "INSERT INTO shop.t VALUES (%s, '')", key := next(KEYS))
        written = heartbeat.without_heartbeats(shop.executed(before.primary)) - shop.executed(blocked)
        for blocker in (first, second):
            until(
                lambda blocker=blocker: written <= GtidSet.parse(ask(blocker, RECEIVED)[0][0]),
                "it to be received",
            )
        with faults.freeze_pod(shop, before.primary), faults.crash(shop, restarted):
            assert shop.wait_for_election(before.epoch) == restarted
            until(lambda: shop.report(restarted).serving, "the new primary to serve")
            assert holds(shop, restarted, key)
            assert not written <= shop.executed(blocked)
            assert shop.report(blocked).intact


@long
def test_a_diverged_replica_is_kept_out_and_cloned(shop):
    """It would attach and acknowledge. FLUSH PRIVILEGES is enough to diverge, even under super_read_only."""
    name = shop.replicas[0]
    uuid = shop.variable(name, "server_uuid")
    shop.query(name, "FLUSH PRIVILEGES")
    until(lambda: name not in shop.report(shop.primary).followers, "it to be kept out")
    until(
        lambda: "pilotage.dev/role" not in shop.pod(name)["metadata"]["labels"],
        "it to leave the read Service",
    )
    report = shop.wait_healthy().report(name)
    assert (report.repaired_by, report.rescue.count) == ("clone", 1)
    assert report.rescue.gtids.startswith(uuid)


def test_a_pilot_makes_no_gtid_on_a_replica(shop):
    name = shop.replicas[0]
    with faults.crash(shop, name):
        shop.change(config={"max_connections": 301}).wait_healthy().change(config={"max_connections": 300})
    assert shop.wait_healthy().executed(name) <= shop.executed(shop.primary)
    assert "holds transactions that the primary lacks" not in shop.log(name).rpartition("INFO Start ")[2]


def test_a_link_that_mysqld_makes_by_itself_acknowledges_nothing(shop):
    """And the commit whose acknowledgement was missed goes through once the pilots are back."""
    before, replicas = shop.record, shop.replicas
    until(
        lambda: not any(shop.variable(name, "rpl_semi_sync_replica_enabled") for name in replicas),
        "sealed links",
    )
    assert [status(shop, name, "Rpl_semi_sync_replica_status") for name in replicas] == ["ON", "ON"]
    with contextlib.ExitStack() as stack, processes.frozen(*map(shop.pilot_process, replicas)):
        dumps = "SELECT id FROM performance_schema.processlist WHERE command LIKE 'Binlog%'"
        for (thread,) in shop.query(before.primary, dumps):
            shop.query(before.primary, f"KILL {thread}")
        key, succeeded = stack.enter_context(waiting_commit(shop))
        throughout(1, lambda: not succeeded.done(), "no acknowledgement")
    shop.wait_healthy()
    assert holds(shop, replicas[0], key)


def test_only_the_heartbeat_tells_that_replicas_are_frozen(shop):
    """They still count as clients. The heartbeat's explicit GTID is what makes it wait."""
    before = shop.record
    with faults.freeze(shop, *shop.replicas):
        assert "Clients are refused" in shop.wait_for("AwaitingAcks")
        assert status(shop, before.primary, "Rpl_semi_sync_source_clients") == "2"
        with pytest.raises(pymysql.OperationalError, match="offline mode"):
            shop.login().connect()
    assert shop.wait_healthy().record == before


def test_an_old_primary_applies_over_tls(shop):
    """Source-side semi-sync would block its applier, and its password needs TLS."""
    old = shop.primary
    with shop.ledger():
        shop.pilotage("switchover", "shop")
    assert shop.variable(old, "rpl_semi_sync_source_enabled") == 0
    dumps = "SELECT CONNECTION_TYPE FROM performance_schema.threads WHERE PROCESSLIST_COMMAND LIKE 'Binlog%'"
    assert set(shop.query(shop.primary, dumps)) == {("SSL/TLS",)}
