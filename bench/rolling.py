"""A rolling restart beside the sum of its members' bare restarts, for any engine."""

import json
import signal
import time
from functools import partial
from statistics import median

from pilotage.api import operation
from pilotage.kube import kinds
from tests.e2e.harness import kube, processes

PATIENCE = 900


def end_server(cluster, name):
    """Stop a member's server, which its pilot starts again at once in the same pod. This is the floor."""
    processes.send(cluster.server_process(name), signal.SIGTERM)


def delete_pod(cluster, name):
    kube.delete(kinds.POD, cluster.namespace, name)


def bare(cluster, restart, back):
    """Time a restart of each member with the operator paused and no safety checks.

    `back(name, pid)` asks the servers alone whether a member has returned.
    """
    cluster.change(paused=True).wait_for("Paused")
    total = 0
    for name in sorted(cluster.pods()):
        began, pid = time.monotonic(), cluster.server_process(name)
        restart(cluster, name)
        kube.until(lambda name=name, pid=pid: back(name, pid), f"{name} to be back", PATIENCE)
        total += time.monotonic() - began
    cluster.change(paused=False).wait_healthy()
    return total


def rolled(cluster):
    kind = operation.KIND
    spec = {"cluster": {"kind": cluster.definition.kind.name, "name": cluster.name}, "restart": {}}
    body = {
        "apiVersion": kind.api_version,
        "kind": kind.name,
        "metadata": {"generateName": "roll-"},
        "spec": spec,
    }
    name = cluster.kubectl("create", "-f-", "-ojsonpath={.metadata.name}", stdin=json.dumps(body)).stdout
    began = time.monotonic()
    kube.until(lambda: cluster.get(kind, name).get("status", {}).get("phase") == "Succeeded", name, PATIENCE)
    return time.monotonic() - began


def reconfigured(cluster, config):
    """Time a change of settings that needs a restart, until the cluster is Healthy with it."""
    began, before = time.monotonic(), cluster.servers()
    cluster.change(config=config).wait_healthy(PATIENCE)
    seconds = time.monotonic() - began
    assert not before.items() & cluster.servers().items()
    return seconds


def compare(cluster, back, runs, static_setting):
    """Print the times, and what a client saw. `static_setting` is the name of one that takes a small number."""
    rows = []
    for run in range(runs):
        ways = {
            "servers restarted": partial(bare, cluster, end_server, back),
            "settings changed": partial(reconfigured, cluster, {static_setting: 5 + run}),
            "pods deleted": partial(bare, cluster, delete_pod, back),
            "rolled": partial(rolled, cluster),
        }
        rows.append({})
        for name, way in ways.items():
            with cluster.wait_healthy().ledger():
                rows[-1][name] = way()
                print(f"{name}: {rows[-1][name]:.1f} s; ", end="")
    for ours, floor in (("settings changed", "servers restarted"), ("rolled", "pods deleted")):
        times = [median(row[name] for row in rows) for name in (ours, floor)]
        ratio = median(row[ours] / row[floor] for row in rows)
        print(f"{ours}: {times[0]:.1f} s, {floor}: {times[1]:.1f} s, ratio {ratio:.2f} (medians)")
