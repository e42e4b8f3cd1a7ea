"""DatabaseOperations on a MySQL cluster. Each records its intent before it acts.

None means that the operation needs nothing now but the cluster's own progress.
"""

from pilotage.api.operation import DatabaseOperation, Recover, Replace, Switchover
from pilotage.api.reasons import Reason
from pilotage.cluster.actions import Action, DeleteVolume, Order
from pilotage.cluster.plan.operations import (
    begin,
    begin_replace,
    fail,
    free_volume,
    replacing,
    restart,
    succeed,
)
from pilotage.cluster.view import Member
from pilotage.controller.result import Wait
from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.operator import resources, switchover, upstream
from pilotage.engines.mysql.operator.state import STUCK, State, orders, report


def advance(state: State, operation: DatabaseOperation) -> Action | Wait | None:
    """Return the next step of the active operation."""
    spec = operation.spec
    named = _named_member(operation)
    if named and named not in (
        member.name for member in (_all_members(state) if spec.recover else state.wanted)
    ):
        return fail(operation, f"{named} is not a member of {state.view.name}.")
    if spec.promote:
        primary = state.serving
        writable = primary is not None and primary.healthy and not orders(primary).source
        return upstream.promote(state.view, operation, state.link, writable)
    if spec.switchover:
        return _switchover(state, operation, spec.switchover)
    if spec.replace:
        return _replace(state, operation, spec.replace)
    if spec.recover:
        return _recover(state, operation, spec.recover)
    return restart(operation, state.wanted, state.well)


def _named_member(operation: DatabaseOperation) -> str:
    """Return the member that an operation names, or an empty string."""
    spec = operation.spec
    if spec.switchover:
        return spec.switchover.to
    if spec.recover:
        return spec.recover.to
    return spec.replace.member if spec.replace else ""


def _all_members(state: State) -> list[Member]:
    """Return every member of the pool, including those that are to leave and have not."""
    return [state.view.member(name) for name in resources.pool(state.view).members]


def _switchover(state: State, operation: DatabaseOperation, spec: Switchover) -> Action | Wait | None:
    primary = state.serving
    intent = operation.status.intent
    if not primary:
        return None
    if primary.name == spec.to or (intent and not spec.to and primary.name != intent["from"]):
        return succeed(operation, f"{primary.name} is the primary.")
    if not intent:
        if len(state.wanted) == 1:
            return fail(operation, "The cluster has one member, so there is no replica to switch to.")
        if state.view.cluster.status.phase == "Creating":
            return None
        return begin(
            operation,
            f"Switching over from {primary.name}.",
            {"from": primary.name, "epoch": str(state.record.epoch)},
        )
    if str(state.record.epoch) != intent["epoch"]:
        return fail(operation, f"An election made {primary.name} the primary.")
    if refusal := switchover.refused(primary, operation.metadata.uid):
        return fail(operation, f"{primary.name} did not hand over, and is still the primary: {refusal}.")
    return switchover.hand_over(
        state, primary, operation.metadata.uid, f"for {operation.metadata.name}", spec.to
    )


def _replace(state: State, operation: DatabaseOperation, spec: Replace) -> Action | Wait | None:
    member = state.view.member(spec.member)
    intent = operation.status.intent
    if not intent:
        if len(state.wanted) == 1:
            return fail(operation, f"{member.name} holds the only copy of the data.")
        return begin_replace(operation, member)
    if not replacing(operation, member):
        return (
            succeed(operation, f"{member.name} has a new volume, and follows the primary.")
            if state.well(member)
            else None
        )
    if not member.claim_deleted:
        return _before_deleting_volume(state, operation, member) or DeleteVolume(
            f"Deleting the volume of {member.name}.", member.name
        )
    return free_volume(member)


def _before_deleting_volume(
    state: State, operation: DatabaseOperation, member: Member
) -> Action | Wait | None:
    """Return what must happen before this member's volume is deleted, or None if the cluster can do without it."""
    primary = state.primary
    present = primary and primary.node and primary.node.ready and not primary.leaving
    alone = present and primary and primary.report and primary.report.state == Reason.AWAITING_ACKS
    if not primary or not (state.serving or alone):
        outage = state.outage()
        if outage.reason not in (*STUCK, Reason.VOLUMES_LOST, Reason.NODE_NOT_READY):
            return outage  # An election, most likely that of this very handover.
        return fail(operation, f"There is no primary, so {member.name} may hold the only copy of a write.")
    if member == primary:
        if refusal := switchover.refused(primary, operation.metadata.uid):
            return fail(operation, f"{member.name} is the primary, and cannot hand over: {refusal}.")
        return switchover.hand_over(state, primary, operation.metadata.uid, "as it is to be replaced")
    others = [other for other in state.wanted if other not in (member, primary) and state.follows(other)]
    if state.follows(member) and len(others) < min(state.record.acks, len(state.wanted) - 2):
        return fail(operation, f"Commits need {member.name}: repair or replace the unhealthy members first.")
    return None


def _recover(state: State, operation: DatabaseOperation, spec: Recover) -> Action | Wait | None:
    """Force one member to become the primary without a quorum."""
    intent = operation.status.intent
    if state.serving:
        return succeed(
            operation,
            f"{state.serving.name} is the primary.{'' if intent else ' There was nothing to recover.'}",
        )
    if not intent:
        return _begin_recovery(state, operation, spec)
    member = state.view.member(intent["to"])
    epoch = int(intent["epoch"])
    if state.record.epoch != epoch:
        forced = state.record.voters == (member.name,) or state.record.primary == member.name
        return (
            None
            if forced
            else fail(
                operation,
                "The cluster held an election meanwhile, so nothing was forced: check its status again.",
            )
        )
    if orders(member).force_epoch != epoch:
        message = (
            f"Forcing {member.name} to be the primary without a quorum. What only the others hold is lost."
        )
        return Order(message, member.name, {"forceEpoch": epoch}, Reason.FORCE_PRIMARY)
    return Wait(Reason.RECOVERING, f"Waiting for {member.name} to become the primary without a quorum.")


def _begin_recovery(state: State, operation: DatabaseOperation, spec: Recover) -> Action | None:
    """Begin a recovery from the member that holds most, or fail the operation if none may be forced."""
    reporting = [
        member for member in _all_members(state) if member.report and (not member.node or member.node.ready)
    ]
    holders = [
        member
        for member in reporting
        if member.report and member.report.state in STUCK and report(member).has_data
    ]
    holdings = "; ".join(
        f"{member.name} holds {report(member).holds or 'no transaction'}" for member in holders
    )
    if not spec.accept_data_loss:
        return fail(
            operation,
            f"Nothing was forced, as acceptDataLoss is not set. {holdings or 'No member reports data'}.",
        )
    empty = [member for member in reporting if member.report and member.report.state == "Empty"]
    if len(empty) == len(_all_members(state)):
        holders = reporting  # Every volume is empty: all that is left is to start again.
    holders = [member for member in holders if spec.to in ("", member.name)]
    if not holders:
        return fail(
            operation,
            f"{spec.to or 'No member'} {'is not' if spec.to else 'is'} running with data and waiting for a quorum.",
        )
    best = max(
        holders, key=lambda member: (report(member).marker, GtidSet.parse(report(member).holds).count())
    )
    return begin(
        operation,
        f"Recovering from the data of {best.name}. {holdings}",
        {"to": best.name, "epoch": str(state.record.epoch)},
    )
