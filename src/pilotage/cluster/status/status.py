"""A cluster's status, as a pure function of what a reconciliation observed and did."""

from typing import Any

import msgspec

from pilotage.api import units
from pilotage.api.cluster import ClusterStatus, PoolStatus
from pilotage.api.reasons import Reason
from pilotage.api.schema import Json
from pilotage.cluster.actions import Outcome
from pilotage.cluster.engine import Assessment, Blueprint
from pilotage.cluster.view import View
from pilotage.controller.conditions import AT_REST, condition, conditions, ready
from pilotage.controller.result import Done, Wait


def full(
    view: View[Any],
    blueprint: Blueprint,
    assessment: Assessment,
    outcome: Outcome,
    selector: dict[str, str],
    now: str,
) -> Json:
    """Build the status of a cluster that could be observed, from the outcome that `compose.py` has settled."""
    pools = tuple(
        PoolStatus(
            name=pool.name,
            replicas=sum(view.member(name).pod is not None for name in pool.members),
            ready_replicas=sum(view.member(name).ready for name in pool.members),
        )
        for pool in blueprint.pools
    )
    old: ClusterStatus = view.cluster.status
    versions = [
        member.report.version for member in view.members.values() if member.report and member.report.version
    ]
    if not assessment.well:  # A member that does not report may still be on the last version.
        versions.append(old.version or blueprint.version)
    why = outcome if isinstance(outcome, Done) else Wait(outcome.reason, outcome.message)
    unready = why if isinstance(why, Wait) and why.reason == Reason.STOPPED else assessment.unready
    generation = view.cluster.metadata.generation
    return assessment.status | {
        "clusterID": view.identity.id,
        "observedGeneration": generation,
        "phase": _phase(view, assessment, outcome),
        "replicas": sum(pool.replicas for pool in pools),
        "readyReplicas": sum(pool.ready_replicas for pool in pools),
        "pools": [msgspec.to_builtins(pool) for pool in pools],
        "selector": ",".join(f"{label}={value}" for label, value in selector.items()),
        "version": min(versions, key=units.version, default=blueprint.version),
        "conditions": [
            ready(old.conditions, generation, now, unready),
            *conditions(old.conditions, generation, now, why),
            *(
                condition(old.conditions, generation, now, name, holds, cause)
                for name, (holds, cause) in assessment.conditions.items()
            ),
        ],
    }


def without_view(body: Json, why: Wait, now: str) -> Json:
    """Build the status of a cluster that could not be observed: the last one, with `why` in its conditions."""
    last: Json = body.get("status", {})
    generation = body["metadata"]["generation"]
    old = msgspec.convert(last, ClusterStatus)
    kept = [previous for previous in last.get("conditions", ()) if previous["type"] == "Ready"]
    kept = kept or [ready(old.conditions, generation, now, why)]
    phase = "Degraded" if old.version else "Creating"
    if body["metadata"].get("deletionTimestamp"):
        phase = "Deleting"
    return last | {
        "observedGeneration": generation,
        "phase": phase,
        "conditions": kept + conditions(old.conditions, generation, now, why),
    }


def _phase(view: View[Any], assessment: Assessment, outcome: Outcome) -> str:
    if isinstance(outcome, Done):
        return "Healthy"
    if outcome.reason in AT_REST:
        return outcome.reason
    if view.cluster.spec.stopped:
        return "Updating"
    if not assessment.formed or (view.cluster.status.phase in ("", "Creating") and not assessment.well):
        return "Creating"
    if assessment.unready:
        return "Unavailable"
    return "Updating" if assessment.well else "Degraded"
