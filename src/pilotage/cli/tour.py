"""The part of `pilotage demo` that runs inside the lab."""

import asyncio
import dataclasses
import sys
import time
from collections.abc import Callable

from pilotage.api import mysql
from pilotage.api.schema import Json
from pilotage.cli import clusters, summary
from pilotage.cli.drill.faults import Fault
from pilotage.cli.drill.run import run_drill
from pilotage.cli.output import printable, table
from pilotage.cli.session import Session
from pilotage.engines.mysql import names
from pilotage.engines.mysql.ledger import FAILURES
from pilotage.engines.mysql.login import Login
from pilotage.errors import Refusal
from pilotage.kube import kinds

NAME = "shop"
# examples/mysql.yaml, which a wheel does not hold.
SPEC: Json = {
    "version": "8.4",
    "replicas": 3,
    "storage": {"size": "1Gi"},
    "config": {"max_connections": 300, "slow_query_log": True},
    "databases": [{"name": "shop"}],
    "users": [{"name": "app", "grants": [{"database": "shop", "privileges": ["ALL"]}]}],
}
PRODUCTS = [(1, "anchor", 120), (2, "compass", 35), (3, "sextant", 410)]
HEALTHY_SECONDS = 600
SERVICE_SECONDS = 30


async def tour(session: Session) -> None:
    """Create a MySQL cluster, write to it, read from it, and run a drill on it."""
    kube, namespace = session.kube, session.namespace
    _heading(f"Creating the MySQLCluster {NAME}, with three members")
    await kube.apply(mysql.KIND, {"metadata": {"name": NAME, "namespace": namespace}, "spec": SPEC})
    cluster = await _wait_until_healthy(session)

    secret = cluster.engine.client.credentials(cluster.model, "app")
    found = await kube.get(kinds.SECRET, namespace, secret)
    if not found:
        raise Refusal(f"The cluster is Healthy, but its Secret {secret} is missing.")
    login = Login.from_secret(found)
    _heading(f"Writing through {login.host}, with the Secret {secret}")
    await _through_service(_write, login)
    replicas = dataclasses.replace(login, host=f"{names.replicas_service(NAME)}.{namespace}.svc")
    _heading(f"Reading through {replicas.host}")
    await _through_service(_read, replicas)

    _heading(f"pilotage status {NAME}")
    print(*(await summary.of_cluster(kube, namespace, NAME)).lines, sep="\n")

    _heading(f"pilotage drill {NAME} --fault crash")
    await run_drill(session, NAME, Fault.CRASH, yes=True)
    _heading("Waiting for the killed member to rejoin")
    await _wait_until_healthy(session)


def _heading(text: str) -> None:
    print(f"\n\033[1m== {text}\033[0m" if sys.stdout.isatty() else f"\n== {text}", flush=True)


async def _wait_until_healthy(session: Session) -> clusters.FoundCluster:
    began = time.monotonic()
    shown = ("", "")
    while True:
        cluster = await clusters.find(session.kube, session.namespace, NAME)
        members = await clusters.members(session.kube, cluster)
        waited = time.monotonic() - began
        if cluster.healthy and all(member.healthy for member in members):
            print(f"{waited:4.0f} s  Healthy", flush=True)
            return cluster
        if cluster.waiting[0] and cluster.waiting != shown:
            shown = cluster.waiting
            print(printable(f"{waited:4.0f} s  {shown[0]}: {shown[1]}"), flush=True)
        if waited > HEALTHY_SECONDS:
            raise Refusal(f"{NAME} is not Healthy after {HEALTHY_SECONDS} s: {shown[1].rstrip('.')}.")
        await asyncio.sleep(0.5)


async def _through_service(work: Callable[[Login], None], login: Login) -> None:
    """Retry `work` for a while: a Service's endpoints, like a replica's rows, arrive a moment late."""
    deadline = time.monotonic() + SERVICE_SECONDS
    while True:
        try:
            return work(login)
        except (*FAILURES, LookupError) as error:
            if time.monotonic() > deadline:
                raise Refusal(f"The demo's query through {login.host} failed: {error}.") from error
            await asyncio.sleep(0.2)


def _write(login: Login) -> None:
    with login.connect() as connection, connection.cursor() as cursor:
        columns = "id INT PRIMARY KEY, name VARCHAR(40), price INT"
        cursor.execute(f"CREATE TABLE IF NOT EXISTS shop.products ({columns})")
        cursor.executemany("REPLACE INTO shop.products VALUES (%s, %s, %s)", PRODUCTS)
        cursor.execute("SELECT @@hostname")
        print(f"{len(PRODUCTS)} rows written to {cursor.fetchall()[0][0]}, over verified TLS")


def _read(login: Login) -> None:
    with login.connect() as connection, connection.cursor() as cursor:
        cursor.execute("SELECT id, name, price, @@hostname FROM shop.products WHERE id <= 3 ORDER BY id")
        rows = cursor.fetchall()
    if [row[:3] for row in rows] != PRODUCTS:
        raise LookupError("the replica lacks the rows")
    print(*table(("ID", "NAME", "PRICE", "READ FROM"), rows), sep="\n")


if __name__ == "__main__":
    try:
        Session("default").run(tour)
    except Refusal as refusal:
        sys.exit(str(refusal))
