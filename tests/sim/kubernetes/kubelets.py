"""The nodes, and the containers on them."""

from dataclasses import dataclass

from pilotage.cluster.naming import CLAIM_PREFIX
from pilotage.kube import kinds
from tests.sim.kubernetes.context import PilotContext
from tests.sim.kubernetes.controllers import deleting

NODE_GRACE = 40.0  # Until a dead node is marked as not ready.


@dataclass
class Container:
    """A running container, whose task is the engine's simulated pilot."""

    context: PilotContext
    task: object
    unready_at: float = 0.0


class Kubelets:
    """The kubelets of all nodes: they start, probe and stop containers. There is one node for each of `zones`."""

    def __init__(self, world, zones):
        self._world, self._api, self._soon = world, world.api, world.soon
        self.containers = {}  # By the UID of their pods.
        self.dead = {}  # Since when, by node.
        self._addresses = 0
        for number, zone in enumerate(zones, 1):
            labels = {"topology.kubernetes.io/zone": zone} if zone else {}
            self._api.create(kinds.NODE, {"metadata": {"name": f"node{number}", "labels": labels}})
            self._set_node_ready(f"node{number}", True)

    def runs(self):
        """Return for each pod something that is new after any restart, of the pod or of the server in it."""
        starts = {uid: container.context.starts for uid, container in self.containers.items()}
        uids = {pod["metadata"]["name"]: pod["metadata"]["uid"] for pod in self._api.all(kinds.POD)}
        return {name: (uid, starts.get(uid) or 1) for name, uid in uids.items()}

    def crash(self, node):
        self.dead.setdefault(node, self._world.now)
        for uid, container in list(self.containers.items()):
            if container.context.environment.node == node:
                self.kill(uid)

    def boot(self, node):
        self.dead.pop(node, None)
        self._set_node_ready(node, True)

    def kill(self, uid):
        if container := self.containers.pop(uid, None):
            container.task.cancel()

    def tick(self):
        for uid in [uid for uid in self.containers if uid in self._api.removed]:
            self.kill(uid)
        noticed = [node for node, since in self.dead.items() if self._world.now > since + NODE_GRACE]
        for node in noticed:
            self._set_node_ready(node, False)
        for pod in self._api.all(kinds.POD):
            node = pod["spec"].get("nodeName")
            if node in noticed:
                self._set_pod_ready(pod, False)
            elif node and node not in self.dead and self._soon():
                self._sync(pod)

    def _sync(self, pod):
        name, uid = pod["metadata"]["name"], pod["metadata"]["uid"]
        container = self.containers.get(uid)
        if container and not container.task.done():
            if not container.context.ready:
                container.unready_at = self._world.now
            noticed = self._world.now >= container.unready_at + self._world.probe_lag
            self._set_pod_ready(pod, container.context.ready and noticed)
            if deleting(pod):
                container.context.leave()
                if (
                    self._world.now
                    > container.context.leaving_since + pod["spec"]["terminationGracePeriodSeconds"]
                ):
                    self.kill(uid)
        elif deleting(pod):
            self._api.delete(kinds.POD, name, now=True, by="kubelet")
        elif pod["spec"]["containers"][0]["image"] in self._world.missing_images:
            waiting = {"name": "server", "state": {"waiting": {"reason": "ImagePullBackOff"}}}
            self._api.patch(kinds.POD, name, {"status": {"containerStatuses": [waiting]}}, "status")
        else:
            self._start(pod)

    def _start(self, pod):
        name = pod["metadata"]["name"]
        self._addresses += 1
        address = pod["status"].get("podIP") or f"192.0.2.{self._addresses % 250 + 1}"
        status = {"phase": "Running", "podIP": address, "containerStatuses": None, "conditions": []}
        pod = self._api.patch(kinds.POD, name, {"status": status}, "status")
        claim = self._api.get(kinds.CLAIM, CLAIM_PREFIX + name)
        context = PilotContext(self._world, pod, self._world.volumes[claim["metadata"]["uid"]])
        self.containers[pod["metadata"]["uid"]] = Container(context, self._world.spawn(context.run()))

    def _set_pod_ready(self, pod, ready):
        if pod["status"]["conditions"] != (conditions := _ready(ready)):
            self._api.patch(
                kinds.POD, pod["metadata"]["name"], {"status": {"conditions": conditions}}, "status"
            )

    def _set_node_ready(self, node, ready):
        self._api.patch(kinds.NODE, node, {"status": {"conditions": _ready(ready)}}, "status")


def _ready(ready):
    return [{"type": "Ready", "status": str(ready)}]
