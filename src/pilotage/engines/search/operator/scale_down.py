"""Removes members from a search cluster without losing data or the masters' quorum.

A StatefulSet that shrinks just deletes a pod, which may have the only copy of a shard, or a vote that the
masters need. So the shards move off first, a master gives up its vote, and only then does the pod go. Each
step is in the record before it is taken, and the master's pilot confirms it in a survey with that record's
serial.

Invariant: a pod or a volume is taken away only on a survey that answers the record, is not red, and shows
that the member holds no shard and no vote. Members go one at a time, from the highest of a pool.

For example, the pool `all`, whose members are masters and hold data, goes from 3 replicas to 2:

1. The record lists all-2 as `draining` (Drain), and the master's pilot has its shards moved off.
2. A survey shows all-2 with no shard. The record names it as `unvoted` (ExcludeVoter).
3. A survey shows that it no longer votes. The record names it as `released` (MemberDrained).
4. The StatefulSet shrinks, its volume and Pilot are deleted, and the record forgets it (MemberRemoved).

If the spec goes back to 3 meanwhile, the record forgets the drain (DrainCancelled), and all-2 stays.
"""

from pilotage.api import meta
from pilotage.api.operation import DatabaseOperation
from pilotage.api.reasons import Reason
from pilotage.cluster import actions
from pilotage.cluster.actions import Action
from pilotage.cluster.plan import nodepools
from pilotage.cluster.plan.operations import replacing
from pilotage.cluster.view import Member
from pilotage.controller.result import Wait
from pilotage.engines.search.operator.state import State, votes
from pilotage.engines.search.orders import GREEN, RED, Survey

BLOCKED = Reason.DRAIN_BLOCKED


def surplus(state: State) -> list[Member]:
    """Return the members that the spec no longer asks for, in the order in which they go.

    One that is already released comes first, and masters come last.
    """
    released = state.record.released
    wanted = {member.name for member in state.wanted}
    names = {member.name for member in state.members} | ({released} & state.view.members.keys())
    return sorted(
        map(state.view.member, names - wanted),
        key=lambda member: (
            member.name != released,
            _pool_votes(state, member),
            nodepools.set_of(member.name),
            -meta.ordinal(member.name),
        ),
    )


def _pool_votes(state: State, member: Member) -> bool:
    pool_plan = state.pool_plan(member)
    return bool(pool_plan and "master" in pool_plan.setup.roles)


def _leaving_names(state: State, operation: DatabaseOperation | None) -> list[str]:
    """Return the members that are being replaced or removed."""
    replaced = (member for member in state.wanted if replacing(operation, member))
    return [member.name for member in (*replaced, *surplus(state))]


def forget_finished_drains(state: State, operation: DatabaseOperation | None) -> Action | None:
    """Take out of the record the members that have left, and those that are to stay after all."""
    record = state.record
    leaving = _leaving_names(state, operation)
    released = record.released if any(member.name == record.released for member in surplus(state)) else ""
    finished = ({*record.draining, record.unvoted} - {*leaving, ""}) | ({record.released} - {released})
    if not finished:
        return None
    staying = finished & {member.name for member in state.wanted}
    event, news = (
        (Reason.DRAIN_CANCELLED, "may hold shards again") if staying else (Reason.MEMBER_REMOVED, "has left")
    )
    return record.change(
        event,
        f"{', '.join(sorted(staying or finished))} {news}.",
        draining=tuple(name for name in record.draining if name in leaving),
        unvoted=record.unvoted if record.unvoted in leaving else "",
        released=released,
    )


def advance(state: State, operation: DatabaseOperation | None) -> Action | Wait | None:
    """Return the next step of removing the first surplus member, or None if there is none to take now."""
    record = state.record
    queue = surplus(state)
    member = queue[0] if queue else None
    if not member or member.name != record.released:
        # With no member released, these two remove only members that never had a volume.
        removal = nodepools.scale_down(state.view, state.pools) or nodepools.delete_leftovers(
            state.view, state.pools, ()
        )
        if removal or not member:
            return removal
    if record.bootstrap and (member.stuck or member.name == record.released):
        return _release(state, member)  # No client has been served yet.
    if record.turn or (operation and operation.spec.replace and member.name != record.released):
        return None
    if not (survey := state.survey):
        return state.survey_wait()
    if member.name != record.released and (trouble := state.worst_trouble()):
        return Wait(trouble.reason, f"{trouble.message} Until then, {member.name} stays.")
    return (
        drain(state, queue)
        or _drain_blocker(state, survey, member)
        or exclude_voter(state, survey, member)
        or _release(state, member)
    )


def drain(state: State, members: list[Member]) -> Action | None:
    """Record that these members are to be drained: all at once, so that no shard moves from one to another."""
    record = state.record
    if new := [member.name for member in members if member.name not in record.draining]:
        return record.change(
            "Drain", f"Moving the shards off {', '.join(new)}.", draining=(*record.draining, *new)
        )
    return None


def _drain_blocker(state: State, survey: Survey, member: Member) -> Wait | None:
    """Return a Wait while the member holds, or may hold, a shard copy that the cluster needs."""
    name = member.name
    load = survey.loads.get(member.name)
    if load and load.stuck:
        return Wait(BLOCKED, f"{name} cannot be drained: {load.stuck} Or put the node back in the spec.")
    if name in survey.nodes and (not load or load.shards):
        return Wait(
            Reason.DRAINING, f"Waiting for {load.shards if load else 'the'} shards to move off {name}."
        )
    if survey.health == RED and (stuck := [other for other in surplus(state) if other.stuck]):
        why = state.trouble(stuck[0])
        advice = "If its pool is out of the spec, list it again, with a spec that runs."
        return Wait(why.reason, f"{why.message} Health is red, and it may hold what is missing. {advice}")
    # A node that is away, or just back, may have on its disk what the cluster misses.
    if survey.health == RED or (name not in survey.nodes and survey.health != GREEN and not survey.quiet):
        message = f"{name} may hold a copy that is missing, so it stays while health is {survey.health}."
        return Wait(f"Health{survey.health.title()}", f"{message} {survey.cause}".strip())
    return None


def exclude_voter(state: State, survey: Survey, member: Member) -> Action | Wait | None:
    """Return the next step of taking a master's vote away, or None once it has no vote."""
    name = member.name
    if not votes(member) or survey.unvoted == name:
        return None
    if state.record.unvoted != name:
        return state.record.change(
            Reason.EXCLUDE_VOTER, f"Taking {name} out of the voting masters.", unvoted=name
        )
    return Wait(Reason.EXCLUDING_VOTER, f"Waiting for another master to take over the vote of {name}.")


def _release(state: State, member: Member) -> Action | Wait | None:
    """Record that the member may go, and then remove its pod, its volume and its Pilot."""
    if state.record.released != member.name:
        return state.record.change(
            Reason.MEMBER_DRAINED, f"{member.name} holds no shard and no vote.", released=member.name
        )
    step = nodepools.scale_down(state.view, state.pools) or nodepools.delete_leftovers(
        state.view, state.pools, (member.name,)
    )
    if not step and member.pod and member.node and not member.node.ready:
        return actions.RestartMember(
            f"Deleting the pod {member.name}, whose node is gone.", member.name, now=True
        )
    return step or nodepools.leftovers(state.view, state.pools)
