"""A FederatedResource's conditions, from its sites' rows."""

import msgspec
from msgspec.structs import replace

from pilotage.api import times
from pilotage.api.cluster import Condition
from pilotage.api.federation import FederatedStatus
from pilotage.cluster.status import status as statuses
from pilotage.controller.result import Done, Wait
from pilotage.federation.view import Fleet


def cause(status: FederatedStatus) -> Wait | Done:
    waiting = sorted(
        (each for each in status.sites if not each.healthy), key=lambda each: each.reason == "AwaitingTurn"
    )
    if waiting:
        return Wait(waiting[0].reason, f"{waiting[0].name}: {waiting[0].message}")
    if status.shortfall:
        return Wait(
            "Shortfall", f"{status.shortfall} replicas fit on no site: raise a maximum, or add a site."
        )
    return Done() if status.sites else Wait("NoSites", "The placement selects no site.")


def judged(fleet: Fleet, new: FederatedStatus, unready: Wait | None, why: Wait | Done) -> FederatedStatus:
    resource, now = fleet.resource, times.text(fleet.now)
    old, generation = resource.status.conditions, resource.metadata.generation
    found = [statuses.ready(old, generation, now, unready), *statuses.conditions(old, generation, now, why)]
    return replace(
        new, observed_generation=generation, conditions=msgspec.convert(found, tuple[Condition, ...])
    )
