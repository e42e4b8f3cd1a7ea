"""The next action on a MySQL cluster.

In order: create what is missing, update broken members, advance an operation, switch over, shrink, and last
the rolling restart. The pilots hold elections and repair replicas themselves, so neither is planned here.
"""

from pilotage.api.mysql import MySQLCluster
from pilotage.cluster.actions import Outcome
from pilotage.cluster.engine import Pool
from pilotage.cluster.plan import pools
from pilotage.cluster.plan.operations import active
from pilotage.cluster.view import View
from pilotage.controller.result import Done, Wait
from pilotage.engines.mysql.operator import (
    ignored_fields,
    link,
    operations,
    resources,
    scaling,
    switchover,
    upgrade,
    upstream,
)
from pilotage.engines.mysql.operator.rollout import MySQLRollout
from pilotage.engines.mysql.operator.state import State


def next_action(view: View[MySQLCluster]) -> Outcome:
    """Return the one action to take now, or what the cluster waits for, or Done."""
    state = State(view)
    pool = resources.pool(view)
    operation = active(view.operations)
    if step := upstream.revise(view) or pools.provide(view, pool) or pools.drop_unbound_claim(view, pool):
        return step
    if view.cluster.spec.stopped:
        return pools.stop(view, pool)
    rollout = MySQLRollout(state, pool, operation)
    if step := rollout.update_broken():
        return step
    if operation and (step := operations.advance(state, operation)):
        return step
    primary = state.serving
    if not primary:
        return pools.grow_volume(view, pool) or state.outage()
    return (
        switchover.if_needed(state, primary)
        or scaling.shrink(state, pool, primary)
        or rollout.update_next()
        or switchover.withdraw(state)
        # Late, because a class that cannot expand refuses it again and again.
        or pools.grow_volume(view, pool)
        or _waiting(state, pool)
    )


def _waiting(state: State, pool: Pool) -> Wait | Done:
    """Return why a cluster that needs no action has not converged, or Done if it has."""
    if unwell := [member for member in state.wanted if not state.well(member)]:
        return state.trouble(max(unwell, key=lambda member: (member.broken, not member.healthy)))
    return (
        scaling.pending(state)
        or state.unlinked()
        or upgrade.version(state.view)[1]
        or pools.volume_wait(state.view, pool)
        or _done(state)
    )


def _done(state: State) -> Done:
    """Return Done, with any warnings that the user should see in the status."""
    two_voters = "With two voters, writes stop while either is down." if len(state.wanted) == 2 else ""
    unsafe = wait.message if (wait := state.unsafe()) else ""
    remarks = unsafe, two_voters, ignored_fields.remark(state.view), link.remark(state.view)
    return Done(" ".join(filter(None, remarks)))
