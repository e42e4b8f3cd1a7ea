"""How long a diverged member takes to follow again, by rewind and by clone, at two sizes of data.

It measures today's pilots, and then the last release's.
"""

import argparse
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from statistics import median

from bench import beside
from tests.e2e.harness import faults, kube, processes
from tests.e2e.harness.mysql import Cluster, ask

TEN_MB = (
    "INSERT INTO shop.bulk (filler) WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000) "
    "SELECT REPEAT(RANDOM_BYTES(1000), 10) FROM n"
)


def rewind(shop):
    """Kill the primary while it has a commit that no replica received."""
    name, victim = shop.primary, shop.mysqld(shop.primary)
    with shop.connect(name) as admin, ThreadPoolExecutor(1) as pool, faults.freeze(shop, *shop.replicas):
        for (thread,) in ask(
            admin, "SELECT id FROM performance_schema.processlist WHERE command LIKE 'Binlog%'"
        ):
            ask(admin, f"KILL {thread}")
        time.sleep(0.1)
        pool.submit(ask, admin, "INSERT INTO shop.bulk (filler) VALUES ('')")
        time.sleep(0.3)
        processes.send(victim, signal.SIGKILL)
    return name


def clone(shop):
    shop.query(name := shop.replicas[0], "FLUSH PRIVILEGES")
    return name


def rejoin(shop, diverge):
    rescues = {name: shop.wait_healthy().report(name).rescue for name in shop.record.voters}
    name = diverge(shop)
    began = time.monotonic()
    kube.until(
        lambda: shop.report(name).rescue != rescues[name] and shop.pilot(name).get("healthy"),
        f"{name} to follow",
    )
    took = time.monotonic() - began
    assert shop.report(name).repaired_by == diverge.__name__
    return took


def measure(runs, megabytes):
    """Print and return the median seconds for each size and method."""
    medians = {}
    with kube.namespace() as namespace:
        shop, loaded = Cluster(namespace).apply(storage={"size": "10Gi"}).wait_healthy(), 0
        shop.query(shop.primary, "CREATE TABLE shop.bulk (id SERIAL, filler BLOB)")
        for size in (megabytes, megabytes * 10):
            for _ in range(loaded, size, 10):
                shop.query(shop.primary, TEN_MB)
            loaded = size
            for method in (rewind, clone):
                times = [rejoin(shop, method) for _ in range(runs)]
                row = f"{size} MB by {method.__name__}"
                medians[row] = median(times)
                print(f"{row}: {medians[row]:.1f} s ({min(times):.1f}-{max(times):.1f})")
    return medians


def main():
    parser = argparse.ArgumentParser(prog="bench/rejoin", description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--megabytes", type=int, default=100, help="the smaller size")
    args = parser.parse_args()
    today, released = beside.the_release(lambda: measure(args.runs, args.megabytes))
    for row, seconds in today.items():
        print(f"{row}: {seconds / released[row]:.2f} x the last release's time")


if __name__ == "__main__":
    main()
