"""The floor of a failover: the same crash and promotion, scripted, with no detection and no pilots."""

import contextlib
import secrets
import signal
import time
from concurrent.futures import ThreadPoolExecutor

from pilotage.api import meta
from pilotage.engines.mysql.gtid import GtidSet
from pilotage.kube import kinds
from tests.e2e.harness import kube, processes
from tests.e2e.harness.mysql import ask

PASSWORD = secrets.token_hex(12)
HOLDS = (
    "SELECT CONCAT(@@global.gtid_executed, ',', RECEIVED_TRANSACTION_SET) "
    "FROM performance_schema.replication_connection_status"
)


def prepare(shop):
    shop.query(shop.primary, "CREATE USER floor IDENTIFIED BY %s", PASSWORD)
    shop.query(shop.primary, "GRANT REPLICATION SLAVE ON *.* TO floor")


@contextlib.contextmanager
def promotion(shop):
    """Yields when the primary was killed. Afterwards the pilots wake, and hold an election of their own."""
    record = shop.record
    addresses = {name: shop.pod(name)["status"]["podIP"] for name in shop.replicas}
    victim, port = shop.mysqld(record.primary), shop.login().port
    with contextlib.ExitStack() as stack:
        sessions = {name: stack.enter_context(shop.connect(name)) for name in addresses}
        pool = stack.enter_context(ThreadPoolExecutor())
        stack.enter_context(processes.frozen(*map(shop.pilot_process, record.voters)))
        killed = time.monotonic()
        processes.send(victim, signal.SIGKILL)
        holds = dict(zip(sessions, pool.map(_stop_receiving, sessions.values()), strict=True))
        other, winner = sorted(sessions, key=lambda name: holds[name].count())
        ask(sessions[winner], "SELECT WAIT_FOR_EXECUTED_GTID_SET(%s)", str(holds[winner]))
        selector = {"spec": {"selector": {meta.POD_NAME: winner}}}
        # As the pilots do, it routes and repoints while it promotes.
        jobs = [
            pool.submit(_promote, sessions[winner]),
            pool.submit(_repoint, sessions[other], addresses[winner], port),
            pool.submit(kube.patch, kinds.SERVICE, shop.namespace, f"{shop.base}-primary", selector),
        ]
        for job in jobs:
            job.result()
        yield killed
    shop.wait_for_election(record.epoch)


def _stop_receiving(session):
    ask(session, "STOP REPLICA IO_THREAD")
    return GtidSet.parse(ask(session, HOLDS)[0][0])


def _promote(session):
    for statement in (
        "STOP REPLICA",
        "RESET REPLICA ALL",
        "SET GLOBAL rpl_semi_sync_source_enabled=ON",
        "SET GLOBAL read_only=OFF",
    ):
        ask(session, statement)


def _repoint(session, address, port):
    """Use the clients' port, as only Pilotage's own accounts may use the administrative one."""
    ask(session, "CHANGE REPLICATION SOURCE TO SOURCE_HOST=%s, SOURCE_PORT=%s", address, port)
    ask(session, "SET GLOBAL rpl_semi_sync_replica_enabled=ON")
    ask(session, "START REPLICA IO_THREAD USER='floor' PASSWORD=%s", PASSWORD)
