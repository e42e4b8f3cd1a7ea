"""Stands in for Kubernetes' own controllers in a forecast: pods follow their StatefulSets, and claims bind."""

from pilotage.api import meta
from pilotage.api.schema import Json
from pilotage.cluster.naming import CLAIM_PREFIX
from pilotage.cluster.plan import nodepools
from pilotage.forecast.memory_api import MemoryApi, merge_patch
from pilotage.kube import kinds


def settle(api: MemoryApi) -> None:
    """Remove the pods and claims that are to go, create those that are missing, and bind and grow the claims."""
    sets, pods, claims = (api.objects[kind] for kind in (kinds.STATEFUL_SET, kinds.POD, kinds.CLAIM))
    for name, pod in list(pods.items()):
        owner = sets.get(nodepools.set_of(name))
        if _is_deleted(pod) or (owner and name not in _members(owner)):
            api.remove(kinds.POD, name)
    for name, claim in list(claims.items()):
        if _is_deleted(claim) and name.removeprefix(CLAIM_PREFIX) not in pods:
            api.remove(kinds.CLAIM, name)
    for stateful_set in sets.values():
        for name in _members(stateful_set):
            if name not in pods:
                _create_pod(api, stateful_set, name)
            if (claim_name := CLAIM_PREFIX + name) in claims and _is_placed(pods[name]):
                size = claims[claim_name]["spec"]["resources"]["requests"]
                api.merge(kinds.CLAIM, claim_name, {"status": {"phase": "Bound", "capacity": size}})


def set_running(api: MemoryApi, name: str, ready: bool) -> None:
    """Give a pod the status of one whose containers run."""
    pod = api.objects[kinds.POD][name]
    status = {
        "phase": "Running",
        "podIP": pod.get("status", {}).get("podIP") or pod["metadata"]["uid"],
        "conditions": [{"type": "Ready", "status": str(ready)}],
    }
    api.update(kinds.POD, pod | {"status": status})


def _create_pod(api: MemoryApi, stateful_set: Json, name: str) -> None:
    spec = stateful_set["spec"]
    if CLAIM_PREFIX + name not in api.objects[kinds.CLAIM]:
        metadata = {"name": CLAIM_PREFIX + name, "labels": spec["selector"]["matchLabels"]}
        api.put(kinds.CLAIM, {"metadata": metadata, "spec": spec["volumeClaimTemplates"][0]["spec"]})
    owners = [{"uid": stateful_set["metadata"]["uid"]}]
    own = {"name": name, "labels": {meta.POD_NAME: name}, "ownerReferences": owners}
    api.put(kinds.POD, {"metadata": merge_patch(spec["template"]["metadata"], own)})
    set_running(api, name, ready=False)


def _members(stateful_set: Json) -> list[str]:
    return [f"{stateful_set['metadata']['name']}-{n}" for n in range(stateful_set["spec"]["replicas"])]


def _is_deleted(body: Json) -> bool:
    return bool(body["metadata"].get("deletionTimestamp"))


def _is_placed(pod: Json) -> bool:
    """Whether a pod has got as far as to use its claim. One that cannot be scheduled leaves it unbound."""
    return bool(pod.get("status", {}).get("phase") == "Running")
