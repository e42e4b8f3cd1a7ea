"""Which of the objects under a cluster's labels are its own."""

from collections.abc import Callable, Mapping
from typing import Any

from pilotage.api import meta, pilot
from pilotage.api.pilot import Pilot
from pilotage.api.schema import Json, Kind
from pilotage.cluster.naming import CLAIM_PREFIX
from pilotage.cluster.view import Member
from pilotage.kube import kinds
from pilotage.kube.views import Claim, Node, Pod

TYPED: dict[Kind, type] = {kinds.POD: Pod, kinds.CLAIM: Claim, pilot.KIND: Pilot}
SUPPORTING = (
    *(kinds.SERVICE_ACCOUNT, kinds.ROLE, kinds.ROLE_BINDING, kinds.SERVICE, kinds.CONFIG_MAP),
    *(kinds.SECRET, kinds.BUDGET, kinds.STATEFUL_SET, kinds.LEASE),
)

Found = Mapping[Kind, Mapping[str, Any]]  # By kind and name.


def objects(found: Found, cluster_id: str) -> dict[tuple[Kind, str], Json]:
    return {
        (kind, name): body
        for kind in SUPPORTING
        for name, body in found[kind].items()
        if body["metadata"]["labels"].get(meta.CLUSTER_ID) == cluster_id
    }


def members(found: Found, cluster_id: str, node: Callable[[str], Node | None]) -> dict[str, Member]:
    pods, claims, pilots = (
        {
            name.removeprefix(CLAIM_PREFIX) if kind == kinds.CLAIM else name: each
            for name, each in found[kind].items()
            if each.metadata.labels.get(meta.CLUSTER_ID) == cluster_id
        }
        for kind in TYPED
    )
    sets = {
        body["metadata"]["uid"]
        for body in found[kinds.STATEFUL_SET].values()
        if body["metadata"]["labels"].get(meta.CLUSTER_ID) == cluster_id
    }
    pods = {name: pod for name, pod in pods.items() if _belongs(pod, sets)}
    return {
        name: Member(
            name=name,
            pod=pods.get(name),
            claim=claims.get(name),
            pilot=pilots.get(name),
            node=node(pods[name].spec.node_name) if name in pods else None,
        )
        for name in sorted({*pods, *claims, *pilots})
    }


def _belongs(pod: Pod, sets: set[str]) -> bool:
    """Labels can be copied to any pod. A member is one that our StatefulSet owns, or has orphaned."""
    owners = {owner.uid for owner in pod.metadata.owner_references}
    if owners & sets:
        return True
    return pod.metadata.labels.get(meta.POD_NAME) == pod.metadata.name and (
        not owners or bool(pod.metadata.deletion_timestamp)
    )
