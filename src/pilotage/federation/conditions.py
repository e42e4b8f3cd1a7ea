"""A FederatedResource's conditions, worked out from the status of each of its sites."""

import msgspec
from msgspec.structs import replace

from pilotage.api import times
from pilotage.api.cluster import Condition
from pilotage.api.federation import FederatedStatus
from pilotage.api.reasons import Reason
from pilotage.controller.conditions import conditions, ready
from pilotage.controller.result import Done, Wait
from pilotage.federation.view import FederationView


def cause(status: FederatedStatus) -> Wait | Done:
    """Return why the resource is not healthy, or Done. A site that only awaits its turn is named last."""
    waiting = sorted(
        (row for row in status.sites if not row.healthy), key=lambda row: row.reason == Reason.AWAITING_TURN
    )
    if waiting:
        return Wait(waiting[0].reason, f"{waiting[0].name}: {waiting[0].message}")
    if status.shortfall:
        return Wait(
            Reason.SHORTFALL, f"{status.shortfall} replicas fit on no site: raise a maximum, or add a site."
        )
    if rows := [row for row in status.sites if row.reason == Reason.AWAITING_WINDOW]:
        return Done(awaiting=" ".join(f"{row.name}: {row.message}" for row in rows))
    return Done() if status.sites else Wait(Reason.NO_SITES, "The placement selects no site.")


def with_conditions(
    view: FederationView, new: FederatedStatus, unready: Wait | None, why: Wait | Done
) -> FederatedStatus:
    """Return `new` with its conditions: Ready from `unready`, and Healthy and Progressing from `why`."""
    now = times.text(view.now)
    old = view.resource.status.conditions
    generation = view.resource.metadata.generation
    found = [
        ready(old, generation, now, unready),
        *conditions(old, generation, now, why),
    ]
    return replace(
        new, observed_generation=generation, conditions=msgspec.convert(found, tuple[Condition, ...])
    )
