"""Restarts, for a new pod spec, new settings, a new version, or because a person asked.

Invariant: a node that has joined is restarted only in its turn, while every other member is well, and while
each shard of its that should have replicas has a started copy elsewhere. A turn ends when the node is back.
"""

from pilotage.api import meta, search
from pilotage.api.operation import DatabaseOperation
from pilotage.api.schema import as_json
from pilotage.cluster.actions import Action, Order, RestartMember
from pilotage.cluster.plan import nodepools
from pilotage.cluster.plan.operations import active, pod_cause
from pilotage.cluster.view import Member
from pilotage.controller.result import Wait
from pilotage.engines.search.operator.record import Turn
from pilotage.engines.search.operator.state import State, orders, report, votes
from pilotage.engines.search.orders import GREEN, RED

# An upgrade goes from the end of an index's life to its start, so that shards can still move on.
_TIERS = ("data_frozen", "data_cold", "data_warm")


def mend(state: State, operation: DatabaseOperation | None) -> Action | None:
    """A member that does not run takes a new spec at once, so that reverting a bad edit always heals."""
    turn = state.memory.turn
    if state.view.restore:  # No client is served yet, and it may be waiting for a plugin.
        for member in due(state, operation):
            if not member.leaving:
                return _configure(state, member) or _restart(member, _cause(state, operation, member))
    for member in state.members:
        restarted = turn and turn.member == member.name and not _has_pod(member, turn.pod)
        fails = member.stuck or restarted or state.memory.bootstrap
        if not fails or report(member).up or member.leaving or member.doomed:
            continue
        # Its pilot takes up new settings by itself, since the server is not serving.
        cause = _new_pod_cause(state, operation, member)
        if step := _configure(state, member) or (cause and _restart(member, f"which does not run, {cause}")):
            return step
    return None


def due(state: State, operation: DatabaseOperation | None) -> list[Member]:
    return [member for member in state.wanted if member.pod and _cause(state, operation, member)]


def under_way(state: State) -> bool:
    """A roll that needs no person to go on."""
    operation = active(state.view.operations)
    step = finish(state, operation) or begin(state, operation, gentle=not state.memory.draining)
    return bool(step and step.reason != "OnlyCopy" and not any(member.stuck for member in state.members))


def begin(state: State, operation: DatabaseOperation | None, gentle: bool) -> Action | Wait | None:
    """Without `gentle`, only a member that is down anyway gets a turn."""
    if state.memory.turn or state.memory.bootstrap or state.view.restore:
        return None
    member = min(due(state, operation), key=lambda candidate: _rank(state, candidate), default=None)
    if (
        not member
        or not member.pod
        or member.leaving
        or member.doomed
        or member.name in state.memory.draining
    ):
        return None
    if not (down := _down(state, member)) and not gentle:
        return None
    if wait := _gate(state, operation, member):
        return wait
    turn = Turn(member=member.name, pod=member.pod.metadata.uid, hold=not down)
    message = f"Preparing to restart {member.name} {_cause(state, operation, member)}."
    return state.memory.change("PrepareRestart", message, turn=turn)


def finish(state: State, operation: DatabaseOperation | None) -> Action | Wait | None:
    memory, turn = state.memory, state.memory.turn
    if not turn:
        return None
    member = state.view.member(turn.member)
    if member not in state.wanted or member.name in memory.draining:
        return memory.change("RestartCancelled", f"{member.name} is to leave.", turn=None)
    if _has_pod(member, turn.pod) and not member.leaving:
        cause = _cause(state, operation, member)
        if cause and not state.survey and (state.latest or (turn.hold and not _down(state, member))):
            return state.unsurveyed()
        if not cause or member.doomed:
            return memory.change("RestartCancelled", f"{member.name} needs no restart now.", turn=None)
        if wait := _gate(state, operation, member):
            return memory.change("RestartPutOff", wait.message, turn=None)
        return _configure(state, member) or _restart(member, cause)
    if state.joined(member) and not member.leaving:
        return memory.change("MemberRejoined", f"{member.name} is back.", turn=None)
    if turn.hold and member.stuck:
        message = f"{member.name} does not start, so its shards may be rebuilt elsewhere."
        return memory.change(
            "ReleaseShards", message, turn=Turn(member=turn.member, pod=turn.pod, hold=False)
        )
    return state.trouble(member)


def _gate(state: State, operation: DatabaseOperation | None, member: Member) -> Wait | None:
    others = [other for other in state.wanted if other != member]
    if _down(state, member):
        # It may only be starting. If the new spec has just stopped another node, it must not stop this one.
        suspects = [other for other in others if _down(state, other) and not _cause(state, operation, other)]
        return state.trouble(suspects[0]) if suspects else None
    if not (survey := state.survey):
        return state.unsurveyed()
    if unwell := [other for other in others if not state.well(other)]:
        return state.trouble(max(unwell, key=lambda other: other.stuck))
    if state.memory.unvoted:
        return Wait("ExcludingVoter", f"Waiting for {state.memory.unvoted} to leave.")
    if backup := next(
        (backup.metadata.name for backup in state.view.backups if backup.status.phase == "Running"), ""
    ):
        message = f"{member.name} is next to restart, which would cut the backup {backup} short."
        return Wait("BackupRunning", f"{message} To go on at once, delete the backup.")
    if survey.health == GREEN:
        return None
    waiting = f"{member.name} is next to restart, but health is {survey.health}."
    # Yellow that stays is no reason to wait: in an upgrade, a replica cannot follow to an older node.
    if survey.health == RED or not survey.quiet or member.name not in survey.loads:
        return Wait(f"Health{survey.health.title()}", f"{waiting} {survey.cause}".strip())
    alone = not any(
        search.holds_data(orders(other).setup.roles) for other in state.members if other != member
    )
    if (index := survey.loads[member.name].exposed) and not alone:
        return Wait(
            "OnlyCopy", f"{waiting} It has the only copy of a shard of {index}. {survey.cause}".strip()
        )
    return None


def _rank(state: State, member: Member) -> tuple[bool, bool, bool, int, str, int]:
    """Those that are down, then data nodes, then masters; the elected one last, so that it changes once."""
    roles = orders(member).setup.roles
    tier = next((rank for rank, role in enumerate(_TIERS) if role in roles), len(_TIERS))
    place = nodepools.set_of(member.name), -meta.ordinal(member.name)
    return not _down(state, member), votes(member), member == state.master, tier, *place


def _down(state: State, member: Member) -> bool:
    return not state.joined(member) if state.latest else not report(member).up


def _has_pod(member: Member, uid: str) -> bool:
    return member.pod is not None and member.pod.metadata.uid == uid


def _cause(state: State, operation: DatabaseOperation | None, member: Member) -> str:
    group = state.group(member)
    assert group
    stale = orders(member).setup != group.setup or report(member).setup not in ("", group.setup.revision)
    return _new_pod_cause(state, operation, member) or ("for its new settings" if stale else "")


def _new_pod_cause(state: State, operation: DatabaseOperation | None, member: Member) -> str:
    group = state.group(member)
    return pod_cause(group.pool if group else None, operation, member)


def _configure(state: State, member: Member) -> Action | None:
    group = state.group(member)
    if not group or not member.pilot or orders(member).setup == group.setup:
        return None
    return Order(
        f"Giving {member.name} the new settings.", member.name, {"setup": as_json(group.setup)}, "Configure"
    )


def _restart(member: Member, cause: str) -> Action:
    return RestartMember(f"Restarting {member.name}{',' * cause.startswith('which')} {cause}.", member.name)
