"""How planning grows with sites and replicas; and an edit on the hub, beside the same edit made on the site."""

import argparse
import time
import timeit
from statistics import median

from pilotage.api.federation import RESOURCE, Scheduling, Share
from pilotage.federation.planner import plan
from pilotage.kube import kinds
from pilotage.kube.client import path
from tests.e2e.harness import backups, kube, sites
from tests.e2e.harness.sites import Federated


def planning():
    first = None
    for count, total in ((10, 1000), (100, 10_000), (1000, 100_000)):
        names = [f"site{number}" for number in range(count)]
        shares = {
            name: Share(weight=1 + number % 7, min_replicas=number % 3) for number, name in enumerate(names)
        }
        scheduling = Scheduling(total_replicas=total, sites=shares)
        took = min(timeit.repeat(lambda s=scheduling, n=names: plan(s, "web", n), number=1, repeat=7))
        first = first or took / total
        ratio = took / total / first
        print(
            f"{count} sites, {total} replicas: {took * 1000:.1f} ms, or {ratio:.2f}x the first for a replica"
        )


def until_seen(namespace, name, edit, value):
    """Make an edit, and time it until the site shows `value`.

    It uses a watch, so that no polling is in the figure.
    """
    with kube.on("site2"):
        version = kube.get(kinds.CONFIG_MAP, namespace, name)["metadata"]["resourceVersion"]
        query = {"watch": "1", "resourceVersion": version, "fieldSelector": f"metadata.name={name}"}
        watch = kube.http().stream("GET", path(kinds.CONFIG_MAP, namespace), params=query, timeout=30)
    with watch as events:
        began = time.monotonic()
        edit({"data": {"a": value}})
        next(line for line in events.iter_lines() if f'"a":"{value}"' in line)
        return time.monotonic() - began


def propagation(runs):
    with sites.namespace() as namespace:
        template = {"apiVersion": "v1", "kind": "ConfigMap"}
        Federated(namespace, "copied").apply(template=template, placement={"sites": ["site2"]}).wait_healthy()
        site = sites.At("site2", kube)
        sites.At("site2", backups).apply(namespace, "ConfigMap", "direct")
        edits = {
            "direct": lambda change: site.patch(kinds.CONFIG_MAP, namespace, "direct", change),
            "copied": lambda change: kube.patch(
                RESOURCE, namespace, "copied", {"spec": {"template": change}}
            ),
        }
        taken = {name: [] for name in edits}
        for run in range(runs):
            for name, edit in edits.items():
                time.sleep(0.2)
                taken[name].append(until_seen(namespace, name, edit, f"v{run}"))
    direct, copied = (median(times) * 1000 for times in taken.values())
    print(
        f"An edit is on the site after {copied:.1f} ms by the hub, {direct:.1f} ms directly: {copied / direct:.1f}x"
    )


def main():
    parser = argparse.ArgumentParser(prog="bench/federation", description=__doc__)
    parser.add_argument("--runs", type=int, default=31)
    args = parser.parse_args()
    planning()
    propagation(args.runs)


if __name__ == "__main__":
    main()
