"""Faults on one member. Each is in force inside its `with`, and what can be undone is undone after it."""

import contextlib
import re
import signal
import threading
import time
from pathlib import Path

from pilotage.cli.engines import ENGINES
from pilotage.engines.mysql.names import ADMIN_PORT
from pilotage.kube import kinds
from pilotage.lab import control
from tests.e2e.harness import elsewhere, kube, processes


@contextlib.contextmanager
def crash(cluster, name):
    if elsewhere.context:
        client = next(engine.client for engine in ENGINES if engine.definition == cluster.definition)
        cluster.kubectl("exec", name, f"--container={client.name}", "--", *client.crash())
    elif pid := cluster.server_process(name):
        processes.send(pid, signal.SIGKILL)
    yield


@contextlib.contextmanager
def out_of_memory(cluster, name):
    """Kill the pilot and its server together, as cgroup v2 does. The pilot is first, so that it tells nobody."""
    for pid in [cluster.pilot_process(name), cluster.server_process(name)]:
        processes.send(pid, signal.SIGKILL)
    yield


def freeze(cluster, *names):
    return processes.frozen(*filter(None, map(cluster.server_process, names)))


def freeze_pod(cluster, *names):
    """Freeze the server and the pilot too, so that nothing in the pod notices."""
    return processes.frozen(
        *filter(
            None, (find(name) for name in names for find in (cluster.pilot_process, cluster.server_process))
        )
    )


@contextlib.contextmanager
def slowed(*pids):
    """Let the processes write about 24 MiB twice a second, however busy the machine is.

    That empties full socket buffers, of up to 36 MB each, within the failover timeout.
    """
    over = threading.Event()

    def written():
        return sum(int(re.search(r"wchar: (\d+)", Path(f"/proc/{pid}/io").read_text())[1]) for pid in pids)

    def stutter():
        while not over.is_set():
            with processes.frozen(*pids):
                over.wait(0.5)
            enough, deadline = written() + 24 * 2**20, time.monotonic() + 0.5
            while written() < enough and time.monotonic() < deadline:
                time.sleep(0.002)

    thread = threading.Thread(target=stutter)
    thread.start()
    try:
        yield
    finally:
        over.set()
        thread.join()


@contextlib.contextmanager
def replication_cut(cluster, name, only=None):
    """The other members, or only one of them, cannot replicate from this one. Its pilot and its clients still do."""
    nft = ("nsenter", f"--target={cluster.pilot_process(name)}", "--net", "nft")
    sender = f"ip saddr {cluster.address(only)}" if only else "iifname != lo"
    rule = f"{sender} tcp dport {ADMIN_PORT} drop"
    kube.run(*nft, f"table inet cut {{ chain input {{ type filter hook input priority 0; {rule}; }}; }}")
    try:
        yield
    finally:
        kube.run(*nft, "delete table inet cut")


@contextlib.contextmanager
def on_nodes(action, undo, *nodes):
    elsewhere.require_lab()
    try:
        for node in nodes:
            control.fault(action, node)
        yield
    finally:
        for node in nodes:
            control.fault(undo, node)


def cut(cluster, name):
    return on_nodes("cut", "heal", cluster.node(name))


def node_crash(cluster, name):
    return on_nodes("crash", "boot", cluster.node(name))


@contextlib.contextmanager
def delete_pod(cluster, name):
    kube.delete(kinds.POD, cluster.namespace, name)
    yield


@contextlib.contextmanager
def lose_volume(cluster, name):
    """Take a member's volume away with no warning: the pod dies first, so it hands nothing over."""
    pilot = cluster.pilot_process(name)
    with freeze_pod(cluster, name):
        kube.delete(kinds.CLAIM, cluster.namespace, f"data-{name}")
        kube.delete(kinds.POD, cluster.namespace, name, gracePeriodSeconds=0)
        if pilot:
            processes.send(pilot, signal.SIGKILL)
    yield
