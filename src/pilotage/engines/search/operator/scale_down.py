"""How members leave: their shards move off, a master gives up its vote, and only then does the pod go.

Invariant: a pod or a volume is taken away only on a survey that answers the record, is not red, and shows
that the member holds no shard and no vote. Members go one at a time, from the highest of a pool.
"""

from pilotage.api import meta
from pilotage.api.operation import DatabaseOperation
from pilotage.cluster import actions
from pilotage.cluster.actions import Action
from pilotage.cluster.plan import nodepools
from pilotage.cluster.plan.operations import replacing
from pilotage.cluster.view import Member
from pilotage.controller.result import Wait
from pilotage.engines.search.operator.state import State, votes
from pilotage.engines.search.orders import GREEN, RED, Survey

BLOCKED = "DrainBlocked"


def surplus(state: State) -> list[Member]:
    """In the order in which they go: whoever is on its way already, then masters last."""
    released, wanted = state.memory.released, {member.name for member in state.wanted}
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
    group = state.group(member)
    return bool(group and "master" in group.setup.roles)


def _going(state: State, operation: DatabaseOperation | None) -> list[str]:
    replaced = (member for member in state.wanted if replacing(operation, member))
    return [member.name for member in (*replaced, *surplus(state))]


def revise(state: State, operation: DatabaseOperation | None) -> Action | None:
    """Forget those that have left, and those that are to stay after all."""
    memory, going = state.memory, _going(state, operation)
    released = memory.released if any(member.name == memory.released for member in surplus(state)) else ""
    over = {*memory.draining, memory.unvoted} - {*going, ""} | {memory.released} - {released}
    if not over:
        return None
    staying = over & {member.name for member in state.wanted}
    event, news = ("DrainCancelled", "may hold shards again") if staying else ("MemberRemoved", "has left")
    return memory.change(
        event,
        f"{', '.join(sorted(staying or over))} {news}.",
        draining=tuple(name for name in memory.draining if name in going),
        unvoted=memory.unvoted if memory.unvoted in going else "",
        released=released,
    )


def advance(state: State, operation: DatabaseOperation | None) -> Action | Wait | None:
    memory, queue = state.memory, surplus(state)
    member = queue[0] if queue else None
    if not member or member.name != memory.released:
        # These two now take away only members that never had a volume.
        tidy = nodepools.scale_down(state.view, state.pools) or nodepools.clear_away(
            state.view, state.pools, ()
        )
        if tidy or not member:
            return tidy
    if memory.bootstrap and (member.stuck or member.name == memory.released):
        return _release(state, member)  # No client has been served yet.
    if memory.turn or (operation and operation.spec.replace and member.name != memory.released):
        return None
    if not (survey := state.survey):
        return state.unsurveyed()
    if member.name != memory.released and (unwell := state.unwell()):
        return Wait(unwell.reason, f"{unwell.message} Until then, {member.name} stays.")
    return (
        drain(state, queue)
        or _emptied(state, survey, member)
        or unvote(state, survey, member)
        or _release(state, member)
    )


def drain(state: State, members: list[Member]) -> Action | None:
    """All at once, so that no shard moves to a node that is to go as well."""
    memory = state.memory
    if new := [member.name for member in members if member.name not in memory.draining]:
        return memory.change(
            "Drain", f"Moving the shards off {', '.join(new)}.", draining=(*memory.draining, *new)
        )
    return None


def _emptied(state: State, survey: Survey, member: Member) -> Wait | None:
    name, load = member.name, survey.loads.get(member.name)
    if load and load.stuck:
        return Wait(BLOCKED, f"{name} cannot be drained: {load.stuck} Or put the node back in the spec.")
    if name in survey.nodes and (not load or load.shards):
        return Wait("Draining", f"Waiting for {load.shards if load else 'the'} shards to move off {name}.")
    if survey.health == RED and (stuck := [other for other in surplus(state) if other.stuck]):
        why = state.trouble(stuck[0])
        advice = "If its pool is out of the spec, list it again, with a spec that runs."
        return Wait(why.reason, f"{why.message} Health is red, and it may hold what is missing. {advice}")
    # A node that is away, or just back, may have on its disk what the cluster misses.
    if survey.health == RED or (name not in survey.nodes and survey.health != GREEN and not survey.quiet):
        message = f"{name} may hold a copy that is missing, so it stays while health is {survey.health}."
        return Wait(f"Health{survey.health.title()}", f"{message} {survey.cause}".strip())
    return None


def unvote(state: State, survey: Survey, member: Member) -> Action | Wait | None:
    name = member.name
    if not votes(member) or survey.unvoted == name:
        return None
    if state.memory.unvoted != name:
        return state.memory.change("ExcludeVoter", f"Taking the vote from {name}.", unvoted=name)
    return Wait("ExcludingVoter", f"Waiting for another master to take over the vote of {name}.")


def _release(state: State, member: Member) -> Action | Wait | None:
    if state.memory.released != member.name:
        return state.memory.change(
            "MemberDrained", f"{member.name} holds no shard and no vote.", released=member.name
        )
    step = nodepools.scale_down(state.view, state.pools) or nodepools.clear_away(
        state.view, state.pools, (member.name,)
    )
    if not step and member.pod and member.node and not member.node.ready:
        return actions.RestartMember(
            f"Deleting the pod {member.name}, whose node is gone.", member.name, now=True
        )
    return step or nodepools.leftovers(state.view, state.pools)
