"""`pilotage recover` for a search cluster that has lost most of its masters for good.

With no quorum, no master can be elected. The server's own tool `unsafe-bootstrap` makes one surviving master the
only voter of a cluster with a new UUID, and `detach-cluster` lets every other node join it with its shards. What
only the lost masters knew is lost, so the survivor with the latest cluster state is the one to go on from.

Invariant: no other node is detached until the new UUID is on record. Until then, the former cluster can still come
back, which calls the recovery off. After that, no node serves a client in the former one.

For example, master-0 and master-1 have lost their volumes, and master-2 and data-0 have theirs:

1. The record gets a Recovery that master-2 leads, with every member's claim (ForceMaster).
2. master-2's pilot runs `unsafe-bootstrap`. Its server elects itself, and the empty masters join.
3. The record gets the new UUID (ClusterFormed). data-0's pilot runs `detach-cluster`, and its server joins.
4. Members that have joined leave the Recovery. One that is away is detached when it returns, however late.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from pilotage.api.operation import DatabaseOperation, Recover
from pilotage.api.reasons import Reason
from pilotage.cluster.actions import Action, Step
from pilotage.cluster.plan.operations import begin, fail, succeed
from pilotage.cluster.plan.rollout import has_current_pilot
from pilotage.cluster.view import Member
from pilotage.controller.result import Wait
from pilotage.engines.search.operator.record import Recovery
from pilotage.engines.search.operator.state import State, report, votes
from pilotage.engines.search.orders import GREEN, Reform


def order(state: State, member: Member) -> Reform | None:
    """Return the member's part in the recovery, if it still has the volume that it had then."""
    recovery = state.record.recovery
    if not recovery or not _has_claim(member, recovery):
        return None
    lead = member.name == recovery.lead and state.record.uuid == recovery.former
    return Reform(id=recovery.id, former=recovery.former, lead=lead)


def update_record(state: State, operation: DatabaseOperation | None) -> Action | None:
    """Note the new cluster's UUID and who has joined it, or call off a recovery that is not wanted any more."""
    record, recovery = state.record, state.record.recovery
    if not recovery:
        return None
    if record.uuid == recovery.former:
        lead = state.view.member(recovery.lead)
        forced = report(lead).reformed == recovery.id and not state.master
        if forced and report(lead).master and (uuid := report(lead).uuid) != recovery.former:
            return record.change(
                Reason.CLUSTER_FORMED, f"The recovered cluster has the UUID {uuid}.", uuid=uuid
            )
        wanted = (
            operation is not None and operation.metadata.uid == recovery.id and _has_claim(lead, recovery)
        )
        if forced or (wanted and not state.master):
            return None
        return record.change(
            Reason.RECOVERY_CANCELLED, f"The recovery from {lead.name} is called off.", recovery=None
        )
    members = map(state.view.member, recovery.claims)
    left = [
        member.name
        for member in members
        if _has_claim(member, recovery) and not (report(member).uuid == record.uuid and report(member).master)
    ]
    if len(left) == len(recovery.claims):
        return None
    rest = replace(recovery, claims={name: recovery.claims[name] for name in left}) if left else None
    news = f"{', '.join(left)} still to come" if left else "none is still to come"
    return record.change(
        Reason.MEMBER_REJOINED, f"Members have joined the recovered cluster; {news}.", recovery=rest
    )


def advance(state: State, operation: DatabaseOperation, spec: Recover) -> Step:
    """Return the operation's next step."""
    intent, record = operation.status.intent, state.record
    if not intent:
        return _begin(state, operation, spec)
    if record.uuid != intent["uuid"]:
        return _finish(state, operation)
    lead = state.view.member(intent["to"])
    if record.recovery and record.recovery.id == operation.metadata.uid:
        why = state.trouble(lead).message if lead.stuck else ""
        return Wait(
            Reason.RECOVERING, f"Waiting for {lead.name} to become the master without a quorum. {why}".strip()
        )
    if state.master:
        return fail(operation, f"The cluster elected {state.master.name} meanwhile, and goes on as it was.")
    claims = {member.name: member.claim.metadata.uid for member in state.members if member.claim}
    if claims.get(lead.name) != intent["claim"]:
        return fail(operation, f"{lead.name} has lost its volume meanwhile, so nothing was forced.")
    recovery = Recovery(id=operation.metadata.uid, former=record.uuid, lead=lead.name, claims=claims)
    message = (
        f"Forcing {lead.name} to be the master without a quorum. What only the other masters knew is lost."
    )
    return record.change(Reason.FORCE_MASTER, message, recovery=recovery)


