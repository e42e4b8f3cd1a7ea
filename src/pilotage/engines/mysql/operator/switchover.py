"""Ordering a primary to hand over. The pilots do the rest."""

from pilotage.api import meta
from pilotage.api.reasons import Reason
from pilotage.api.schema import as_json
from pilotage.cluster.actions import Action, ClearDemote, Order
from pilotage.cluster.view import Member
from pilotage.controller.result import Wait
from pilotage.engines.mysql.operator.state import State, orders, report
from pilotage.engines.mysql.orders import Handover


def hand_over(
    state: State, primary: Member, name: str, why: str, to: str = "", patience: float = 0
) -> Action | Wait:
    """Order the primary to hand over, or wait for it to do so.

    `name` is the order's ID, by which the pilot's refusal is matched to it.
    """
    order = Handover(id=name, epoch=state.record.epoch, to=to, patience=patience)
    if orders(primary).handover != order:
        message = f"Moving the primary from {primary.name} to {to or 'a replica'}, {why}."
        return Order(message, primary.name, {"handover": as_json(order)}, "Switchover")
    if refusal := refused(primary, name):
        return Wait(
            Reason.SWITCHOVER_REFUSED,
            f"{primary.name} cannot hand over yet, and is still the primary: {refusal}.",
        )
    message = f"Waiting for {primary.name} to hand over, {why}."
    if primary.report and primary.report.state == Reason.HANDOVER_POSTPONED:
        return Wait(Reason.HANDOVER_POSTPONED, f"{message} {primary.report.message}")
    return Wait(Reason.SWITCHING_OVER, message)


def refused(primary: Member, name: str) -> str:
    """Return why the primary refused the handover of this ID, or an empty string."""
    return report(primary).refusal if report(primary).refused == name else ""


def if_needed(state: State, primary: Member) -> Action | Wait | None:
    """Hand over if the primary's pod is annotated for it, its node is cordoned, or a scale-down removes it."""
    for member in state.view.members.values():
        if member.pod and member.pod.metadata.annotations.get(meta.DEMOTE) == "true":
            if member != primary:
                return ClearDemote(f"{member.name} is not the primary any more.", member.name)
            if refusal := refused(primary, "demote"):
                return ClearDemote(
                    f"{member.name} cannot be demoted, and is still the primary: {refusal}.", member.name
                )
            return hand_over(state, primary, "demote", f"as it is annotated with {meta.DEMOTE}")
    successors = [
        member for member in state.wanted if member != primary and state.follows(member) and member.ready
    ]
    if primary.cordoned and not primary.leaving and any(not member.cordoned for member in successors):
        return hand_over(state, primary, "cordon", "as its node is cordoned")
    if primary not in state.wanted and successors:
        return hand_over(state, primary, "shrink", "as it is to be removed")
    return None


def withdraw(state: State) -> Action | None:
    """Take back orders to hand over or to force a recovery. Call it only once neither is wanted."""
    for member in state.view.members.values():
        given = orders(member)
        # Until it has answered, a roll cannot tell whether it still wants the handover.
        if member.answered and (given.handover or given.force_epoch is not None):
            changes = {"handover": None, "forceEpoch": None}
            return Order(
                f"Withdrawing the switchover or recovery order of {member.name}, which is no longer needed.",
                member.name,
                changes,
                Reason.WITHDRAW_ORDER,
            )
    return None
