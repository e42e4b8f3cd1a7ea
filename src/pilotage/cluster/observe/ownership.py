"""Ownership: which of the objects that carry a cluster's name in their labels really belong to it.

An earlier cluster of the same name may have left objects behind, so only the cluster ID counts.
"""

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
    """Return the cluster's supporting objects, by kind and name."""
    return {
        (kind, name): body
        for kind in SUPPORTING
        for name, body in found[kind].items()
        if body["metadata"]["labels"].get(meta.CLUSTER_ID) == cluster_id
    }


def members(found: Found, cluster_id: str, node: Callable[[str], Node | None]) -> dict[str, Member]:
    """Group the cluster's pods, claims and Pilots into members. `node` looks a Node up by its name."""

    def owned(kind: Kind) -> dict[str, Any]:
        return {
            name: item
            for name, item in found[kind].items()
            if item.metadata.labels.get(meta.CLUSTER_ID) == cluster_id
        }

    set_uids = {
        body["metadata"]["uid"]
        for body in found[kinds.STATEFUL_SET].values()
        if body["metadata"]["labels"].get(meta.CLUSTER_ID) == cluster_id
    }
    pods = {name: pod for name, pod in owned(kinds.POD).items() if _is_member(pod, set_uids)}
    claims = {name.removeprefix(CLAIM_PREFIX): claim for name, claim in owned(kinds.CLAIM).items()}
    pilots = owned(pilot.KIND)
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


def _is_member(pod: Pod, set_uids: set[str]) -> bool:
    """Return whether one of the cluster's StatefulSets owns the pod, or has orphaned it. Labels can be copied."""
    owners = {owner.uid for owner in pod.metadata.owner_references}
    if owners & set_uids:
        return True
    return pod.metadata.labels.get(meta.POD_NAME) == pod.metadata.name and (
        not owners or bool(pod.metadata.deletion_timestamp)
    )
