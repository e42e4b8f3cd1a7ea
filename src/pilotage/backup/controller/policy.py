"""What an engine tells the operator about backups, and what its pilots have reported of them."""

from collections.abc import Sequence
from typing import Any, Protocol

import msgspec

from pilotage.api.schema import Definition
from pilotage.backup.orders import BackupJob, Outcome, Report
from pilotage.cluster.view import Member, View
from pilotage.controller.result import Wait


class BackupPolicy(Protocol):
    """Every method is a pure function of its arguments."""

    definition: Definition

    def takers(self, view: View[Any]) -> Sequence[str] | Wait:
        """The members that each take a part of a backup that begins now. The first also deletes backups."""

    def restored(self, view: View[Any]) -> bool:
        """Whether `view.restore`, which is chosen, is whole and in place."""


def report(member: Member) -> Report:
    return msgspec.convert(member.report.backup, Report) if member.report else Report()


def present(member: Member) -> bool:
    """Its pilot can be expected to answer."""
    node_lost = member.node is not None and not member.node.ready
    return bool(member.pod and report(member).run and not (member.leaving or member.pod.trouble or node_lost))


def outcome(view: View[Any], job: BackupJob, slot: str, name: str) -> Outcome | None:
    """How one member is doing. None if the run of its pilot that was given the job is over."""
    member = view.member(name)
    said = report(member)
    if not present(member) or said.run != job.members[name]:
        return None
    found: Outcome = getattr(said, slot)
    return found if found.id == job.id else Outcome()


def crew(view: View[Any], names: Sequence[str], claim: str) -> dict[str, str] | Wait:
    """These members with the runs of their pilots, once each can reach the store."""
    for member in map(view.member, names):
        if not present(member):
            return Wait("MemberAway", f"Waiting for {member.name} to report.")
        if claim and claim not in report(member).claims:
            return Wait("Mounting", f"Waiting for {member.name} to restart with the claim {claim}.")
    return {name: report(view.member(name)).run for name in names}


def amount(done: int, total: int) -> str:
    return f": {done / 2**20:,.0f} of {total / 2**20:,.0f} MiB" if total else ""
