"""What a cluster's status says of the changes that wait for its maintenance window."""

from typing import Any

from pilotage.api import meta, times
from pilotage.api.maintenance import MaintenanceStatus
from pilotage.cluster.engine import Assessment
from pilotage.cluster.plan import maintenance
from pilotage.cluster.view import View


def waiting(view: View[Any], assessment: Assessment) -> MaintenanceStatus | None:
    """Return what waits and until when, or None if nothing does. So a window alone never changes the status."""
    changes = assessment.deferred
    if maintenance.upgrade_waits(view):
        changes = (f"the upgrade to {view.cluster.spec.version}", *changes)
    if not view.window or not changes:
        return None
    return MaintenanceStatus(waiting=changes, until=times.text(view.window.until))


def message(view: View[Any], status: MaintenanceStatus) -> str:
    """Return the same as sentences, with what a person can do."""
    text = (
        f"Waiting for the maintenance window at {status.until}: {'; '.join(status.waiting)}. "
        f"To go on at once, run `pilotage apply-now {view.name}`."
    )
    metadata = view.cluster.metadata
    if meta.APPLY_NOW in metadata.annotations:
        text += f" {meta.APPLY_NOW} has no effect: it is not the spec's generation, {metadata.generation}."
    return text
