"""Faults on one member. Each is in force inside its `with`, and what can be undone is undone after it."""

import contextlib
import signal

from pilotage.kube import kinds
from pilotage.lab import control
from tests.e2e.harness import kube, processes


@contextlib.contextmanager
def crash(cluster, name):
    if pid := cluster.server_process(name):
        processes.send(pid, signal.SIGKILL)
    yield


def freeze(cluster, *names):
    return processes.frozen(*filter(None, map(cluster.server_process, names)))


def freeze_pod(cluster, *names):
    """The pilot too, so that nothing in the pod notices."""
    return processes.frozen(
        *filter(
            None, (find(name) for name in names for find in (cluster.pilot_process, cluster.server_process))
        )
    )


@contextlib.contextmanager
def on_nodes(action, undo, *nodes):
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
    """With no warning: the pod dies first, so it hands nothing over."""
    pilot = cluster.pilot_process(name)
    with freeze_pod(cluster, name):
        kube.delete(kinds.CLAIM, cluster.namespace, f"data-{name}")
        kube.delete(kinds.POD, cluster.namespace, name, gracePeriodSeconds=0)
        if pilot:
            processes.send(pilot, signal.SIGKILL)
    yield
