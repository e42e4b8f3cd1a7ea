"""How many replicas each site is to have, given which sites are full or unreachable.

Invariant: an outage moves only replicas that hold no data. A database on an unreachable site keeps its plan.
"""

from collections.abc import Collection, Mapping, Sequence
from datetime import datetime, timedelta

from msgspec.structs import replace

from pilotage.api import times
from pilotage.api.federation import SiteEntry
from pilotage.api.schema import Json
from pilotage.federation import planner
from pilotage.federation.adapters import Adapter, condition
from pilotage.federation.planner import Plan
from pilotage.federation.view import FederationView

FULL_AFTER = timedelta(seconds=60)
RETRY_FULL_AFTER = timedelta(minutes=5)


def with_capacity(view: FederationView, adapter: Adapter, row: SiteEntry) -> SiteEntry:
    """Return a site's row with its capacity brought up to date.

    A site is full once a pod has been unschedulable for FULL_AFTER, and its capacity is then the pods that it
    has scheduled. That is forgotten after RETRY_FULL_AFTER, so that the site is tried again.
    """
    pods = view.sites[row.name].pods if row.name in view.sites and not adapter.holds_data else ()
    live = [pod for pod in pods if not pod["metadata"].get("deletionTimestamp")]
    scheduled = [pod for pod in live if pod["spec"].get("nodeName") and pod["status"]["phase"] != "Failed"]
    if len(scheduled) < row.replicas and any(_long_unschedulable(pod, view.now) for pod in live):
        return replace(row, capacity=len(scheduled), capacity_since=times.text(view.now))
    if row.capacity_since and view.now - times.parse(row.capacity_since) >= RETRY_FULL_AFTER:
        return replace(row, capacity=None, capacity_since="")
    return row


def _long_unschedulable(pod: Json, now: datetime) -> bool:
    scheduling = condition(pod, "PodScheduled")
    if scheduling.get("reason") != "Unschedulable":
        return False
    return now - times.parse(scheduling["lastTransitionTime"]) >= FULL_AFTER


def divide(
    view: FederationView,
    adapter: Adapter,
    placed: Sequence[str],
    rows: Mapping[str, SiteEntry],
    unusable: Collection[str],
) -> Plan | None:
    """Return the replicas of each `placed` site, or None if the spec has no `scheduling`.

    `unusable` names the sites that cannot be written to now.
    """
    if not (scheduling := view.resource.spec.scheduling):
        return None
    remembered = {row.name for row in view.resource.status.sites}
    current = {
        name: adapter.replicas(copy)
        if name not in remembered and (copy := view.copy(name))
        else rows[name].replicas
        for name in placed
    }
    # A copy that cannot be changed, as under a patch that does not apply, goes on running as it is.
    pinned = {}
    for name in placed:
        if name in unusable:
            runs = rows[name].occupied and (adapter.holds_data or view.copy(name) is not None)
            pinned[name] = current[name] if runs else 0
    capacity = {name: adapter.most if (found := rows[name].capacity) is None else found for name in placed}
    if adapter.holds_data:  # The others get what they would if every site were there.
        sites = list(placed)
    else:
        sites = [name for name in placed if name not in pinned]
        scheduling = replace(
            scheduling, total_replicas=max(0, scheduling.total_replicas - sum(pinned.values()))
        )
    plan = planner.plan(scheduling, view.name, sites, current, capacity)
    return Plan(plan.replicas | pinned, plan.shortfall)
