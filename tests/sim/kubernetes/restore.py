"""Saving a namespace and restoring it as Velero does: every object is created anew, with no status and no owner."""

from pilotage.kube import kinds
from tests.kube.store import merged
from tests.sim.kubernetes.controllers import Volume

_FIRST = (kinds.CLAIM, kinds.SECRET, kinds.CONFIG_MAP)
_SET_BY_SERVER = ("uid", "resourceVersion", "generation", "creationTimestamp", "ownerReferences")


def recreate(api, kind, body):
    """Create a saved object again, and return it."""
    metadata = dict.fromkeys(_SET_BY_SERVER) | {"managedFields": [{"manager": "tool", "operation": "Update"}]}
    return api.create(kind, merged(body, {"metadata": metadata}), by="restore")


def lose_and_restore(world):
    """Delete everything in the namespace, and restore it with its volumes. The StatefulSets make the pods."""
    api = world.api
    world.operator.stop()
    world.tell("the namespace is lost, and restored")
    order = [*_FIRST, *sorted(api.objects.keys() - {*_FIRST, kinds.EVENT}, key=lambda kind: kind.plural)]
    saved = [(kind, body) for kind in order if kind.namespaced for body in api.all(kind)]
    for kind, body in saved:
        api.remove(kind, body["metadata"]["name"])
    for uid in list(world.kubelets.containers):
        world.kubelets.kill(uid)
    for kind, body in saved:
        if kind == kinds.POD:
            continue
        new = recreate(api, kind, body)["metadata"]
        if kind == kinds.CLAIM:
            old = world.volumes.pop(body["metadata"]["uid"])
            world.volumes[new["uid"]] = Volume(old.member, old.node, old.data)
            api.patch(kind, new["name"], {"status": body["status"]}, "status")
    world.disturbed = world.now
    world.operator.start()
