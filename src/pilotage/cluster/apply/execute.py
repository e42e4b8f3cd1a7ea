"""Turning an action into its API write. An object is deleted only if it is still as the view saw it."""

from typing import Any

import msgspec

from pilotage.api import meta, pilot
from pilotage.api.meta import Metadata, Owner
from pilotage.api.schema import Json, Kind
from pilotage.cluster import actions
from pilotage.cluster.engine import Engine
from pilotage.cluster.plan import growth, maintenance, records, volume_sizes
from pilotage.cluster.resources import objects, workload
from pilotage.cluster.resources.workload import Platform
from pilotage.cluster.status import operation_status
from pilotage.cluster.view import Member, View
from pilotage.cluster.writer import Writer
from pilotage.kube import kinds
from pilotage.kube.client import ApiError


async def apply_action(
    writer: Writer, platform: Platform, engine: Engine[Any], view: View[Any], action: actions.Action
) -> None:
    """Make the write that an action stands for."""
    blueprint = engine.blueprint(view)
    naming = writer.naming
    member = view.member(getattr(action, "member", ""))
    match action:
        case actions.CreateVolume():
            pool = volume_sizes.with_grown_size(view, blueprint.pool(action.pool))
            await writer.create(kinds.CLAIM, workload.claim(naming, pool, member.name))
        case actions.GrowVolume() if member.claim:
            larger = {"spec": {"resources": {"requests": {"storage": action.size}}}}
            await writer.patch(kinds.CLAIM, member.claim.metadata.name, larger)
        case actions.SetPool():
            pool = blueprint.pool(action.pool)
            found = await writer.find(kinds.STATEFUL_SET, pool.set_name)
            wanted = workload.stateful_set(naming, platform, pool, action.replicas, found)
            if found and maintenance.template_waits(view, pool):
                wanted["spec"]["template"] = found["spec"]["template"]
                if listed := found["metadata"].get("annotations", {}).get(meta.REVISIONS):
                    wanted["metadata"]["annotations"][meta.REVISIONS] = listed
            await writer.ensure(kinds.STATEFUL_SET, wanted)
        case actions.RemoveNodePool():
            body = view.objects[kinds.STATEFUL_SET, blueprint.pool(action.pool).set_name]
            await _delete(writer, kinds.STATEFUL_SET, msgspec.convert(body["metadata"], Metadata))
        case actions.CreatePilot():
            volume = growth.orders(view, blueprint.pools).get(member.name)
            await ensure_orders(writer, view, member, engine.orders(view, member), volume)
        case actions.Order() if member.pilot:
            spec = member.pilot.spec
            await ensure_orders(writer, view, member, spec.orders | action.changes, spec.volume)
        case actions.Record():
            name = records.name(naming.base)
            precondition = {
                "resourceVersion": view.objects[kinds.CONFIG_MAP, name]["metadata"]["resourceVersion"]
            }
            await writer.patch(
                kinds.CONFIG_MAP, name, {"metadata": precondition, "data": {records.KEY: action.content}}
            )
        case actions.ClearDemote():
            await writer.patch(kinds.POD, member.name, {"metadata": {"annotations": {meta.DEMOTE: None}}})
        case actions.ClearApplyNow():
            unchanged = {"resourceVersion": view.cluster.metadata.resource_version}
            cleared = {"metadata": unchanged | {"annotations": {meta.APPLY_NOW: None}}}
            await writer.patch(engine.definition.kind, view.name, cleared)
        case actions.RestartMember() if member.pod:
            await _delete(writer, kinds.POD, member.pod.metadata, now=action.now)
        case actions.DeleteVolume() if member.claim:
            await _delete(writer, kinds.CLAIM, member.claim.metadata)
        case actions.RemovePilot() if member.pilot:
            await _delete(writer, pilot.KIND, member.pilot.metadata)
        case actions.UpdateOperation():
            target = next(
                operation for operation in view.operations if operation.metadata.name == action.operation
            )
            await operation_status.update(writer.kube, writer.caches, target, action.status)
        case _:
            raise NotImplementedError(action)


async def ensure_orders(
    writer: Writer, view: View[Any], member: Member, orders: Json, volume: pilot.VolumeOrders | None
) -> None:
    """Write a member's Pilot with these orders, unless it has them. An order that is None is left out."""
    if not (tls_revision := view.secret(writer.naming.tls_secret).revision):
        raise ApiError(409, "the TLS Secret was deleted just now")
    orders = {key: value for key, value in orders.items() if value is not None}
    body = objects.pilot_resource(writer.naming, member.name, tls_revision, orders, volume)
    new = False
    if not (found := member.pilot):
        new = not await writer.find(pilot.KIND, member.name)  # Raises Clash if the name is taken.
        if not new:
            await writer.adopt(pilot.KIND, member.name)
    elif not found.metadata.owner_references:
        await writer.adopt(pilot.KIND, member.name)
    elif (
        found.spec.tls.revision == tls_revision
        and found.spec.orders == orders
        and found.spec.volume == volume
        and found.metadata.owner_references == (Owner(writer.naming.uid),)
    ):
        return
    await writer.apply(pilot.KIND, body, new)


async def _delete(writer: Writer, kind: Kind, metadata: Metadata, now: bool = False) -> None:
    await writer.kube.delete(
        kind, metadata.namespace, metadata.name, uid=metadata.uid, version=metadata.resource_version, now=now
    )
