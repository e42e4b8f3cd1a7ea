"""What clients see of a switchover: open transactions finish, and new logins wait for the next primary."""

import asyncio
import contextlib
import re
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import aiomysql
import pymysql
import pytest

from pilotage.api import meta
from pilotage.engines.mysql import names
from pilotage.engines.mysql.pilot.clients import barrier
from pilotage.engines.mysql.pilot.clients.access import WAITS
from pilotage.engines.mysql.pilot.server import dynamic, sql
from pilotage.engines.mysql.pilot.server.options import SOCKET
from pilotage.kube import kinds
from tests.e2e.harness import kube
from tests.e2e.harness.kube import throughout, until
from tests.e2e.harness.mysql import Cluster, ask

GREETING = "SET @greeting = 'hello'"
OLD_TRANSACTION = "SELECT 1 FROM information_schema.innodb_trx WHERE trx_started < NOW() - INTERVAL 11 SECOND"


@pytest.fixture(scope="module")
def cluster():
    with kube.namespace() as namespace:
        shop = Cluster(namespace).apply(failover={"drainTimeout": "10s"}, config={"init_connect": GREETING})
        shop.wait_healthy().query(shop.primary, "CREATE TABLE shop.t (id INT PRIMARY KEY)")
        yield shop


@pytest.fixture
def shop(cluster):
    yield cluster.wait_healthy()
    cluster.wait_healthy().assert_members_agree()
    assert {cluster.variable(name, "init_connect") for name in cluster.record.voters} == {GREETING}


def demote(shop, name, wanted="true"):
    kube.patch(kinds.POD, shop.namespace, name, {"metadata": {"annotations": {meta.DEMOTE: wanted}}})


def selected(shop):
    return shop.get(kinds.SERVICE, names.primary_service(shop.name))["spec"]["selector"][meta.POD_NAME]


def running(shop, name, start):
    """Return the IDs of the connections whose statement begins so."""
    query = "SELECT ID FROM performance_schema.processlist WHERE INFO LIKE %s"
    return [number for (number,) in shop.query(name, query, f"{start}%")]


def first_statement(shop, name, statement):
    with shop.connect(name, "user-app") as connection:
        return ask(connection, statement)


@contextlib.contextmanager
def held_in_the_drain(shop, key, statement):
    """Begin a switchover that an open transaction holds up, and log in to the successor.

    Yields the transaction's connection, the successor, and the future of the login's first statement.
    """
    old = shop.primary
    with shop.connect(old, "user-app") as working, ThreadPoolExecutor(1) as pool:
        working.begin()
        ask(working, "INSERT INTO t VALUES (%s)", key)
        demote(shop, old)
        until(lambda: selected(shop) != old, "the Service to move", every=0.05)
        successor = selected(shop)
        waiting = pool.submit(first_statement, shop, successor, statement)
        until(lambda: running(shop, successor, WAITS), "a login to wait at the gate", every=0.05)
        yield working, successor, waiting


def test_an_open_transaction_commits_and_a_new_login_waits_for_the_next_primary(shop):
    old = shop.primary
    with shop.connect(old, "user-app") as idle:
        statement = "SELECT @@read_only, @greeting, COUNT(*) FROM t WHERE id = 1"
        with held_in_the_drain(shop, 1, statement) as (working, successor, waiting):
            gone = f"SELECT 1 FROM performance_schema.processlist WHERE ID = {idle.thread_id()}"
            until(lambda: not shop.query(old, gone), "the idle connection to be closed", every=0.05)
            assert (shop.primary, waiting.done()) == (old, False)
            working.commit()
            assert waiting.result() == [(0, "hello", 1)]
    assert shop.primary == successor