def _begin(state: State, operation: DatabaseOperation, spec: Recover) -> Step:
    """Begin from the master with the latest cluster state, or fail the operation if none may be forced."""
    if state.master:
        return succeed(operation, f"{state.master.name} is the master. There was nothing to recover.")
    if not state.record.uuid:
        return fail(operation, "The cluster has never formed, so there is nothing to recover.")
    present = [member for member in state.members if _is_present(member)]
    masters = [member for member in present if votes(member) and spec.to in ("", member.name)]
    if old := [member.name for member in present if member.pod and not has_current_pilot(member)]:
        return fail(
            operation, f"The pilots of {', '.join(old)} are too old for this: delete their pods first."
        )
    strays = [member.name for member in masters if _state(member) == Reason.FOREIGN_CLUSTER]
    if strays and not spec.to:
        why = f"{', '.join(strays)} is in a cluster of its own, perhaps after an earlier recovery"
        return fail(operation, f"{why}: name the master to go on from, with --to.")
    if silent := [
        member.name for member in masters if member.name not in strays and not report(member).accepted
    ]:
        return Wait(Reason.RECOVERING, f"Waiting for {', '.join(silent)} to say what cluster state it holds.")
    holders = [member for member in masters if report(member).accepted != (0, 0)]
    holdings = _holdings([member for member in state.members if votes(member)])
    if not spec.accept_data_loss:
        return fail(operation, f"Nothing was forced, as acceptDataLoss is not set. {holdings}".strip())
    if not holders:
        who = f"{spec.to} is not a running master" if spec.to else "No running master is left"
        return fail(
            operation, f"{who} with a cluster state. Bring one back, or restore a backup into a new cluster."
        )
    best = max(holders, key=lambda member: report(member).accepted or (0, 0))
    intent = {
        "to": best.name,
        "uuid": state.record.uuid,
        "claim": best.claim.metadata.uid if best.claim else "",
    }
    return begin(operation, f"Recovering from the cluster state of {best.name}. {holdings}".strip(), intent)


def _finish(state: State, operation: DatabaseOperation) -> Step:
    """Succeed once every member that runs has joined and the shards have settled, whatever the health then is."""
    if away := [member.name for member in state.members if _is_present(member) and not state.joined(member)]:
        return Wait(Reason.RECOVERING, f"Waiting for {', '.join(away)} to join the recovered cluster.")
    if not (survey := state.survey) or not (survey.health == GREEN or survey.quiet):
        return Wait(Reason.RECOVERING, "Waiting for the recovered cluster to start its shards.")
    return succeed(
        operation, f"The cluster has a master again, and health is {survey.health}. {survey.cause}".strip()
    )


def _holdings(masters: Sequence[Member]) -> str:
    def holding(member: Member) -> str:
        if not (accepted := report(member).accepted) or not _is_present(member):
            return "does not say what it holds"
        return (
            f"holds version {accepted[1]} of term {accepted[0]}"
            if any(accepted)
            else "holds no cluster state"
        )

    return " ".join(f"{member.name} {holding(member)}." for member in masters)


def _is_present(member: Member) -> bool:
    """Return whether the member's server runs, or is about to, as when its pod is being replaced."""
    lost = member.pod is not None and member.pod.spec.node_name and not (member.node and member.node.ready)
    return member.has_volume and not member.stuck and not lost


def _state(member: Member) -> str:
    return member.report.state if member.report else ""


def _has_claim(member: Member, recovery: Recovery) -> bool:
    return member.claim is not None and recovery.claims.get(member.name) == member.claim.metadata.uid
