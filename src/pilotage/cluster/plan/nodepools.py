"""Decisions about clusters of several pools, which come and go.

Invariant: a member whose volume may hold data keeps its pod and its volume until its engine releases it.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from pilotage.api import meta, stored
from pilotage.api.cluster import PodTemplate, Resources
from pilotage.api.pooled import NodePool
from pilotage.api.schema import Json, as_json
from pilotage.cluster import actions
from pilotage.cluster.actions import Action
from pilotage.cluster.engine import Pool, Server
from pilotage.cluster.plan import pools
from pilotage.cluster.resources import backup_stores, workload
from pilotage.cluster.view import Member, View
from pilotage.controller.result import Wait
from pilotage.kube import kinds

P = TypeVar("P", bound=NodePool)


def set_of(member: str) -> str:
    return member.rpartition("-")[0]


def declared(view: View[Any], model: type[P], normal: Callable[[Json], Json] = dict) -> list[P]:
    """The spec's pools with the cluster's defaults; then, with no replicas, those that were taken out.

    `normal` brings two ways to write a config to one, so that they can be merged.
    """
    spec = view.cluster.spec
    listed = [_resolved(spec, pool, normal) for pool in spec.node_pools]
    built = (built_as(body, model) for (kind, _), body in view.objects.items() if kind == kinds.STATEFUL_SET)
    names = {pool.name for pool in listed}
    return listed + sorted((pool for pool in built if pool.name not in names), key=lambda pool: pool.name)


def built_as(stateful_set: Json, model: type[P]) -> P:
    metadata = stateful_set["metadata"]
    what = f"The annotation {meta.POOL_SPEC} of the StatefulSet {metadata['name']}"
    return stored.decode(metadata.get("annotations", {}).get(meta.POOL_SPEC, ""), model, 1, what)


def _resolved(spec: Any, pool: P, normal: Callable[[Json], Json]) -> P:
    storage = pool.storage or spec.storage
    template = workload.merged(as_json(spec.pod_template), as_json(pool.pod_template), keep_nulls=True)
    return replace(
        pool,
        storage=replace(storage, class_name=storage.class_name or (spec.storage or storage).class_name),
        resources=pool.resources or spec.resources,
        config=workload.merged(normal(spec.config), normal(pool.config)),
        pod_template=msgspec.convert(template, PodTemplate),
    )


def build(
    view: View[Any],
    base: str,
    source: NodePool,
    server: Server,
    *,
    version_held: bool,
    released: Collection[str],
    kept: Collection[str] = (),
    labels: dict[str, str] | None = None,
) -> Pool:
    """`kept` names the members that the engine still needs, even with no volume."""
    name, spec = f"{base}-{source.name}", view.cluster.spec
    found = view.objects.get((kinds.STATEFUL_SET, name))
    retired = all(pool.name != source.name for pool in spec.node_pools)
    if found and (retired or (version_held and spec.image)):
        server = replace(server, image=pools.image(found, server.container))
    holders = {*kept, *(each.name for each in view.members.values() if each.has_volume)} - {*released}
    assert source.storage
    return Pool(
        name=source.name,
        set_name=name,
        replicas=max(
            [source.replicas, *(meta.ordinal(each) + 1 for each in holders if set_of(each) == name)]
        ),
        server=server,
        storage=source.storage,
        resources=source.resources or Resources(),
        template=source.pod_template,
        labels=labels or {},
        source=msgspec.json.encode(replace(source, replicas=0), order="deterministic").decode(),
        claims=backup_stores.claims(view),
    )


def scale_down(view: View[Any], built: Sequence[Pool]) -> Action | None:
    for pool in built:
        if (size := pools.size(view, pool)) > pool.replicas:
            message = f"Scaling {pool.set_name} from {size} to {pool.replicas}."
            return actions.Scale(message, pool.name, pool.replicas)
    return None


def outsiders(view: View[Any], built: Sequence[Pool]) -> Iterator[Member]:
    """What is left of members that no pool has any longer."""
    inside = {name for pool in built for name in pool.members}
    return (member for member in view.members.values() if member.name not in inside)


def clear_away(view: View[Any], built: Sequence[Pool], released: Collection[str]) -> Action | None:
    """After `scale_down`: the volumes and Pilots of those that have left, then their empty pools."""
    sizes = {pool.set_name: pools.size(view, pool) for pool in built}
    for member in outsiders(view, built):
        if member.pod or member.doomed or meta.ordinal(member.name) < sizes.get(set_of(member.name), 0):
            continue
        if member.claim and (member.name in released or not member.has_volume):
            return actions.DeleteVolume(f"Deleting the volume of {member.name}, which has left.", member.name)
        if not member.claim:
            return actions.RemovePilot(f"{member.name} has left.", member.name)
    listed = {pool.name for pool in view.cluster.spec.node_pools}
    inhabited = {set_of(name) for name in view.members}
    for pool in built:
        if pool.name not in listed and not pool.replicas and pool.set_name not in inhabited:
            return actions.RemoveNodePool(f"Removing {pool.set_name}, which is empty.", pool.name)
    return None


def leftovers(view: View[Any], built: Sequence[Pool]) -> Wait | None:
    for member in outsiders(view, built):
        if member.pod or member.doomed or not member.claim:
            return Wait(
                "MemberLeaving", f"Waiting for the pod and the volume of {member.name} to be deleted."
            )
        return Wait(
            "PoolMissing",
            f"The claim {member.claim.metadata.name} may hold data, and its pool is not in the spec: "
            "list the pool again, or delete the claim.",
        )
    return None
