"""Deleting a cluster's data, for `deletionPolicy: Delete`. Under Retain there is no finalizer, and no work."""

from pilotage.api import meta
from pilotage.api.reasons import Reason
from pilotage.api.schema import Json, Kind
from pilotage.cluster.view import Key
from pilotage.controller.result import Wait
from pilotage.kube import kinds
from pilotage.kube.client import Kube

FINALIZER = "pilotage.dev/delete-data"


def deletes_data(body: Json) -> bool:
    return bool(body["spec"].get("deletionPolicy") == "Delete")


async def set_finalizer(kube: Kube, kind: Kind, body: Json, present: bool) -> Json:
    """Add or remove the finalizer, and return the resource as it then is."""
    metadata = body["metadata"]
    if (finalizers := meta.with_finalizer(metadata.get("finalizers", []), FINALIZER, present)) is None:
        return body
    change = {"resourceVersion": metadata["resourceVersion"], "finalizers": finalizers}
    return await kube.patch(kind, metadata["namespace"], metadata["name"], {"metadata": change})


async def erase(kube: Kube, key: Key, cluster_id: str) -> Wait | None:
    """Delete the cluster's objects of the first kind that has any left. Returns None when all are gone.

    Pods go before their claims, or the claims would be made again. The identity Secret is among the last.
    """
    selector = f"{meta.ENGINE}={key.engine},{meta.CLUSTER}={key.name},{meta.CLUSTER_ID}={cluster_id}"
    for kind in (kinds.STATEFUL_SET, kinds.POD, kinds.CLAIM, kinds.LEASE, kinds.CONFIG_MAP, kinds.SECRET):
        found = [
            body["metadata"] for body in (await kube.list(kind, key.namespace, labelSelector=selector))[0]
        ]
        for metadata in found:
            if not metadata.get("deletionTimestamp"):
                await kube.delete(
                    kind,
                    key.namespace,
                    metadata["name"],
                    uid=metadata["uid"],
                    version=metadata["resourceVersion"],
                )
        if found:
            return Wait(Reason.DELETING, f"Waiting for the {kind.name} {found[0]['name']} to be deleted.")
    return None
