"""Chooses the next action on a search cluster: create, repair, finish a restart, scale down, and last roll.

Invariant: a cluster is bootstrapped only while no UUID is on record, and no client is served before one is.
"""

from pilotage.api.reasons import Reason
from pilotage.cluster.actions import Action, Outcome, first
from pilotage.cluster.plan import maintenance, nodepools, pools
from pilotage.cluster.plan.operations import active
from pilotage.controller.result import Done, Wait
from pilotage.engines.search.operator import operations, recovery, scale_down
from pilotage.engines.search.operator.rollout import SearchRollout
from pilotage.engines.search.operator.state import State, report


def next_action(state: State) -> Outcome:
    """Return the most urgent action, or else what the cluster is waiting for, or Done."""
    view = state.view
    operation = active(state.view.operations)
    step = (
        _update_identity(state)
        or recovery.update_record(state, operation)
        or scale_down.forget_finished_drains(state, operation)
        or pools.provide(view, *state.pools)
    )
    if isinstance(step, Action):
        return step
    if view.cluster.spec.stopped:
        return pools.stop(view, *state.pools)
    rollout = SearchRollout(state, operation)
    steps = (
        *(pools.drop_unbound_claim(view, pool) for pool in state.pools),
        rollout.update_broken(),
        operations.advance(state, operation) if operation else None,
        step,
        rollout.finish(),
        shrink := scale_down.advance(state, operation),
        # A drain may be stuck on just what a roll brings, such as a newer version.
        rollout.begin(include_running=not shrink or shrink.reason == scale_down.BLOCKED),
        # Late, because a class that cannot expand refuses it again and again.
        *(pools.grow_volume(view, pool) for pool in state.pools),
    )
    return first(steps) or _wait_or_done(state)


def _update_identity(state: State) -> Action | None:
    """Return a write to the record if its serial, its UUID or its first masters are out of date."""
    record = state.record
    latest_survey = state.latest_survey
    if latest_survey and latest_survey.serial > record.serial:
        message = "The record was older than the orders that the cluster had applied, and has been updated."
        return record.change(Reason.RECORD_RESTORED, message, serial=latest_survey.serial + 1)
    if record.uuid:
        return None
    if uuids := {report(member).uuid for member in state.members} - {""}:
        if len(uuids) > 1:
            return None
        uuid = uuids.pop()
        return record.change(
            Reason.CLUSTER_FORMED, f"The cluster has the UUID {uuid}.", uuid=uuid, bootstrap=()
        )
    # Keep the list of first masters while a majority of them could still meet. If an old list and a new one
    # both could, they would form two clusters.
    voting = (pool_plan.pool for pool_plan in state.pool_plans if "master" in pool_plan.setup.roles)
    remaining = {name for pool in voting for name in pool.members} & {*record.bootstrap}
    if record.bootstrap and len(remaining) <= len(record.bootstrap) // 2:
        message = (
            "The first masters were removed before they formed a cluster. "
            f"It will now be formed by {', '.join(state.masters)}."
        )
        return record.change("Bootstrap", message, bootstrap=state.masters)
    return None


def _wait_or_done(state: State) -> Wait | Done:
    """Return why the cluster has not converged although there is nothing to do, or Done."""
    view = state.view
    if not state.survey:
        return state.survey_wait()
    waits = (
        state.worst_trouble(),
        state.keystore_wait(),
        *(
            Wait(Reason.ORDERS_REFUSED, f"{member.name}: {why}")
            for member in state.wanted
            if (why := report(member).pending)
        ),
        *(pools.why_unhealthy(member) for member in state.wanted if not member.answered),
        nodepools.leftovers(view, state.pools),
        state.held,
        *(pool_plan.held for pool_plan in state.pool_plans),
        None if maintenance.upgrade_waits(view) else _wrong_image(state),
        state.health_wait(),
        *(pools.volume_wait(view, pool) for pool in state.pools),
    )
    remark = "With two masters, the cluster may stop while either is down." if len(state.masters) == 2 else ""
    return next(filter(None, waits), Done(remark))


def _wrong_image(state: State) -> Wait | None:
    wanted = state.view.cluster.spec.version
    for member in state.wanted:
        if member.report and not f"{member.report.version}.".startswith(f"{wanted}."):
            message = (
                f"{member.name} runs {member.report.version}, not {wanted}: make image and version agree."
            )
            return Wait(Reason.VERSION_DIFFERS, message)
    return None
