"""What eight clients see of switchovers, with several drivers, under today's pilots and the last release's."""

import argparse
import contextlib
import itertools
import socket
import subprocess
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import median
from typing import NamedTuple

from bench.binlog import rotate
from bench.clients import build
from bench.failover import switchover
from tests.e2e.harness import kube, upgrade
from tests.e2e.harness.mysql import Cluster, ask

CLIENTS = {
    "per-request": (build.python, "plain"),
    "per-request-autocommit": (build.python, "autocommit"),
    "sqlalchemy": (build.python, "pool"),
    "sqlalchemy-autocommit": (build.python, "pool-autocommit"),
    "hikari": (build.hikari, "default"),
    "hikari-always-checks": (build.hikari, "always"),
    "go": (build.go, "transactions"),
    "go-autocommit": (build.go, "autocommit"),
}


class Request(NamedTuple):
    key: int
    start: float
    end: float
    outcome: str


@contextlib.contextmanager
def running(client, login):
    """Run a client within the context. The list that it yields is filled afterwards."""
    program, variant = CLIENTS[client]
    requests = []
    with tempfile.TemporaryDirectory() as folder, tempfile.TemporaryFile("w+") as output:
        for key, value in login.values.items():
            Path(folder, key).write_bytes(value)
        argv = [*program(), folder, socket.gethostbyname(login.host), variant]
        with subprocess.Popen(argv, stdin=subprocess.PIPE, stdout=output, stderr=subprocess.DEVNULL):
            kube.until(output.tell, f"the first requests of {client}")
            yield requests
        output.seek(0)
        for key, start, end, outcome in map(str.split, output):
            requests.append(Request(int(key), float(start), float(end), outcome))


def query(shop, statement):
    with shop.login().connect() as connection:
        return ask(connection, statement)


def measure(shop, client, count):
    """Print one row, and return the median of each switchover's longest pause."""
    rotate(shop)  # The pause grows with the binlog, which the earlier clients have written to.
    query(shop, "CREATE TABLE requests (id BIGINT PRIMARY KEY)")
    moments = []
    with running(client, shop.login()) as requests:
        for _ in range(count):
            epoch = shop.wait_healthy().record.epoch
            time.sleep(1.2)  # For kube-proxy's last sync to be a second ago.
            moments.append(time.time())
            with switchover(shop):
                time.sleep(1.5)  # Polling would take the CPU from what is measured.
                shop.wait_for_election(epoch)
            time.sleep(0.7)
        moments.append(time.time())
    held = {key for (key,) in query(shop.wait_healthy(), "SELECT id FROM requests")}
    query(shop, "DROP TABLE requests")
    failed = [request for request in requests if request.outcome != "ok"]
    assert all(request.key in held for request in requests if request.outcome == "ok")
    answered = sorted(request.end for request in requests if request.outcome == "ok")
    pauses, slowest = [], []
    for start, end in itertools.pairwise(moments):
        times = [start, *(when for when in answered if start < when < end), end]
        pauses.append(max(later - earlier for earlier, later in itertools.pairwise(times)))
        slowest.append(max(one.end - one.start for one in requests if start < one.end < end))
    causes = dict(Counter(request.outcome for request in failed).most_common(3))
    print(
        f"{client:23} {len(failed) / count:8.2f} {sum(request.key in held for request in failed):9} "
        f"{median(pauses):6.2f} s {max(pauses):6.2f} s {median(slowest):6.2f} s  {causes or ''}"
    )
    return median(pauses)


def table(title, clients, count):
    print(f"\n{title:23}   errors  failed yet    pause:  longest   slowest")
    print(f"{'':23}     each   committed    median             request")
    with kube.namespace() as namespace:
        shop = Cluster(namespace).apply().wait_healthy()
        return {client: measure(shop, client, count) for client in clients}


def main():
    parser = argparse.ArgumentParser(prog="bench/switchover", description=__doc__)
    parser.add_argument("--switchovers", type=int, default=20)
    parser.add_argument("--clients", nargs="+", choices=CLIENTS, default=list(CLIENTS))
    parser.add_argument(
        "--released",
        nargs="*",
        choices=CLIENTS,
        default=["per-request"],
        help="the clients to run under the last release too",
    )
    args = parser.parse_args()
    today = table("Today", args.clients, args.switchovers)
    if args.released:
        kube.until(kube.no_namespace_ending, "the first cluster to go")
        with upgrade.released_operator():
            released = table("The last release", args.released, args.switchovers)
        for client in released.keys() & today.keys():
            print(f"{client}: the pause is {today[client] / released[client]:.2f} x the last release's")


if __name__ == "__main__":
    main()
