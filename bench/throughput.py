"""Writes a second with the pilots at work, against the same servers with the pilots frozen.

It measures today's pilots, and then the last release's.
"""

import argparse
import contextlib
import time
from statistics import median

from bench import beside
from pilotage.engines.mysql.ledger import Ledger
from tests.e2e.harness import kube, processes
from tests.e2e.harness.mysql import Cluster

WINDOW = 1.5  # Too short for a readiness probe to fail, which would set Kubernetes to work.


def rate(ledger, pilots):
    with processes.frozen(*pilots) if pilots else contextlib.nullcontext():
        count, began = len(ledger.acknowledged), time.monotonic()
        time.sleep(WINDOW)
        return (len(ledger.acknowledged) - count) / (time.monotonic() - began)


def measure(count):
    with kube.namespace() as namespace:
        # Frozen pilots must not suspect each other. The heartbeat stays at one a second.
        shop = Cluster(namespace).apply(failover={"timeout": "30s"}).wait_healthy()
        pilots = [shop.pilot_process(name) for name in shop.record.voters]
        with Ledger(shop.login(), database="shop") as ledger:
            time.sleep(3)
            pairs = [(rate(ledger, ()), rate(ledger, pilots)) for _ in range(count)]
    working, frozen = map(median, zip(*pairs, strict=True))
    ratios = sorted(first / second for first, second in pairs)
    print(f"{working:.0f} writes a second with pilots, {frozen:.0f} without")
    quartiles = f"{ratios[len(ratios) // 4]:.1%} to {ratios[len(ratios) * 3 // 4]:.1%}"
    print(f"ratio within a pair: median {median(ratios):.1%}, quartiles {quartiles}")


def main():
    parser = argparse.ArgumentParser(prog="bench/throughput", description=__doc__)
    parser.add_argument("--pairs", type=int, default=25)
    args = parser.parse_args()
    beside.the_release(lambda: measure(args.pairs))


if __name__ == "__main__":
    main()
