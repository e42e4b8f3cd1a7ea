"""The last release on the lab, and the upgrade from it, for a cluster of any engine."""

import contextlib

from pilotage.kube import kinds
from pilotage.lab import control, image_store, layout
from tests import release
from tests.e2e.harness import kube
from tests.e2e.harness.kube import until


@contextlib.contextmanager
def released_operator():
    """Run the last release's operator and CRDs. Leaving, in whatever way, is the upgrade to today's."""
    image = release.image()
    for node in layout.FIRST.nodes:
        image_store.load(image, node)
    try:
        released_pilotage("install", "--image", image.name, "--replicas=1")
        _wait_for_one_operator()
        yield
    finally:
        control.up()
        _wait_for_one_operator()


def released_pilotage(*words, **options):
    """Run the last release's command line."""
    return kube.run(*release.python("-m", "pilotage", *words), **options)


def released_members(cluster):
    """Return the names of the pods that run the last release's pilot."""
    return {name for name, pod in cluster.pods().items() if _is_released(pod["spec"])}


def taken_over(cluster):
    """Whether today's operator has reconciled the cluster, so that a new pod gets today's pilot."""
    return not any(
        _is_released(body["spec"]["template"]["spec"])
        or body["status"]["observedGeneration"] < body["metadata"]["generation"]
        for body in kube.items(kinds.STATEFUL_SET, cluster.namespace)
    )


def wait_until_taken_over(cluster):
    until(lambda: taken_over(cluster), "the StatefulSets to have today's pilot")
    return cluster.wait_healthy()


def renew(cluster, name):
    """Delete a member's pod, and wait until it is back with today's pilot."""
    old = cluster.pod_uids()[name]
    kube.delete(kinds.POD, cluster.namespace, name)
    until(lambda: cluster.pod_uids().get(name, old) != old, f"a new pod for {name}")
    until(lambda: cluster.pilot(name).get("podUID") == cluster.pod_uids()[name], f"{name} to report")
    assert name not in released_members(cluster.wait_healthy())


def _is_released(pod_spec):
    return any(container["image"] == release.image().name for container in pod_spec["initContainers"])


def _wait_for_one_operator():
    until(lambda: len(kube.operator_pods()) == 1, "the operator that was replaced to end")
