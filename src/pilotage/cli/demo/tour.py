"""What `pilotage demo` shows. It needs only the Kubernetes API and kubectl, so it runs on any cluster."""

import asyncio
import sys
import time
from collections.abc import Sequence
from subprocess import DEVNULL, PIPE

from pilotage.api import mysql
from pilotage.api.schema import Json
from pilotage.cli import clusters, summary
from pilotage.cli.drill.faults import Fault
from pilotage.cli.drill.run import run_drill
from pilotage.cli.drill.writers import last_error_line
from pilotage.cli.output import printable, table
from pilotage.cli.session import Session
from pilotage.engines.mysql import names
from pilotage.errors import Refusal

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
WRITE = f"""
CREATE TABLE IF NOT EXISTS shop.products (id INT PRIMARY KEY, name VARCHAR(40), price INT);
REPLACE INTO shop.products VALUES {", ".join(map(repr, PRODUCTS))};
SELECT @@hostname FROM shop.products WHERE id <= 3
"""
READ = "SELECT id, name, price, @@hostname FROM shop.products WHERE id <= 3 ORDER BY id"
HEALTHY_SECONDS = 600
SERVICE_SECONDS = 30


async def tour(session: Session, manifest: Json | None = None) -> None:
    """Create a MySQL cluster, write to it, read from it, and run a drill on it."""
    kube, namespace = session.kube, session.namespace
    manifest = manifest or {"spec": SPEC}
    metadata = manifest.get("metadata", {}) | {"name": NAME, "namespace": namespace}
    _heading(f"Creating the MySQLCluster {NAME}, with three members")
    await kube.apply(mysql.KIND, manifest | {"metadata": metadata})
    cluster = await _show_progress(session)

    secret = cluster.engine.client.credentials(cluster.model, "app")
    host = f"{names.primary_service(NAME)}.{namespace}.svc"
    _heading(f"Writing through {host}, with the Secret {secret}")
    rows = await _query(session, cluster, secret, host, WRITE)
    print(f"{len(rows)} rows written to {rows[0][0]}, over verified TLS")
    host = f"{names.replicas_service(NAME)}.{namespace}.svc"
    _heading(f"Reading through {host}")
    rows = await _query(session, cluster, secret, host, READ)
    print(*table(("ID", "NAME", "PRICE", "READ FROM"), rows), sep="\n")

    _heading(f"pilotage status {NAME}")
    print(*(await summary.of_cluster(kube, namespace, NAME)).lines, sep="\n")

    _heading(f"pilotage drill {NAME} --fault crash")
    await run_drill(session, NAME, Fault.CRASH, yes=True)
    _heading("Waiting for the killed member to rejoin")
    await _show_progress(session)


def _heading(text: str) -> None:
    print(f"\n\033[1m== {text}\033[0m" if sys.stdout.isatty() else f"\n== {text}", flush=True)


async def _show_progress(session: Session) -> clusters.FoundCluster:
    """Print what the cluster waits for, with the time so far, and return the cluster once it is Healthy."""
    began = time.monotonic()

    def report(text: str) -> None:
        print(f"{time.monotonic() - began:4.0f} s  {text}", flush=True)

    cluster = await clusters.find(session.kube, session.namespace, f"{mysql.KIND.name}/{NAME}")
    cluster, _ = await clusters.wait_until_healthy(session.kube, cluster, HEALTHY_SECONDS, report)
    report("Healthy")
    return cluster


async def _query(
    session: Session, cluster: clusters.FoundCluster, secret: str, host: str, statements: str
) -> Sequence[Sequence[str]]:
    """Run SQL through a Service, from a member's pod, and return its one row for each product.

    It is retried for a while: a Service's endpoints, like a replica's rows, arrive a moment late.
    """
    client = cluster.engine.client
    shell = client.shell(
        secret, [f"--host={host}", "--batch", "--skip-column-names", "--execute", statements]
    )
    member = (await clusters.members(session.kube, cluster))[0].name
    argv = session.kubectl("exec", member, "--quiet", f"--container={client.name}", "--", *shell)
    deadline = time.monotonic() + SERVICE_SECONDS
    while True:
        process = await asyncio.create_subprocess_exec(*argv, stdin=DEVNULL, stdout=PIPE, stderr=PIPE)
        stdout, stderr = await process.communicate()
        rows = [line.split("\t") for line in stdout.decode(errors="replace").splitlines()]
        if not process.returncode and len(rows) == len(PRODUCTS):
            return rows
        if time.monotonic() > deadline:
            cause = last_error_line(stderr) if process.returncode else "rows are missing"
            raise Refusal(printable(f"The demo's query through {host} failed: {cause}."))
        await asyncio.sleep(0.2)


if __name__ == "__main__":
    try:
        Session("default").run(tour)
    except Refusal as refusal:
        sys.exit(str(refusal))
