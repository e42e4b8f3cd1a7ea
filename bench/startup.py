"""The time from apply to Healthy, and what a pilot costs while nothing happens, today and in the last release."""

import argparse
import os
import time
from pathlib import Path
from statistics import median

from bench import beside
from tests.e2e.harness import kube, processes
from tests.e2e.harness.mysql import Cluster


def cost(pid):
    """CPU seconds so far, and resident megabytes."""
    fields = processes.stat(Path(f"/proc/{pid}"))
    ticks = int(fields[11]) + int(fields[12])
    return ticks / os.sysconf("SC_CLK_TCK"), int(fields[21]) * os.sysconf("SC_PAGE_SIZE") / 1e6


def create(shop):
    """Seconds until all pilots run, which is Kubernetes' share, and until Healthy."""
    began = time.monotonic()
    shop.apply()
    names = [f"{shop.base}-{ordinal}" for ordinal in range(3)]
    kube.until(
        lambda: all(shop.pod(name) and shop.pod(name)["status"]["phase"] == "Running" for name in names),
        "pods",
    )
    running = time.monotonic() - began
    kube.until(lambda: shop.condition("Healthy").get("status") == "True", "Healthy")
    return running, time.monotonic() - began


def idle(shop, seconds):
    time.sleep(5)
    pids = {name: (shop.pilot_process(name), shop.mysqld(name)) for name in shop.record.voters}
    before = {pid: cost(pid)[0] for pair in pids.values() for pid in pair}
    time.sleep(seconds)
    for name, pair in pids.items():
        (cpu, memory), (server_cpu, server_memory) = (
            (cost(pid)[0] - before[pid], cost(pid)[1]) for pid in pair
        )
        print(
            f"pilot of the {'primary' if name == shop.primary else 'replica'}: "
            f"{memory:.0f} MB ({memory / server_memory:.2f} x its mysqld), "
            f"{cpu / seconds:.2%} of a core ({cpu / server_cpu:.2f} x its mysqld)"
        )


def measure(runs, idle_seconds):
    """Print the figures of the operator that runs now, and return its median time to Healthy."""
    times = []
    for run in range(runs):
        kube.until(kube.no_namespace_ending, "the last cluster to go")
        with kube.namespace() as namespace:
            times.append(create(shop := Cluster(namespace)))
            if run == runs - 1:
                idle(shop, idle_seconds)
    running, healthy = map(median, zip(*times, strict=True))
    print(
        f"apply to Healthy: {healthy:.1f} s, {healthy / running:.1f} x the {running:.1f} s until the pods run"
    )
    return healthy


def main():
    parser = argparse.ArgumentParser(prog="bench/startup", description=__doc__)
    parser.add_argument("--runs", type=int, default=3)
    parser.add_argument("--idle", type=int, default=60, metavar="SECONDS")
    args = parser.parse_args()
    today, released = beside.the_release(lambda: measure(args.runs, args.idle))
    print(f"apply to Healthy takes {today / released:.2f} x the last release's time")


if __name__ == "__main__":
    main()
