"""The next action on a MySQL cluster: create, mend, switch over, shrink, and last roll.

Invariant: a member that works is restarted or reconfigured only while every other member is well,
and a volume is deleted only after the record has stopped listing its member.
"""

from pilotage.api.mysql import MySQLCluster
from pilotage.api.operation import DatabaseOperation
from pilotage.api.schema import as_json
from pilotage.cluster import actions
from pilotage.cluster.actions import Action, Outcome
from pilotage.cluster.engine import Pool
from pilotage.cluster.plan import pools
from pilotage.cluster.plan.operations import active, pod_cause
from pilotage.cluster.view import Member, View
from pilotage.controller.result import Done, Wait
from pilotage.engines.mysql import names
from pilotage.engines.mysql.operator import (
    ignored_fields,
    link,
    operations,
    resources,
    switchover,
    upgrade,
    upstream,
)
from pilotage.engines.mysql.operator.state import State, orders, report


def next_action(view: View[MySQLCluster]) -> Outcome:
    state, pool, operation = State(view), resources.pool(view), active(view.operations)
    if step := upstream.revise(view) or pools.provide(view, pool) or pools.drop_misfit_volume(view, pool):
        return step
    if view.cluster.spec.stopped:
        return pools.stop(view, pool)
    if step := _mend(state, pool, operation) or (operations.advance(state, operation) if operation else None):
        return step
    primary = state.serving
    if not primary:
        return pools.grow_volume(view, pool) or state.outage()
    return (
        switchover.called_for(state, primary)
        or _shrink(state, pool, primary)
        or _roll(state, pool, primary, operation)
        or switchover.withdraw(state)
        # Late, because a class that cannot expand refuses it again and again.
        or pools.grow_volume(view, pool)
        or _waiting(state, pool)
    )


def _mend(state: State, pool: Pool, operation: DatabaseOperation | None) -> Action | None:
    """A member that does not run takes a new spec at once, so that reverting a bad edit always heals."""
    members = sorted(map(state.view.member, pool.members), key=lambda member: member == state.primary)
    for member in members:
        idle = member.report and (member.report.failing or not report(member).has_data)
        if idle and (order := _configure(state, member)):
            return order
        cause = _restart_cause(state, pool, operation, member)
        if not cause or not member.broken or member.leaving or member.doomed:
            continue
        # With only a sidecar broken, the server works, and is protected like any other.
        if not _works(member) or all(map(_works, members)):
            return actions.RestartMember(f"Restarting {member.name}, which cannot run, {cause}.", member.name)
    return None


def _works(member: Member) -> bool:
    running = member.pod is not None and member.pod.runs(names.CONTAINER) and not member.leaving
    return running and member.report is not None and member.report.healthy


def _shrink(state: State, pool: Pool, primary: Member) -> Action | Wait | None:
    surplus = [member for member in state.view.members.values() if member.name not in pool.members]
    size = pools.size(state.view, pool)
    if not surplus and size <= pool.replicas:
        return None
    if not primary.answered:  # On its old orders it might list a member again.
        return Wait("OrdersPending", f"Waiting for {primary.name} to carry out its orders.")
    if size > pool.replicas:
        return actions.Scale(
            f"Scaling {pool.set_name} from {size} to {pool.replicas}.", pool.name, pool.replicas
        )
    for member in surplus:
        if not member.pod and member.claim and not member.doomed:
            return actions.DeleteVolume(f"Deleting the volume of {member.name}, which has left.", member.name)
        if not member.pod and member.pilot:
            return actions.RemovePilot(f"{member.name} has left.", member.name)
    return None


def _roll(
    state: State, pool: Pool, primary: Member, operation: DatabaseOperation | None
) -> Action | Wait | None:
    """Replicas first, from the highest; so the primary moves once, to a member that is up to date."""
    behind = [
        each
        for each in reversed(state.wanted)
        if _configure(state, each) or _restart_cause(state, pool, operation, each)
    ]
    member = min(behind, key=lambda each: (each == primary, state.well(each)), default=None)
    if not member or member.leaving or member.doomed or not _settled(state):
        return None
    if not all(state.well(each) for each in state.wanted if each != member):
        return None
    if order := _configure(state, member):
        return order
    if not member.answered or report(member).pending:
        return None
    cause = _restart_cause(state, pool, operation, member)
    if member == primary and len(state.wanted) > 1:
        return switchover.hand_over(state, primary, "roll", f"to restart it {cause}")
    return actions.RestartMember(f"Restarting {member.name} {cause}.", member.name)


def _configure(state: State, member: Member) -> Action | None:
    """Each member has its own settings, so that bad ones reach one member and stop there."""
    wanted = resources.wanted_settings(state.view)
    if not member.pilot or orders(member).settings == wanted:
        return None
    changes = {"settings": as_json(wanted) or None}
    return actions.Order(f"Giving {member.name} the new settings.", member.name, changes, "Configure")


def _restart_cause(state: State, pool: Pool, operation: DatabaseOperation | None, member: Member) -> str:
    if member.pod and link.exceeds(state.view, member):
        return "for a pilot that can verify and filter the source"
    static = report(member).needs_restart if member.answered else ()
    return pod_cause(pool, operation, member) or (f"for {', '.join(static)}" if static else "")


def _settled(state: State) -> bool:
    wanted = {member.name for member in state.wanted}
    return set(state.record.voters) == wanted and state.record.acks == len(wanted) // 2


def _waiting(state: State, pool: Pool) -> Wait | Done:
    if unwell := [member for member in state.wanted if not state.well(member)]:
        return state.trouble(max(unwell, key=lambda member: (member.broken, not member.healthy)))
    if not _settled(state):
        message = (
            f"The primary is changing the voters from {len(state.record.voters)} to {len(state.wanted)}."
        )
        return Wait("ChangingVoters", message)
    if surplus := [member for member in state.view.members.values() if member not in state.wanted]:
        return Wait(
            "MemberLeaving", f"Waiting for the pod and the volume of {surplus[0].name} to be deleted."
        )
    return (
        state.unlinked()
        or upgrade.version(state.view)[1]
        or pools.volume_wait(state.view, pool)
        or _done(state)
    )


def _done(state: State) -> Done:
    two = "With two voters, writes stop while either is down." if len(state.wanted) == 2 else ""
    unsafe = wait.message if (wait := state.unsafe()) else ""
    return Done(
        " ".join(filter(None, (unsafe, two, ignored_fields.remark(state.view), link.remark(state.view))))
    )
