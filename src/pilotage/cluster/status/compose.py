"""What a pass says of a cluster: the engine's word, as restores, known troubles and late fields amend it."""

from typing import Any

from msgspec.structs import replace

from pilotage.api.schema import Json, as_json
from pilotage.cluster.actions import Action, Outcome, Record
from pilotage.cluster.backup_plan import BackupPlan
from pilotage.cluster.engine import Engine
from pilotage.cluster.naming import Naming
from pilotage.cluster.observe import diagnosis
from pilotage.cluster.security import certificates
from pilotage.cluster.status import ignored_fields, status
from pilotage.cluster.view import View
from pilotage.controller.result import Done, Wait


def compose(
    engine: Engine[Any], naming: Naming, view: View[Any], backup_plan: BackupPlan, outcome: Outcome, now: str
) -> tuple[Json, Outcome]:
    """The status, and the outcome as it stands there."""
    assessment = engine.assess(view)
    if isinstance(outcome, Record) and outcome.routine:
        outcome = Done(outcome.message)
    if view.restore:
        restoring = backup_plan.restoring or Wait("Restoring", "The data is not whole yet.")
        assessment = replace(assessment, unready=restoring, formed=False)
        outcome = restoring if isinstance(outcome, Done) else outcome
    if not isinstance(outcome, Action):
        outcome = diagnosis.explained(view, outcome)
    if isinstance(outcome, Done):
        outcome = ignored_fields.remarked(view, outcome)
    if assessment.unready:
        assessment = replace(assessment, unready=diagnosis.outage(view, assessment.unready))
    more = {"lastBackup": view.cluster.status.last_backup, "tls": certificates.status(naming, view)}
    new = status.full(view, engine.blueprint(view), assessment, outcome, naming.selector, now)
    return new | {key: as_json(value) for key, value in more.items() if value} | backup_plan.status, outcome


def while_restoring(view: View[Any], outcome: Wait | Done, restoring: Wait | None) -> Wait | Done:
    """The restore's own word, unless the engine knows why it cannot go on."""
    if not restoring or view.cluster.spec.stopped:
        return outcome
    if isinstance(outcome, Wait) and restoring.reason != "RestoreFailed":
        blocked = outcome.reason.startswith("Restore") or any(each.stuck for each in view.members.values())
        return outcome if blocked else restoring
    return restoring
