"""Planning for clusters of several node pools, which a user can add, shrink and remove.

Invariant: a member whose volume may hold data keeps its pod and its volume until its engine releases it.
"""

from collections.abc import Callable, Collection, Iterator, Sequence
from typing import Any, TypeVar

import msgspec
from msgspec.structs import replace

from pilotage.api import meta, stored
from pilotage.api.cluster import PodTemplate, Resources
from pilotage.api.pooled import NodePool
from pilotage.api.reasons import Reason
from pilotage.api.schema import Json, as_json
from pilotage.cluster import actions, revisions
from pilotage.cluster.actions import Action
from pilotage.cluster.engine import DiskPolicy, Pool, Server
from pilotage.cluster.plan import maintenance, pools
from pilotage.cluster.resources import backup_stores, merging, workload
from pilotage.cluster.view import Member, View
from pilotage.controller.result import Wait
from pilotage.kube import kinds

P = TypeVar("P", bound=NodePool)


def set_of(member: str) -> str:
    """Return the name of a member's StatefulSet."""
    return member.rpartition("-")[0]


def declared(view: View[Any], model: type[P], normal: Callable[[Json], Json] = dict) -> list[P]:
    """Return the pools of the spec, with the cluster's defaults filled in, and then the pools that were removed.

    A removed pool is listed, with no replicas, for as long as its StatefulSet exists. `normal` rewrites a
    config in one canonical form, so that a pool's can be merged over the cluster's.
    """
    spec = view.cluster.spec
    listed = [_with_defaults(spec, pool, normal) for pool in spec.node_pools]
    built = (
        _recorded_pool(body, model) for (kind, _), body in view.objects.items() if kind == kinds.STATEFUL_SET
    )
    names = {pool.name for pool in listed}
    return listed + sorted((pool for pool in built if pool.name not in names), key=lambda pool: pool.name)


def _recorded_pool(stateful_set: Json, model: type[P]) -> P:
    """Return the pool's spec that `build` left in an annotation of its StatefulSet."""
    metadata = stateful_set["metadata"]
    what = f"The annotation {meta.POOL_SPEC} of the StatefulSet {metadata['name']}"
    return stored.decode(metadata.get("annotations", {}).get(meta.POOL_SPEC, ""), model, 1, what)


def _with_defaults(spec: Any, pool: P, normal: Callable[[Json], Json]) -> P:
    storage = pool.storage or spec.storage
    common, own = spec.pod_template, pool.pod_template
    template = merging.merged(as_json(common), as_json(own), keep_nulls=True) | {
        "spec": merging.merged_pod(common.spec, own.spec, keep_nulls=True),
        "remove": sorted({*common.remove, *own.remove}),
    }
    return replace(
        pool,
        storage=replace(storage, class_name=storage.class_name or (spec.storage or storage).class_name),
        resources=pool.resources or spec.resources,
        config=merging.merged(normal(spec.config), normal(pool.config)),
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
    disk: DiskPolicy | None = None,
) -> Pool:
    """Return the Pool for one of the `declared` pools, large enough for every member that may not go yet.

    A member stays if it has a volume or is in `kept`, unless the engine has `released` it. A removed pool
    keeps the image that it has, and so does a pool with a user's own image while `version_held`.
    """
    name = f"{base}-{source.name}"
    spec = view.cluster.spec
    found = view.objects.get((kinds.STATEFUL_SET, name))
    retired = all(pool.name != source.name for pool in spec.node_pools)
    if found and (retired or (version_held and spec.image)):
        server = replace(server, image=workload.template_image(found, server.container))
    must_stay = {*kept, *(member.name for member in view.members.values() if member.has_volume)} - {*released}
    assert source.storage
    return Pool(
        name=source.name,
        set_name=name,
        replicas=max(
            [source.replicas, *(meta.ordinal(member) + 1 for member in must_stay if set_of(member) == name)]
        ),
        server=maintenance.without_upgrade(
            view, name, server, [f"{base}-{pool.name}" for pool in spec.node_pools]
        ),
        storage=source.storage,
        resources=source.resources or Resources(),
        template=source.pod_template,
        labels=(labels or {}) | backup_stores.identity_labels(view, source.pod_template),
        source=msgspec.json.encode(replace(source, replicas=0), order="deterministic").decode(),
        claims=backup_stores.claims(view),
        disk=disk or DiskPolicy(),
        revisions=revisions.read(found),
    )


def scale_down(view: View[Any], built: Sequence[Pool]) -> Action | None:
    """Return the action that shrinks the first StatefulSet that has more pods than its pool needs."""
    for pool in built:
        if (size := pools.size(view, pool)) > pool.replicas:
            message = f"Scaling {pool.set_name} from {size} to {pool.replicas}."
            return actions.Scale(message, pool.name, pool.replicas)
    return None


def _former_members(view: View[Any], built: Sequence[Pool]) -> Iterator[Member]:
    """Yield the members that no pool has any longer, but of which some object remains."""
    inside = {name for pool in built for name in pool.members}
    return (member for member in view.members.values() if member.name not in inside)


def delete_leftovers(view: View[Any], built: Sequence[Pool], released: Collection[str]) -> Action | None:
    """Return the next deletion after `scale_down`: former members' volumes and Pilots, then removed pools."""
    sizes = {pool.set_name: pools.size(view, pool) for pool in built}
    for member in _former_members(view, built):
        if (
            member.pod
            or member.claim_deleted
            or meta.ordinal(member.name) < sizes.get(set_of(member.name), 0)
        ):
            continue
        if member.claim and (member.name in released or not member.has_volume):
            return actions.DeleteVolume(f"Deleting the volume of {member.name}, which has left.", member.name)
        if not member.claim:
            return actions.RemovePilot(f"{member.name} has left.", member.name)
    listed = {pool.name for pool in view.cluster.spec.node_pools}
    occupied_sets = {set_of(name) for name in view.members}
    for pool in built:
        if pool.name not in listed and not pool.replicas and pool.set_name not in occupied_sets:
            return actions.RemoveNodePool(f"Removing {pool.set_name}, which is empty.", pool.name)
    return None


def leftovers(view: View[Any], built: Sequence[Pool]) -> Wait | None:
    """Return a wait if anything of a former member remains that `delete_leftovers` cannot delete now."""
    member = next(_former_members(view, built), None)
    if member is None:
        return None
    if member.pod or member.claim_deleted or not member.claim:
        return Wait(
            Reason.MEMBER_LEAVING, f"Waiting for the pod and the volume of {member.name} to be deleted."
        )
    return Wait(
        Reason.POOL_MISSING,
        f"The claim {member.claim.metadata.name} may hold data, and its pool is not in the spec: "
        "list the pool again, or delete the claim.",
    )
