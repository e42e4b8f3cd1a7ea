"""Elections that ordinary work must not cause, and faults after which the cluster must serve again."""

import contextlib
import re
import time

import pymysql
import pytest

from pilotage.api import meta
from pilotage.engines.mysql.ledger import Ledger
from pilotage.kube import kinds
from tests.e2e.harness import faults, processes
from tests.e2e.harness.kube import throughout, until
from tests.e2e.harness.mysql import Cluster, ask

long = pytest.mark.long
# A thousand rows of this many bytes.
ROWS = (
    "INSERT INTO large (body) WITH RECURSIVE n (i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000) "
    "SELECT REPEAT(RANDOM_BYTES(100), {} DIV 100) FROM n"
)


@long
@pytest.mark.parametrize(("statements", "row_bytes"), [(128, 8400), (1, 1_075_000)], ids=["many", "one"])
def test_a_commit_of_a_gigabyte_causes_no_election(namespace, statements, row_bytes):
    shop = Cluster(namespace).apply().wait_healthy()
    before = shop.record
    with shop.login().connect(timeout=600) as connection:
        ask(connection, "CREATE TABLE large (id SERIAL PRIMARY KEY, body LONGBLOB)")
        connection.begin()
        for _ in range(statements):
            ask(connection, ROWS.format(row_bytes))
        began = time.monotonic()
        connection.commit()
        print(f"the commit took {time.monotonic() - began:.1f} s")
        assert ask(connection, "SELECT SUM(LENGTH(body)) FROM large")[0][0] > 2**30
    assert shop.wait_healthy(600).record == before
    assert "Clients are refused" not in shop.log(before.primary).partition("Taking writes")[2]


@long
def test_a_large_commit_outlasts_the_timeout_while_it_moves(shop):
    """The replicas read it in bursts, so that it takes several timeouts on any machine."""
    before, pids = shop.record, [shop.mysqld(name) for name in shop.replicas]
    shop.query(before.primary, "CREATE TABLE shop.large (id SERIAL PRIMARY KEY, body LONGBLOB)")
    with shop.login().connect(timeout=300) as connection, faults.slowed(*pids):
        connection.begin()
        ask(connection, ROWS.format(150_000))
        began = time.monotonic()
        connection.commit()
        assert time.monotonic() - began > 4, "the commit was too quick to prove anything"
    assert shop.wait_healthy(300).record == before
    shop.query(before.primary, "DROP TABLE shop.large")


def delay_appliers(shop, seconds):
    """Delay each replica's applier, as if it had that many seconds of work before it."""
    for name in shop.replicas:
        with processes.frozen(shop.pilot_process(name)), shop.connect(name) as connection:
            if ask(connection, "SHOW REPLICA STATUS"):
                ask(connection, "STOP REPLICA SQL_THREAD")
                ask(connection, f"CHANGE REPLICATION SOURCE TO SOURCE_DELAY={seconds}")
                ask(connection, "START REPLICA SQL_THREAD")


@long
def test_the_write_service_moves_once_while_replicas_apply_their_relay_logs(shop):
    before, said, routes = shop.record, set(), []

    def look():
        said.add(shop.condition("Ready").get("message", ""))
        target = shop.get(kinds.SERVICE, f"{shop.base}-primary")["spec"]["selector"][meta.POD_NAME]
        if routes[-1:] != [target]:
            routes.append(target)
        return True

    with Ledger(shop.login(), pause=0.01, database="shop") as ledger:
        delay_appliers(shop, 25)
        written = len(ledger.acknowledged)
        until(lambda: len(ledger.acknowledged) > written + 200, "a backlog")
        with faults.freeze_pod(shop, before.primary):
            until(lambda: look() and not shop.primary, "an election", every=0.05)
            until(lambda: look() and shop.primary, "a winner", every=0.05)
            ledger.wait_for_writes()
            look()
    until(lambda: shop.report(shop.primary).followers[1:], "both replicas")
    delay_appliers(shop, 0)
    assert routes == [before.primary, shop.primary]
    assert any(re.search(r"Applying its relay log.* \d+ transactions left", message) for message in said), (
        said
    )
    assert not any("pilotage replace" in message for message in said)
    assert ledger.lost() == []
    ledger.drop()


def test_a_primary_that_is_made_read_only_takes_writes_again(shop):
    before = shop.record
    with shop.ledger():
        shop.query(before.primary, "SET GLOBAL read_only=ON")
        until(lambda: not shop.variable(before.primary, "read_only"), "it to be writable", 15)
    assert shop.record == before


@pytest.mark.parametrize("account", ["pilotage_pilot", pytest.param("pilotage_replica_1", marks=long)])
def test_pilotages_own_accounts_come_back(shop, account):
    def present():
        with contextlib.suppress(pymysql.MySQLError, OSError):
            exists = "SELECT 1 FROM mysql.user WHERE User = %s"
            return all(shop.query(name, exists, account) for name in shop.record.voters)

    with shop.ledger():
        shop.query(shop.primary, f"DROP USER {account}")
        until(present, "the account", 60)
        shop.wait_healthy().pilotage("switchover", "shop")


@long
def test_a_primary_that_could_not_commit_does_not_win_the_next_election(shop):
    """With no client's commit waiting, it stays up and holds all that the others do."""
    if shop.primary != "shop-mysql-0":  # Among equals, the first name wins.
        shop.pilotage("switchover", "shop", "--to", "shop-mysql-0")
    before = shop.wait_healthy().record
    with faults.replication_cut(shop, before.primary):
        assert shop.wait_for_election(before.epoch) != before.primary
        throughout(5, lambda: shop.record.epoch == before.epoch + 1, "one election")
