"""A cluster's status, as a pure function of what a pass saw and did."""

from collections.abc import Sequence
from typing import Any

import msgspec

from pilotage.api import units
from pilotage.api.cluster import ClusterStatus, Condition, PoolStatus
from pilotage.api.schema import Json
from pilotage.cluster.actions import Outcome
from pilotage.cluster.engine import Assessment, Blueprint
from pilotage.cluster.view import View
from pilotage.controller.result import Done, Wait

_AT_REST = ("Paused", "Stopped")
_MOST = 2000  # Characters of a message.


def full(
    view: View[Any],
    blueprint: Blueprint,
    assessment: Assessment,
    outcome: Outcome,
    selector: dict[str, str],
    now: str,
) -> Json:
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
    reached = versions if assessment.well else [*versions, old.version or blueprint.version]
    why = outcome if isinstance(outcome, Done) else Wait(outcome.reason, outcome.message)
    unready = (why if isinstance(why, Wait) and why.reason == "Stopped" else None) or assessment.unready
    generation = view.cluster.metadata.generation
    return assessment.status | {
        "clusterID": view.identity.id,
        "observedGeneration": generation,
        "phase": _phase(view, assessment, outcome),
        "replicas": sum(pool.replicas for pool in pools),
        "readyReplicas": sum(pool.ready_replicas for pool in pools),
        "pools": [msgspec.to_builtins(pool) for pool in pools],
        "selector": ",".join(f"{label}={value}" for label, value in selector.items()),
        "version": min(reached, key=units.version, default=blueprint.version),
        "conditions": [
            ready(old.conditions, generation, now, unready),
            *conditions(old.conditions, generation, now, why),
            *(
                _condition(old.conditions, generation, now, name, *each)
                for name, each in assessment.conditions.items()
            ),
        ],
    }


def ready(old: Sequence[Condition], generation: int, now: str, unready: Wait | None) -> Json:
    return _condition(
        old, generation, now, "Ready", not unready, unready or Wait("Serving", "Clients are served.")
    )


def conditions(old: Sequence[Condition], generation: int, now: str, why: Wait | Done) -> list[Json]:
    """Healthy and Progressing."""
    done = isinstance(why, Done)
    cause = (
        why
        if isinstance(why, Wait)
        else Wait("Converged", f"Every member is well and on the current spec. {why.remark}".strip())
    )
    return [
        _condition(old, generation, now, "Healthy", done, cause),
        _condition(old, generation, now, "Progressing", not done and cause.reason not in _AT_REST, cause),
    ]


def only_why(body: Json, why: Wait, now: str) -> Json:
    """For a pass that could learn nothing else: the last status, with this reason."""
    last: Json = body.get("status", {})
    generation, old = body["metadata"]["generation"], msgspec.convert(last, ClusterStatus)
    kept = [each for each in last.get("conditions", ()) if each["type"] == "Ready"]
    kept = kept or [ready(old.conditions, generation, now, why)]
    phase = (
        "Deleting" if body["metadata"].get("deletionTimestamp") else "Degraded" if old.version else "Creating"
    )
    return last | {
        "observedGeneration": generation,
        "phase": phase,
        "conditions": kept + conditions(old.conditions, generation, now, why),
    }


def _phase(view: View[Any], assessment: Assessment, outcome: Outcome) -> str:
    if isinstance(outcome, Done):
        return "Healthy"
    if outcome.reason in _AT_REST:
        return outcome.reason
    if view.cluster.spec.stopped:
        return "Updating"
    if not assessment.formed or (view.cluster.status.phase in ("", "Creating") and not assessment.well):
        return "Creating"
    return "Unavailable" if assessment.unready else "Updating" if assessment.well else "Degraded"


def _condition(
    old: Sequence[Condition], generation: int, now: str, name: str, holds: bool, why: Wait
) -> Json:
    last = next((each for each in old if each.type == name), None)
    since = last.last_transition_time if last and last.status == str(holds) else now
    condition = Condition(
        type=name,
        status=str(holds),
        reason=why.reason,
        message=why.message[:_MOST],
        last_transition_time=since,
        observed_generation=generation,
    )
    return dict(msgspec.to_builtins(condition))
