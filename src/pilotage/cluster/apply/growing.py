"""The writes with which volumes grow: a claim's new size, and the record of each pool's."""

from typing import Any

import msgspec
from msgspec.structs import replace

from pilotage.api.reasons import Reason
from pilotage.api.schema import Json
from pilotage.cluster.engine import Blueprint
from pilotage.cluster.plan import growth, volume_sizes
from pilotage.cluster.plan.volume_sizes import Request
from pilotage.cluster.status.publisher import StatusPublisher
from pilotage.cluster.view import View
from pilotage.cluster.writer import Writer
from pilotage.controller import clock
from pilotage.controller.result import Wait
from pilotage.kube import kinds
from pilotage.kube.client import ApiError
from pilotage.kube.views import Claim

_REFUSALS = (400, 403, 422)  # From admission, a quota or validation.


async def grow_volumes(
    writer: Writer, publisher: StatusPublisher, body: Json, view: View[Any], blueprint: Blueprint
) -> list[Wait]:
    """Record the sizes that the pools have reached, and enlarge every claim that is due.

    A refusal is noted on the claim and not raised, so that it holds up nothing else. If the note is
    refused too, the refusal is returned.
    """
    await _record_sizes(writer, view, blueprint)
    for _ in view.members:
        if not (found := growth.next_request(view, blueprint.pools, clock.now())):
            break
        volume, request = found
        size = {"resources": {"requests": {"storage": volume_sizes.as_quantity(request.size)}}}
        try:
            await _patch(writer, volume.claim, request, {"spec": size})
        except ApiError as error:
            if error.code not in _REFUSALS:
                raise
            refused = replace(volume.last, refusal=str(error)[:400], refused=request.time)
            try:
                await _patch(writer, volume.claim, refused, {})
            except ApiError as second:
                if second.code not in _REFUSALS:
                    raise
                message = f"The volume of {volume.member.name} cannot grow: {refused.refusal}"
                return [Wait(Reason.GROWTH_REFUSED, message)]
        else:
            await publisher.event(body, "Normal", Reason.GROW_VOLUME, growth.describe(volume))
        view = writer.caches.view(writer.naming.key, view.cluster, view.identity)
    return []


async def _patch(writer: Writer, claim: Claim, request: Request, change: Json) -> None:
    """Write the annotation and `change` at once, and only to the claim as it was seen."""
    metadata = {
        "resourceVersion": claim.metadata.resource_version,
        "annotations": {volume_sizes.REQUEST_ANNOTATION: msgspec.json.encode(request).decode()},
    }
    await writer.patch(kinds.CLAIM, claim.metadata.name, {"metadata": metadata} | change)


async def _record_sizes(writer: Writer, view: View[Any], blueprint: Blueprint) -> None:
    revised = volume_sizes.revised_record(view, blueprint.pools, clock.timestamp())
    if revised == volume_sizes.record(view):
        return
    name = writer.naming.base + volume_sizes.RECORD_SUFFIX
    data = {volume_sizes.RECORD_KEY: msgspec.json.encode(revised).decode()}
    if found := view.objects.get((kinds.CONFIG_MAP, name)):
        precondition = {"resourceVersion": found["metadata"]["resourceVersion"]}
        await writer.patch(kinds.CONFIG_MAP, name, {"metadata": precondition, "data": data})
    else:
        await writer.create(kinds.CONFIG_MAP, {"metadata": writer.naming.retained(name), "data": data})
