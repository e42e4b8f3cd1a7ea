"""The default StorageClass and its provisioner. A volume is a folder; its size is not enforced."""

import logging
import shutil
import threading
import time
from collections.abc import Callable
from functools import partial
from urllib.error import HTTPError

from pilotage.lab import apiserver, layout
from pilotage.lab.apiserver import Object
from pilotage.lab.layout import LabSite

PROVISIONER = "lab.pilotage.io/local"
CLASSES = "/apis/storage.k8s.io/v1/storageclasses"
CLAIMS = "/api/v1/persistentvolumeclaims"
VOLUMES = "/api/v1/persistentvolumes"
PROVISIONED_BY = "pv.kubernetes.io/provisioned-by"
STORAGE_CLASS: Object = {
    "metadata": {"name": "standard", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
    "provisioner": PROVISIONER,
    "volumeBindingMode": "WaitForFirstConsumer",
    "allowVolumeExpansion": True,
    "reclaimPolicy": "Delete",
}

log = logging.getLogger(__name__)


def start(site: LabSite) -> None:
    """Create a site's StorageClass, and run its provisioner in background threads."""
    apiserver.call(site, "POST", CLASSES, STORAGE_CLASS)
    for path, serve in ((CLAIMS, _serve_claim), (VOLUMES, _serve_volume)):
        threading.Thread(target=_follow, args=(site, path, serve), daemon=True).start()


def volume_for(claim: Object, reclaim_policy: str) -> Object | None:
    """Return the pre-bound volume for a claim, or None unless the claim is unbound and its node is chosen."""
    meta, spec = claim["metadata"], claim["spec"]
    node = meta["annotations"].get("volume.kubernetes.io/selected-node")
    if not node or spec.get("volumeName") or "deletionTimestamp" in meta:
        return None
    name = f"pvc-{meta['uid']}"
    reach = (
        {"operator": "Exists"}
        if "ReadWriteMany" in spec["accessModes"]
        else {"operator": "In", "values": [node]}
    )
    term = {"matchExpressions": [{"key": "kubernetes.io/hostname", **reach}]}
    return {
        "metadata": {"name": name, "annotations": {PROVISIONED_BY: PROVISIONER}},
        "spec": {
            "accessModes": spec["accessModes"],
            "capacity": {"storage": spec["resources"]["requests"]["storage"]},
            "claimRef": {key: meta[key] for key in ("namespace", "name", "uid")},
            "local": {"path": str(layout.VOLUMES / name)},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
            "persistentVolumeReclaimPolicy": reclaim_policy,
            "storageClassName": spec["storageClassName"],
        },
    }


def new_size(claim: Object) -> str | None:
    """Return the size that a bound claim asks for and does not have yet, if any."""
    wanted: str = claim["spec"]["resources"]["requests"]["storage"]
    status = claim["status"]
    return wanted if status.get("phase") == "Bound" and status["capacity"]["storage"] != wanted else None


def is_released(volume: Object) -> bool:
    """Return whether a volume is this provisioner's, has lost its claim, and is to be deleted."""
    return bool(
        volume["metadata"].get("annotations", {}).get(PROVISIONED_BY) == PROVISIONER
        and volume["status"].get("phase") == "Released"
        and volume["spec"]["persistentVolumeReclaimPolicy"] == "Delete"
    )


def _serve_claim(site: LabSite, claim: Object) -> None:
    meta, spec = claim["metadata"], claim["spec"]
    if meta.get("annotations", {}).get("volume.kubernetes.io/storage-provisioner") != PROVISIONER:
        return
    policy = apiserver.call(site, "GET", f"{CLASSES}/{spec['storageClassName']}")["reclaimPolicy"]
    if volume := volume_for(claim, policy):
        (layout.VOLUMES / volume["metadata"]["name"]).mkdir(exist_ok=True)
        apiserver.call(site, "POST", VOLUMES, volume)
    elif size := new_size(claim):
        capacity = {"capacity": {"storage": size}}
        apiserver.call(site, "PATCH", f"{VOLUMES}/{spec['volumeName']}", {"spec": capacity})
        path = f"/api/v1/namespaces/{meta['namespace']}/persistentvolumeclaims/{meta['name']}/status"
        apiserver.call(site, "PATCH", path, {"status": capacity})


def _serve_volume(site: LabSite, volume: Object) -> None:
    if is_released(volume):
        name = volume["metadata"]["name"]
        shutil.rmtree(layout.VOLUMES / name, ignore_errors=True)
        apiserver.call(site, "DELETE", f"{VOLUMES}/{name}")


def _follow(site: LabSite, path: str, serve: Callable[[LabSite, Object], None]) -> None:
    while True:
        try:
            for item in apiserver.follow(site, path):
                _serve(partial(serve, site), item)
        except (*apiserver.ERRORS, ValueError) as error:
            log.warning("listing %s again: %s", path, error)
            time.sleep(1)


def _serve(serve: Callable[[Object], None], item: Object) -> None:
    try:
        serve(item)
    except HTTPError as error:
        if error.code >= 500:
            raise
        # Done already, gone, or invalid: that is no reason to keep the other objects waiting.
        log.warning("skipping %s: %s", item["metadata"]["name"], error)
