"""The time from apply to Healthy, and what a pilot costs while nothing happens, today and in the last release."""

import argparse
import os
import time
from pathlib import Path
from statistics import median

from bench import beside
from tests.e2e.harness import kube, processes, upgrade
from tests.e2e.harness.mysql import Cluster


def cpu_seconds(pid):
    """The time that a process's threads have run. `stat` counts in steps of 10 ms, which is too coarse here."""
    return (
        sum(int(file.read_text().split()[0]) for file in Path(f"/proc/{pid}").glob("task/*/schedstat")) / 1e9
    )


def megabytes(pid):
    return int(processes.stat(Path(f"/proc/{pid}"))[21]) * os.sysconf("SC_PAGE_SIZE") / 1e6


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


def creation(runs):
    """Print the figures of the operator that runs now, and return its median time to Healthy."""
    times = []
    for _ in range(runs):
        kube.until(kube.no_namespace_ending, "the last cluster to go")
        with kube.namespace() as namespace:
            times.append(create(Cluster(namespace)))
    running, healthy = map(median, zip(*times, strict=True))
    print(
        f"apply to Healthy: {healthy:.1f} s, {healthy / running:.1f} x the {running:.1f} s until the pods run"
    )
    return healthy


def idle(seconds):
    """Print what idle pilots cost. Both releases run at once, as the same work's CPU varies by the minute."""
    with kube.namespace() as first, kube.namespace() as second:
        with upgrade.released_operator():
            released = Cluster(first).apply().wait_healthy()
        shops = {"today": Cluster(second).apply().wait_healthy(), "the last release": released}
        time.sleep(15)
        members = {
            (title, "primary" if name == shop.primary else "replica", name): shop
            for title, shop in shops.items()
            for name in shop.record.voters
        }
        pilots = {member: shop.pilot_process(member[2]) for member, shop in members.items()}
        before = {member: cpu_seconds(pid) for member, pid in pilots.items()}
        time.sleep(seconds)
        shares = {member: (cpu_seconds(pid) - before[member]) / seconds for member, pid in pilots.items()}
        assert upgrade.released_members(released) == set(released.record.voters)
        for member, shop in members.items():
            title, role, name = member
            memory = megabytes(pilots[member])
            print(
                f"{title}, pilot of the {role}: {shares[member]:.2%} of a core, "
                f"{memory:.0f} MB ({memory / megabytes(shop.mysqld(name)):.2f} x its mysqld)"
            )
    today, old = (sum(share for member, share in shares.items() if member[0] == title) for title in shops)
    print(f"idle pilots take {today / old:.2f} x the last release's CPU")


def main():
    parser = argparse.ArgumentParser(prog="bench/startup", description=__doc__)
    parser.add_argument("--runs", type=int, default=3, help="creations to time, or 0 for none")
    parser.add_argument("--idle", type=int, default=60, metavar="SECONDS")
    args = parser.parse_args()
    if args.runs:
        today, released = beside.the_release(lambda: creation(args.runs))
        print(f"apply to Healthy takes {today / released:.2f} x the last release's time")
    idle(args.idle)


if __name__ == "__main__":
    main()
