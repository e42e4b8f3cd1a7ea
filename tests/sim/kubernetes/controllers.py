"""The StatefulSet controller, the scheduler, the volume controllers and the garbage collector.

Each takes a step that is due with some chance in each tick, which gives delays and every order of events.
"""

from dataclasses import dataclass

import msgspec

from pilotage.api import meta
from pilotage.cluster.naming import CLAIM_PREFIX
from pilotage.kube import kinds
from pilotage.kube.views import Node
from tests.kube.store import merged

STATEFUL_SETS = "statefulset-controller"


@dataclass
class Volume:
    """A volume that is local to its node, and is erased with its claim. `data` is the engine's."""

    member: str
    node: str
    data: object = None


def deleting(body):
    return "deletionTimestamp" in body["metadata"]


class Controllers:
    """Kubernetes' own controllers, which `tick` moves on."""

    def __init__(self, world):
        self._world, self._api, self._soon = world, world.api, world.soon
        self._sets, self._collected = [], 0

    def tick(self):
        # The controller has a cache too, so it may make one more pod from a template that is out of date.
        for stateful_set in self._sets:
            self._sync_pods(stateful_set)
        self._sets = self._api.all(kinds.STATEFUL_SET)
        for pod in self._api.all(kinds.POD):
            if "nodeName" not in pod["spec"] and self._soon():
                self._schedule(pod)
        for claim in self._api.all(kinds.CLAIM):
            self._sync_volume(claim)
        if self._collected != len(self._api.removed) and self._soon():
            self._collect_garbage()

    def _sync_pods(self, stateful_set):
        api, spec, set_name = self._api, stateful_set["spec"], stateful_set["metadata"]["name"]
        owners = [{"uid": stateful_set["metadata"]["uid"]}]
        names = [f"{set_name}-{ordinal}" for ordinal in range(spec["replicas"])]
        for name in names:
            pod, claim = api.get(kinds.POD, name), api.get(kinds.CLAIM, CLAIM_PREFIX + name)
            if (pod and claim) or (claim and deleting(claim)) or not self._soon():
                continue
            if not claim:
                metadata = {"name": CLAIM_PREFIX + name, "labels": spec["selector"]["matchLabels"]}
                api.create(
                    kinds.CLAIM, spec["volumeClaimTemplates"][0] | {"metadata": metadata}, STATEFUL_SETS
                )
            if not pod:
                metadata = {"name": name, "labels": {meta.POD_NAME: name}, "ownerReferences": owners}
                api.create(kinds.POD, merged(spec["template"], {"metadata": metadata}), STATEFUL_SETS)
        for name, pod in list(api.objects[kinds.POD].items()):
            if name not in names and pod["metadata"]["ownerReferences"] == owners and self._soon():
                api.delete(kinds.POD, name, by=STATEFUL_SETS)

    def _schedule(self, pod):
        api, name = self._api, pod["metadata"]["name"]
        claim = api.get(kinds.CLAIM, CLAIM_PREFIX + name)
        nodes = self._fitting_nodes(pod, claim) if claim and not deleting(claim) else []
        if not nodes:
            refusal = {"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}
            api.patch(kinds.POD, name, {"status": {"conditions": [refusal]}}, "status")
            return
        taken = [other["spec"].get("nodeName") for other in api.all(kinds.POD)]
        node = min(nodes, key=lambda candidate: (taken.count(candidate), self._world.random.random()))
        if (uid := claim["metadata"]["uid"]) not in self._world.volumes:
            self._world.volumes[uid] = Volume(name, node)
            self._bind(api.patch(kinds.CLAIM, CLAIM_PREFIX + name, {"spec": {"volumeName": uid}}))
        api.patch(kinds.POD, name, {"spec": {"nodeName": node}})
        api.patch(kinds.POD, name, {"status": {"conditions": []}}, "status")

    def _fitting_nodes(self, pod, claim):
        volume = self._world.volumes.get(claim["metadata"]["uid"])
        wanted = pod["spec"].get("nodeSelector", {})
        return [
            name
            for name, node in self._api.objects[kinds.NODE].items()
            if wanted.items() <= node["metadata"]["labels"].items()
            and claim["spec"]["storageClassName"] == "standard"
            and (not volume or volume.node == name)
            and _schedulable(node)
        ]

    def _sync_volume(self, claim):
        name, status = claim["metadata"]["name"], claim.get("status")
        if deleting(claim):
            pod = self._api.get(kinds.POD, name.removeprefix(CLAIM_PREFIX))
            mount = {"claimName": name}
            mounted = any(
                volume.get("persistentVolumeClaim") == mount
                for other in self._api.all(kinds.POD)
                for volume in other["spec"]["volumes"]
            )
            if not (pod and "nodeName" in pod["spec"]) and not mounted and self._soon():
                self._world.volumes.pop(claim["metadata"]["uid"], None)
                self._api.patch(kinds.CLAIM, name, {"metadata": {"finalizers": None}})
        elif status and status["capacity"] != claim["spec"]["resources"]["requests"] and self._soon():
            self._bind(claim)

    def _bind(self, claim):
        status = {"phase": "Bound", "capacity": claim["spec"]["resources"]["requests"]}
        self._api.patch(kinds.CLAIM, claim["metadata"]["name"], {"status": status}, "status")

    def _collect_garbage(self):
        api, self._collected = self._api, len(self._api.removed)
        for kind in list(api.objects):
            for body in api.all(kind):
                if any(owner["uid"] in api.removed for owner in body["metadata"].get("ownerReferences", ())):
                    api.delete(kind, body["metadata"]["name"], by="garbage-collector")


def _schedulable(body):
    node = msgspec.convert(body, Node)
    return node.ready and not node.spec.unschedulable
