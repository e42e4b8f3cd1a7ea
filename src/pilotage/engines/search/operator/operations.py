"""Carries out the DatabaseOperations of a search cluster: restart, replace and recover."""

from pilotage.api.operation import DatabaseOperation
from pilotage.api.reasons import Reason
from pilotage.cluster.actions import Action, DeleteVolume
from pilotage.cluster.plan.operations import begin_replace, fail, free_volume, replacing, restart, succeed
from pilotage.cluster.view import Member
from pilotage.controller.result import Wait
from pilotage.engines.search.operator import recovery, scale_down
from pilotage.engines.search.operator.state import State, votes
from pilotage.engines.search.orders import GREEN, RED, Survey


def advance(state: State, operation: DatabaseOperation) -> Action | Wait | None:
    """Return the operation's next step, or None if it only needs the cluster's own progress now."""
    spec = operation.spec
    if spec.restart:
        return restart(operation, state.wanted, lambda member: _has_rejoined(state, member))
    if spec.recover:
        return recovery.advance(state, operation, spec.recover)
    if not spec.replace:
        return fail(operation, f"{state.flavour.title} elects its own master, so it has no {spec.verbs[0]}.")
    member = state.view.member(spec.replace.member)
    if member not in state.wanted:
        return fail(operation, f"{member.name} is not a member of {state.view.name}.")
    return _replace(state, operation, member)


def _has_rejoined(state: State, member: Member) -> bool:
    survey = state.survey
    settled = survey is not None and (survey.health == GREEN or survey.quiet)
    return (
        settled
        and state.is_well(member)
        and not state.record.turn
        and member.name not in state.record.draining
    )


def _replace(state: State, operation: DatabaseOperation, member: Member) -> Action | Wait | None:
    """Return the next step of giving a member a new volume: drain it, take its vote, delete the old one."""
    name = member.name
    if not operation.status.intent:
        if votes(member) and not any(votes(other) for other in state.wanted if other != member):
            return fail(operation, f"{name} is the only master, so it holds the cluster's only state.")
        if not state.latest_survey and state.view.cluster.status.phase != "Creating":
            return fail(operation, f"There is no master, so {name} may hold what is needed to elect one.")
        return begin_replace(operation, member) if state.latest_survey else None
    if not replacing(operation, member):
        return (
            succeed(operation, f"{name} has a new volume, and has joined.")
            if _has_rejoined(state, member)
            else None
        )
    if member.claim_deleted:
        return _only_copy_wait(state, member) or free_volume(member)
    if state.record.released:
        return None
    if step := scale_down.drain(state, [member]):
        return step
    if not (survey := state.survey):
        return state.survey_wait()
    return (
        _data_blocker(operation, survey, member)
        or _other_member_down(state, survey, member)
        or scale_down.exclude_voter(state, survey, member)
        or DeleteVolume(f"Deleting the volume of {name}.", name)
    )


def _other_member_down(state: State, survey: Survey, member: Member) -> Wait | None:
    """Return a Wait if stopping this member would make two down. One on a lost Node does not count."""
    others = (
        other for other in state.wanted if other != member and not (other.node and not other.node.ready)
    )
    down = next((other for other in others if not state.is_well(other)), None)
    if not down or member.name not in survey.nodes:
        return None
    why = state.trouble(down)
    advice = f"To replace {down.name} first, delete this operation."
    return Wait(why.reason, f"{why.message} Until then, {member.name} stays. {advice}")


def _only_copy_wait(state: State, member: Member) -> Wait | None:
    """Return a Wait if the member's pod must stay because it has the only copy of a shard.

    Its volume goes with its pod, and another member may have failed since the claim was deleted.
    """
    if not member.ready:
        return None
    if not state.latest_survey:
        return state.survey_wait()
    load = state.latest_survey.loads.get(member.name)
    message = f"{member.name} now has the only copy of a shard, so its pod stays. {state.latest_survey.cause}"
    return Wait(Reason.ONLY_COPY, message.strip()) if load and load.sole else None


def _data_blocker(operation: DatabaseOperation, survey: Survey, member: Member) -> Action | Wait | None:
    """Return a Wait while the member's shards move off, or fail the operation if data could be lost."""
    name = member.name
    load = survey.loads.get(member.name)
    if survey.health == RED:
        return fail(operation, f"Health is red, so {name} may hold the only copy of a shard. {survey.cause}")
    if name not in survey.nodes:
        return None
    if not load or (load.shards and not (load.stuck and survey.quiet)):
        return Wait(Reason.DRAINING, f"Waiting for the shards to move off {name}.")
    return fail(operation, f"{name} has the only copy of a shard, and {load.stuck}") if load.sole else None
