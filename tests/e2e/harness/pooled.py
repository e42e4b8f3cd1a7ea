"""A cluster of node pools on the lab."""

import contextlib
import signal
import threading

from pilotage.kube import kinds
from tests.e2e.harness import kube, processes
from tests.e2e.harness.cluster import Cluster
from tests.e2e.harness.kube import until

PATIENCE = 600


def kill_operator():
    for pod in kube.operator_pods():
        if pid := processes.find("HOSTNAME", pod["metadata"]["name"], "pilotage"):
            processes.send(pid, signal.SIGKILL)
        kube.delete(kinds.POD, kube.OPERATOR, pod["metadata"]["name"], gracePeriodSeconds=0)


class Pooled(Cluster):
    failures = ()  # What a client may raise while nodes come and go.

    def wait_healthy(self, timeout=PATIENCE):
        return super().wait_healthy(timeout)

    def wait_for(self, reason, timeout=PATIENCE):
        return super().wait_for(reason, timeout)

    def pools(self):
        return self.resource["spec"]["nodePools"]

    def resize(self, name, replicas):
        return self.change(
            nodePools=[
                pool | {"replicas": replicas} if pool["name"] == name else pool for pool in self.pools()
            ]
        )

    def claims(self):
        found = (claim["metadata"]["name"] for claim in kube.items(kinds.CLAIM, self.namespace))
        return {name.removeprefix("data-") for name in found if name.startswith(f"data-{self.base}-")}

    def servers(self):
        """Return the PID of each member's server."""
        return {name: self.server_process(name) for name in self.pods()}

    def ready_pods(self):
        return sum(map(_ready, self.pods().values()))

    def kill_pilot(self, name):
        """Kill a member's pilot. As PID 1, it takes its server with it."""

        def restarts():
            return self.pod(name)["status"]["containerStatuses"][0]["restartCount"]

        before = restarts()
        processes.send(self.pilot_process(name), signal.SIGKILL)
        until(lambda: restarts() > before, f"the container of {name} to restart")

    @contextlib.contextmanager
    def watching(self, look):
        """Call `look` three times a second, and yield the growing set of its answers."""
        seen, stopping = set(), threading.Event()

        def watch():
            while not stopping.wait(0.3):
                with contextlib.suppress(*self.failures):
                    seen.add(look())

        thread = threading.Thread(target=watch, daemon=True)
        thread.start()
        try:
            until(lambda: seen, "a first look")
            yield seen
        finally:
            stopping.set()
            thread.join()

    @contextlib.contextmanager
    def one_down_at_most(self):
        names = self.pods().keys()

        def down():
            pods = self.pods()
            return sum(name not in pods or not _ready(pods[name]) for name in names)

        with self.watching(down) as seen:
            yield
        assert max(seen) <= 1


def _ready(pod):
    conditions = pod["status"].get("conditions", ())
    ready = any(condition["type"] == "Ready" and condition["status"] == "True" for condition in conditions)
    return ready and "deletionTimestamp" not in pod["metadata"]
