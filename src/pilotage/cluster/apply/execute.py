"""Carrying out an action. Whatever is deleted is deleted only as the view saw it."""

from typing import Any

import msgspec

from pilotage.api import meta, pilot
from pilotage.api.meta import Metadata, Owner
from pilotage.api.schema import Json, Kind
from pilotage.cluster import actions
from pilotage.cluster.engine import Engine
from pilotage.cluster.plan import records
from pilotage.cluster.resources import objects, workload
from pilotage.cluster.resources.workload import Platform
from pilotage.cluster.status import operation_status
from pilotage.cluster.view import Member, View
from pilotage.cluster.writer import Writer
from pilotage.kube import kinds


async def take(
    writer: Writer, platform: Platform, engine: Engine[Any], view: View[Any], action: actions.Action
) -> None:
    blueprint = engine.blueprint(view)
    naming, member = writer.naming, view.member(getattr(action, "member", ""))
    match action:
        case actions.CreateVolume():
            await writer.create(kinds.CLAIM, workload.claim(naming, blueprint.pool(action.pool), member.name))
        case actions.GrowVolume() if member.claim:
            growth = {"spec": {"resources": {"requests": {"storage": action.size}}}}
            await writer.patch(kinds.CLAIM, member.claim.metadata.name, growth)
        case actions.SetPool():
            pool = blueprint.pool(action.pool)
            found = await writer.find(kinds.STATEFUL_SET, pool.set_name)
            await writer.ensure(
                kinds.STATEFUL_SET, workload.stateful_set(naming, platform, pool, action.replicas, found)
            )
        case actions.RemoveNodePool():
            body = view.objects[kinds.STATEFUL_SET, blueprint.pool(action.pool).set_name]
            await _delete(writer, kinds.STATEFUL_SET, msgspec.convert(body["metadata"], Metadata))
        case actions.CreatePilot():
            await give_orders(writer, view, member, engine.orders(view, member))
        case actions.Order() if member.pilot:
            await give_orders(writer, view, member, member.pilot.spec.orders | action.changes)
        case actions.Record():
            name = records.name(naming.base)
            read = {"resourceVersion": view.objects[kinds.CONFIG_MAP, name]["metadata"]["resourceVersion"]}
            await writer.patch(
                kinds.CONFIG_MAP, name, {"metadata": read, "data": {records.KEY: action.content}}
            )
        case actions.ClearDemote():
            await writer.patch(kinds.POD, member.name, {"metadata": {"annotations": {meta.DEMOTE: None}}})
        case actions.RestartMember() if member.pod:
            await _delete(writer, kinds.POD, member.pod.metadata, now=action.now)
        case actions.DeleteVolume() if member.claim:
            await _delete(writer, kinds.CLAIM, member.claim.metadata)
        case actions.RemovePilot() if member.pilot:
            await _delete(writer, pilot.KIND, member.pilot.metadata)
        case actions.UpdateOperation():
            target = next(each for each in view.operations if each.metadata.name == action.operation)
            await operation_status.update_operation(writer.kube, writer.store, target, action.status)
        case _:
            raise NotImplementedError(action)


async def give_orders(writer: Writer, view: View[Any], member: Member, orders: Json) -> None:
    tls_revision = view.objects[kinds.SECRET, writer.naming.tls_secret]["metadata"]["resourceVersion"]
    orders = {key: value for key, value in orders.items() if value is not None}
    body, found = objects.pilot_resource(writer.naming, member.name, tls_revision, orders), member.pilot
    if not found:
        await writer.find(pilot.KIND, member.name)
    elif (found.spec.tls.revision, found.spec.orders, found.metadata.owner_references) == (
        tls_revision,
        orders,
        (Owner(writer.naming.uid),),
    ):
        return
    await writer.apply(pilot.KIND, body)


async def _delete(writer: Writer, kind: Kind, metadata: Metadata, now: bool = False) -> None:
    await writer.kube.delete(
        kind, metadata.namespace, metadata.name, uid=metadata.uid, version=metadata.resource_version, now=now
    )
