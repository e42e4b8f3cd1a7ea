"""What an engine tells the operator about backups, and what its pilots have reported of them."""

from collections.abc import Sequence
from typing import Any, Protocol

import msgspec

from pilotage.api.reasons import Reason
from pilotage.api.schema import Definition
from pilotage.backup.orders import BackupJob, Outcome, Report
from pilotage.cluster.engine import Engine
from pilotage.cluster.plan import maintenance
from pilotage.cluster.view import C, Member, View
from pilotage.controller.result import Wait

HOW_TO_START_OVER = "To restore another, delete the cluster with deletionPolicy: Delete, and create it again."


class BackupPolicy(Protocol):
    """An engine's decisions about backups. Every method is a pure function of its arguments."""

    definition: Definition
    encrypts: bool  # All that a backup holds goes through the pilots. It does not if the servers write to the store.

    def backup_members(self, view: View[Any]) -> Sequence[str] | Wait:
        """Return the members that each copy a part of a backup that begins now. The first also deletes backups."""

    def restored(self, view: View[Any]) -> bool:
        """Whether the backup that `view.restore` has chosen is completely restored."""


class BackupEngine(Engine[C], BackupPolicy, Protocol[C]):
    """All that the operator needs of an engine: its decisions for clusters, and for backups."""


def report(member: Member) -> Report:
    """Return what a member's pilot last reported about backups."""
    return msgspec.convert(member.report.backup, Report) if member.report else Report()


def present(member: Member) -> bool:
    """Whether a member's pilot can be expected to answer."""
    node_lost = member.node is not None and not member.node.ready
    return bool(member.pod and report(member).run and not (member.leaving or member.pod.trouble or node_lost))


def outcome(view: View[Any], job: BackupJob, slot: str, name: str) -> Outcome | None:
    """Return one member's progress with a job, from the field `slot` of its report.

    It is None if the pilot that was given the job has stopped or restarted since.
    """
    member = view.member(name)
    latest = report(member)
    if not present(member) or latest.run != job.members[name]:
        return None
    found: Outcome = getattr(latest, slot)
    return found if found.id == job.id else Outcome()


def assign(view: View[Any], names: Sequence[str], claim: str) -> dict[str, str] | Wait:
    """Return `BackupJob.members` for these members, or a Wait until all of them can reach the store."""
    for member in map(view.member, names):
        if not present(member):
            return Wait(Reason.MEMBER_AWAY, f"Waiting for {member.name} to report.")
        if claim and claim not in report(member).claims:
            message = f"Waiting for {member.name} to restart with the claim {claim}."
            if maintenance.restart_waits(view, member):
                message += (
                    " That waits for the maintenance window. "
                    f"To go on at once, run `pilotage apply-now {view.name}`."
                )
            return Wait(Reason.MOUNTING, message)
    return {name: report(view.member(name)).run for name in names}


def progress(done: int, total: int) -> str:
    """Format bytes done and in total as the end of a message, or as nothing while the total is unknown."""
    return f": {done / 2**20:,.0f} of {total / 2**20:,.0f} MiB" if total else ""
