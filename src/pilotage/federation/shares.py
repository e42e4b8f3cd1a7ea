"""How many replicas each site is to have.

Invariant: an outage moves only replicas that hold no data. A database on a site that is away keeps its plan.
"""

from collections.abc import Collection, Mapping, Sequence
from datetime import timedelta

from msgspec.structs import replace

from pilotage.api import times
from pilotage.api.federation import Row
from pilotage.federation import planner
from pilotage.federation.adapters import Adapter, condition
from pilotage.federation.planner import Plan
from pilotage.federation.view import Fleet

FULL_AFTER = timedelta(seconds=60)
TRIED_AGAIN_AFTER = timedelta(minutes=5)


def with_capacity(fleet: Fleet, adapter: Adapter, row: Row) -> Row:
    """A site is full once a pod has found no node for a minute. That is remembered for a while."""
    pods = fleet.sites[row.name].pods if row.name in fleet.sites and not adapter.holds_data else ()
    live = [each for each in pods if not each["metadata"].get("deletionTimestamp")]
    waiting = (
        found for each in live if (found := condition(each, "PodScheduled")).get("reason") == "Unschedulable"
    )
    placed = sum(bool(each["spec"].get("nodeName")) and each["status"]["phase"] != "Failed" for each in live)
    if placed < row.replicas and any(
        fleet.now - times.parse(each["lastTransitionTime"]) >= FULL_AFTER for each in waiting
    ):
        return replace(row, capacity=placed, capacity_since=times.text(fleet.now))
    if row.capacity_since and fleet.now - times.parse(row.capacity_since) >= TRIED_AGAIN_AFTER:
        return replace(row, capacity=None, capacity_since="")
    return row


def divide(
    fleet: Fleet, adapter: Adapter, placed: Sequence[str], rows: Mapping[str, Row], unusable: Collection[str]
) -> Plan | None:
    if not (scheduling := fleet.resource.spec.scheduling):
        return None
    remembered = {each.name for each in fleet.resource.status.sites}
    current = {
        name: adapter.replicas(copy)
        if name not in remembered and (copy := fleet.copy(name))
        else rows[name].replicas
        for name in placed
    }
    # A copy that cannot be changed, as under a patch that does not apply, goes on running as it is.
    pinned = {
        name: current[name] * (rows[name].occupied and (adapter.holds_data or fleet.copy(name) is not None))
        for name in placed
        if name in unusable
    }
    capacity = {name: adapter.most if (found := rows[name].capacity) is None else found for name in placed}
    if adapter.holds_data:  # The others get what they would if every site were there.
        sites = list(placed)
    else:
        sites = [name for name in placed if name not in pinned]
        scheduling = replace(
            scheduling, total_replicas=max(0, scheduling.total_replicas - sum(pinned.values()))
        )
    plan = planner.plan(scheduling, fleet.name, sites, current, capacity)
    return Plan(plan.replicas | pinned, plan.shortfall)
