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
from pilotage.cluster.writer import Clash, Writer
from pilotage.controller import clock
from pilotage.controller.result import Wait
from pilotage.kube import kinds
from pilotage.kube.client import ApiError
from pilotage.kube.views import Claim

_REFUSALS = (400, 403, 422)  # From admission, a quota or validation.
_CONFLICT, _WEBHOOK_FAILED = 409, 500


async def grow_volumes(
    writer: Writer, publisher: StatusPublisher, body: Json, view: View[Any], blueprint: Blueprint
) -> growth.Failure | None:
    """Record the sizes that the pools have reached, and enlarge every claim that is due.

    Of the API's errors only a conflict is raised, so that growth holds up nothing else. A refusal is noted on
    its claim. Any other error, or a refusal that cannot be noted, is returned.
    """
    problems: list[str] = []
    tried: set[str] = set()
    refused: set[str] = set()
    try:
        await _record_sizes(writer, view, blueprint)
    except (ApiError, Clash) as error:
        if isinstance(error, ApiError) and error.code == _CONFLICT:
            raise
        name = writer.naming.base + volume_sizes.RECORD_SUFFIX
        problems.append(f"The grown size cannot be kept in the ConfigMap {name}: {str(error)[:400]}")
    while found := growth.next_request(view, blueprint.pools, clock.now(), tried):
        volume, request = found
        name = volume.member.name
        tried.add(name)
        size = {"resources": {"requests": {"storage": volume_sizes.as_quantity(request.size)}}}
        try:
            await _patch(writer, volume.claim, request, {"spec": size})
        except ApiError as error:
            if error.code == _CONFLICT:
                raise
            if error.code not in _REFUSALS or not await _note_refusal(writer, volume, request, error):
                problems.append(f"The volume of {name} cannot grow: {str(error)[:400]}")
                if error.code in (*_REFUSALS, _WEBHOOK_FAILED):
                    refused.add(name)
                if not error.code:  # Each further request might take as long to go unanswered.
                    break
        else:
            await publisher.event(body, "Normal", Reason.GROW_VOLUME, growth.describe(volume))
        view = writer.caches.view(writer.naming.key, view.cluster, view.identity)
    return growth.Failure(Wait(Reason.GROWTH_REFUSED, problems[0]), refused) if problems else None


async def _note_refusal(writer: Writer, volume: growth.Volume, request: Request, refusal: ApiError) -> bool:
    """Write a refusal into the claim's annotation, and return whether that worked."""
    note = replace(volume.last, refusal=str(refusal)[:400], refused=request.time)
    try:
        await _patch(writer, volume.claim, note, {})
    except ApiError as error:
        if error.code == _CONFLICT:
            raise
        return False
    return True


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
