"""The gap that four writers see through the write Service, beside its floor."""

import argparse
import contextlib
import json
import re
import signal
import time
from collections import defaultdict
from datetime import datetime
from statistics import median

from bench import beside, floor
from pilotage.engines.mysql.ledger import Ledger
from pilotage.kube import kinds
from tests.e2e.harness import faults, kube, processes
from tests.e2e.harness.mysql import Cluster

# The first line of the winner's log, after the fault, that ends each phase.
PHASES = {
    "election opened": r"Epoch .* primary none",
    "relay log applied, winner named": r"Epoch .* primary shop",
    "Service patched": r"The write Service points here",
    "marker acknowledged, clients let in": r"Serving",
}


@contextlib.contextmanager
def crash(shop):
    victim = shop.mysqld(shop.primary)
    killed = time.monotonic()
    processes.send(victim, signal.SIGKILL)
    yield killed


@contextlib.contextmanager
def switchover(shop):
    began = time.monotonic()
    kube.patch(
        kinds.POD,
        shop.namespace,
        shop.primary,
        {"metadata": {"annotations": {"pilotage.dev/demote": "true"}}},
    )
    yield began


def timed(fault):
    @contextlib.contextmanager
    def scenario(shop):
        began = time.monotonic()
        with fault(shop, shop.primary):
            yield began

    return scenario


def measure(shop, scenario, pause, phases=None):
    epoch = shop.wait_healthy().record.epoch
    with Ledger(shop.login(), pause=pause, database="shop") as ledger:
        time.sleep(3)  # For the load to be steady, and for kube-proxy's last sync to be a second ago.
        with scenario(shop) as began:
            if scenario is not floor.promotion:
                time.sleep(0.6)  # Polling would take the CPU from what is measured.
                shop.wait_for_election(epoch)
            time.sleep(0.3)
            ledger.wait_for_writes()
            time.sleep(0.3)
            ledger.stop()
    lost = set(ledger.lost())
    if scenario is floor.promotion:
        # The pilots never chose its primary, so their election may drop what that took.
        if lost:
            print(f"The floor's own primary took {len(lost)} writes that are gone")
        lost &= {key for key, when in ledger.acknowledged if when < began}
    assert not lost
    if phases is not None:
        note_phases(shop, began, ledger.silence(began)[1], phases)
    ledger.drop()
    return ledger.gap(began)


def note_phases(shop, began, resumed, phases):
    offset = time.time() - time.monotonic()
    lines = re.findall(r'^{"time":.*', kube.logs(shop.namespace, shop.primary), re.M)
    stamped = [
        (datetime.fromisoformat(entry["time"]).timestamp() - offset - began, entry["message"])
        for entry in map(json.loads, lines)
    ]
    for phase, pattern in PHASES.items():
        phases[phase] += [when for when, text in stamped if when > 0 and re.match(pattern, text)][:1]
    phases["first write acknowledged"].append(resumed - began)


def cut_off(runs, pause):
    """Print and return the median gap after the primary's node is cut off."""
    with kube.namespace() as namespace:
        shop = Cluster(namespace).apply().wait_healthy()
        gaps = [measure(shop, timed(faults.cut), pause) for _ in range(runs)]
    print(f"node cut off: {median(gaps):.2f} s ({min(gaps):.2f}-{max(gaps):.2f})")
    return median(gaps)


def main():
    parser = argparse.ArgumentParser(prog="bench/failover", description=__doc__)
    parser.add_argument("--runs", type=int, default=7)
    parser.add_argument("--pause", type=float, default=0, help="seconds between a writer's writes")
    parser.add_argument("--cut-off", action="store_true", help="only cut off nodes, beside the last release")
    args = parser.parse_args()
    if args.cut_off:
        today, released = beside.the_release(lambda: cut_off(args.runs, args.pause))
        print(f"the gap is {today / released:.2f} x the last release's")
        return
    gaps, phases = defaultdict(list), defaultdict(list)
    with kube.namespace() as namespace:
        shop = Cluster(namespace).apply().wait_healthy()
        floor.prepare(shop)
        for run in range(args.runs):  # In turn, so that a drift of the machine touches all alike.
            with kube.operator_down():
                gaps["floor"].append(measure(WithoutOperator(namespace), floor.promotion, args.pause))
                gaps["kill -9, no operator"].append(
                    measure(WithoutOperator(namespace), crash, args.pause, phases)
                )
            gaps["switchover"].append(measure(shop, switchover, args.pause))
            gaps["pod deleted"].append(measure(shop, timed(faults.delete_pod), args.pause))
            gaps["node cut off"].append(measure(shop, timed(faults.cut), args.pause))
            print(f"run {run + 1}:", ", ".join(f"{name} {times[-1]:.2f}" for name, times in gaps.items()))
    print(f"\n{'':22} median  range        x floor")
    for name, times in gaps.items():
        ratio = median(times) / median(gaps["floor"])
        print(f"{name:22} {median(times):.2f} s  {min(times):.2f}-{max(times):.2f} s  {ratio:.2f}")
    print("\nAfter kill -9, median:")
    for phase, times in phases.items():
        print(f"{median(times) * 1000:6.0f} ms  {phase}")


class WithoutOperator(Cluster):
    def wait_healthy(self):
        """Wait until the pilots report a healthy cluster. The cluster's own status is stale here."""

        def healthy():
            now = self.record
            return all(
                self.pilot(name).get("healthy") and self.report(name).epoch == now.epoch
                for name in now.voters
            )

        kube.until(healthy, "healthy pilots")
        return self


if __name__ == "__main__":
    main()
