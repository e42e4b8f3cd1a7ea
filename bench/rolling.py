"""A rolling restart beside the sum of its members' bare restarts, for any engine."""

import json
import signal
import time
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


def compare(cluster, back, runs):
    rows = []
    for _ in range(runs):
        rows.append((bare(cluster, end_server, back), bare(cluster, delete_pod, back), rolled(cluster)))
        print("servers restarted {:.1f} s, pods deleted {:.1f} s, rolled {:.1f} s".format(*rows[-1]))
        cluster.wait_healthy()
    servers, pods = (median(row[2] / row[floor] for row in rows) for floor in (0, 1))
    print(
        f"a roll takes {servers:.2f} x the servers' bare restarts, and {pods:.2f} x deleting the pods in turn"
    )