def test_a_client_that_takes_the_gates_lock_holds_up_nobody(shop):
    with held_in_the_drain(shop, 2, "SELECT @@read_only") as (working, successor, waiting):
        lock = re.search(r"'(pilotage-\w+)'", shop.variable(successor, "init_connect"))[1]
        with ThreadPoolExecutor(1) as pool:
            taking = pool.submit(first_statement, shop, successor, f"SELECT GET_LOCK('{lock}', 5), SLEEP(20)")
            until(lambda: len(running(shop, successor, WAITS)) == 2, "both to wait", every=0.05)
            working.commit()
            assert waiting.result() == [(0,)]
            assert first_statement(shop, successor, "SELECT 1") == [(1,)]
            [taker] = until(lambda: running(shop, successor, "SELECT GET_LOCK"), "the lock to be held")
            shop.query(successor, f"KILL {taker}")
            assert taking.exception()


def test_a_handover_that_is_withdrawn_lets_nobody_through_to_the_replica(shop):
    record = shop.record
    with held_in_the_drain(shop, 3, "SELECT 1") as (working, _, waiting):
        demote(shop, record.primary, None)
        assert isinstance(waiting.exception(), pymysql.OperationalError)
        working.commit()
    until(lambda: selected(shop) == record.primary, "the Service to come back")
    assert shop.wait_healthy().record == record


@pytest.mark.long
def test_a_new_init_connect_leaves_the_gate_in_place(shop):
    async def change(name, statement):
        with SuperuserSession(shop, name) as session:
            assert await dynamic.apply(session, {}, {"init_connect": (statement,)}) == ()

    with held_in_the_drain(shop, 8, "SELECT @@read_only") as (working, successor, waiting):
        asyncio.run(change(successor, "SET @greeting = 'changed'"))
        value = shop.variable(successor, "init_connect")
        assert value.startswith(WAITS) and value.endswith(";SET @greeting = 'changed'")
        asyncio.run(change(successor, GREETING))
        working.commit()
        assert waiting.result() == [(0,)]


class SuperuserSession(sql.Session):
    """The pilot's kind of session, from outside the pod."""

    def __init__(self, shop, name):
        self._root = f"/proc/{shop.pilot_process(name)}/root"
        super().__init__(
            "", re.search(r'password="(.*)"', Path(self._root + names.SUPERUSER_FILE).read_text())[1]
        )

    async def _connect(self):
        self._connection = await aiomysql.connect(
            unix_socket=f"{self._root}{SOCKET}",
            user=names.SUPERUSER,
            password=self._password,
            autocommit=True,
        )


async def test_a_statement_that_arrives_as_its_connection_is_closed_does_not_commit(shop):
    primary = shop.primary
    with contextlib.ExitStack() as stack:
        holder, requester, free = (stack.enter_context(SuperuserSession(shop, primary)) for _ in range(3))
        late, working = (stack.enter_context(shop.connect(primary, "user-app")) for _ in range(2))
        working.begin()
        ask(working, "INSERT INTO t VALUES (4)")
        async with barrier.writes_held_back(holder, requester, free):
            insert = asyncio.create_task(asyncio.to_thread(ask, late, "INSERT INTO t VALUES (5)"))
            working.commit()
            assert not (await asyncio.wait([insert], timeout=1))[0]
            await free.run(f"KILL {late.thread_id()}")
        with pytest.raises(pymysql.OperationalError):
            await insert
        ask(working, "INSERT INTO t VALUES (6)")
        assert ask(working, "SELECT id FROM t WHERE id BETWEEN 4 AND 6") == [(4,), (6,)]


@pytest.mark.long
def test_a_roll_waits_for_a_long_transaction_and_names_it(shop):
    old = shop.primary
    with shop.connect(old, "user-app", timeout=300) as working:
        working.begin()
        ask(working, "INSERT INTO t VALUES (7)")
        until(lambda: shop.query(old, OLD_TRANSACTION), "the transaction to outlast a drain")
        shop.change(
            podTemplate={"spec": {"containers": [{"name": "mysql", "env": [{"name": "A", "value": "1"}]}]}}
        )
        message = shop.wait_for("HandoverPostponed", timeout=300)
        assert f"the transaction of connection {working.thread_id()}, by the user app" in message
        throughout(3, lambda: shop.primary == selected(shop) == old, "the primary to stay")
        working.commit()
    until(lambda: shop.primary not in ("", old), "the handover")
    assert shop.wait_healthy().query(shop.primary, "SELECT id FROM shop.t WHERE id = 7") == [(7,)]
