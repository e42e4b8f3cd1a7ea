"""Composing a cluster's status: the engine's assessment, amended for restores, diagnoses and ignored fields."""

from typing import Any

from msgspec.structs import replace

from pilotage.api import times
from pilotage.api.reasons import Reason
from pilotage.api.schema import Json, as_json
from pilotage.cluster.actions import Action, Outcome, Record
from pilotage.cluster.backup_plan import BackupPlan
from pilotage.cluster.engine import Engine
from pilotage.cluster.naming import Naming
from pilotage.cluster.observe import diagnosis
from pilotage.cluster.plan.growth import Failure
from pilotage.cluster.security import certificates
from pilotage.cluster.status import growth_condition, ignored_fields, maintenance_status, status
from pilotage.cluster.view import View
from pilotage.controller.result import Done, Wait


def compose(
    engine: Engine[Any],
    naming: Naming,
    view: View[Any],
    backup_plan: BackupPlan,
    outcome: Outcome,
    now: str,
    growth_failure: Failure | None = None,
) -> tuple[Json, Outcome]:
    """Return the cluster's new status, and the outcome as that status reports it."""
    assessment = engine.assess(view)
    if isinstance(outcome, Record) and outcome.routine:
        outcome = Done(outcome.message)
    if view.restore:
        restoring = backup_plan.restoring or Wait(Reason.RESTORING, "The restore has not finished yet.")
        assessment = replace(assessment, unready=restoring, formed=False)
        outcome = restoring if isinstance(outcome, Done) else outcome
    if not isinstance(outcome, Action):
        outcome = diagnosis.explained(view, outcome)
    if isinstance(outcome, Done):
        outcome = ignored_fields.add_remarks(view, outcome)
    waiting = maintenance_status.waiting(view, assessment)
    if waiting and isinstance(outcome, Done):
        outcome = replace(outcome, awaiting=maintenance_status.message(view, waiting))
    if assessment.unready:
        assessment = replace(assessment, unready=diagnosis.outage(view, assessment.unready))
    blueprint = engine.blueprint(view)
    if growth := growth_condition.assess(view, blueprint.pools, times.parse(now), growth_failure):
        assessment = replace(assessment, conditions={**assessment.conditions, growth_condition.TYPE: growth})
        can_grow, why = growth
        if isinstance(outcome, Done) and not can_grow:
            outcome = replace(outcome, remark=f"{outcome.remark} {why.message}".strip())
    more = {
        "lastBackup": view.cluster.status.last_backup,
        "lastProvenBackup": view.cluster.status.last_proven_backup,
        "tls": certificates.status(naming, view),
        "maintenance": waiting,
    }
    new = status.full(view, blueprint, assessment, outcome, naming.selector, now)
    return new | {key: as_json(value) for key, value in (more | backup_plan.status).items() if value}, outcome


def while_restoring(view: View[Any], outcome: Wait | Done, restoring: Wait | None) -> Wait | Done:
    """Return the outcome to report during a restore: its progress, unless the engine knows why it is stuck."""
    if not restoring or view.cluster.spec.stopped:
        return outcome
    if isinstance(outcome, Wait) and restoring.reason != Reason.RESTORE_FAILED:
        blocked = outcome.reason.startswith("Restore") or any(
            member.stuck for member in view.members.values()
        )
        return outcome if blocked else restoring
    return restoring
