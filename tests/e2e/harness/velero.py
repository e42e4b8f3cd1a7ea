"""Saving a namespace and restoring it in Velero's manner. The volumes are kept, as if from snapshots."""

import contextlib
import json

from pilotage.api.schema import Kind
from pilotage.kube import kinds
from tests.e2e.harness import kube

VOLUME = Kind("v1", "PersistentVolume", "persistentvolumes", namespaced=False)
FIRST = ("PersistentVolumeClaim", "Secret", "ConfigMap", "ServiceAccount", "LimitRange", "Pod")
_SAVED = (
    "pvc,secrets,configmaps,serviceaccounts,limitranges,pods,resourcequotas,leases,services,"
    "statefulsets,controllerrevisions,roles,rolebindings,poddisruptionbudgets,pilotage"
)
_MADE_BY_KUBERNETES = (("ConfigMap", "kube-root-ca.crt"), ("ServiceAccount", "default"))


def save(namespace):
    """Return the namespace's objects in the order of a restore, and have its volumes outlive their claims."""
    found = json.loads(kube.kubectl("-n", namespace, "get", _SAVED, "-ojson").stdout)["items"]
    saved = [body for body in found if (body["kind"], body["metadata"]["name"]) not in _MADE_BY_KUBERNETES]
    _reclaim(saved, "Retain")
    return sorted(
        saved,
        key=lambda body: (FIRST.index(body["kind"]) if body["kind"] in FIRST else len(FIRST), body["kind"]),
    )


@contextlib.contextmanager
def restored(namespace, saved):
    """Provide the namespace again, once it is gone, with the saved objects in it.

    Unlike Velero since 1.10, it does not put managedFields back, which is the harder case.
    """
    try:
        kube.until(lambda: not kube.get(kube.NAMESPACE, "", namespace), f"{namespace} to go", 300)
        with kube.namespace(namespace):
            for name in _volumes(saved):
                kube.patch(VOLUME, "", name, {"spec": {"claimRef": {"uid": None, "resourceVersion": None}}})
            items = [_as_restored(body) for body in saved]
            listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
            errors = kube.kubectl("create", "-f-", stdin=listed, check=False).stderr.splitlines()
            assert [line for line in errors if "already exists" not in line] == []  # The operator was first.
            kube.until(
                lambda: all(
                    claim["status"]["phase"] == "Bound" for claim in kube.items(kinds.CLAIM, namespace)
                ),
                "the claims to be bound",
            )
            yield
    finally:
        _reclaim(saved, "Delete")


def _volumes(saved):
    return [body["spec"]["volumeName"] for body in saved if body["kind"] == "PersistentVolumeClaim"]


def _reclaim(saved, policy):
    for name in _volumes(saved):
        kube.patch(VOLUME, "", name, {"spec": {"persistentVolumeReclaimPolicy": policy}})


def _as_restored(saved):
    body = json.loads(json.dumps(saved))
    body.pop("status", None)
    old, spec = body["metadata"], body.get("spec", {})
    annotations = {
        key: value for key, value in old.get("annotations", {}).items() if "pv.kubernetes.io" not in key
    }
    labels = old.get("labels", {}) | {"velero.io/restore-name": "test"}
    body["metadata"] = {key: old[key] for key in ("name", "namespace", "finalizers") if key in old}
    body["metadata"] |= {"annotations": annotations, "labels": labels}
    if body["kind"] == "Pod":
        del spec["nodeName"], spec["priority"]
    if body["kind"] == "Service" and spec["clusterIP"] != "None":
        del spec["clusterIP"], spec["clusterIPs"]
    return body
