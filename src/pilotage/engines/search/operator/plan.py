"""The next action on a search cluster: create, mend, finish a restart, shrink, and last roll.

Invariant: a cluster is bootstrapped only while no UUID is on record, and no client is served before one is.
"""

from pilotage.cluster.actions import Action, Outcome, first
from pilotage.cluster.plan import nodepools, pools
from pilotage.cluster.plan.operations import active
from pilotage.controller.result import Done, Wait
from pilotage.engines.search.operator import operations, rollout, scale_down
from pilotage.engines.search.operator.state import State, report


def next_action(state: State) -> Outcome:
    view, operation = state.view, active(state.view.operations)
    step = _identify(state) or scale_down.revise(state, operation) or pools.provide(view, *state.pools)
    if isinstance(step, Action):
        return step
    if view.cluster.spec.stopped:
        return pools.stop(view, *state.pools)
    steps = (
        *(pools.drop_misfit_volume(view, pool) for pool in state.pools),
        rollout.mend(state, operation),
        operations.advance(state, operation) if operation else None,
        step,
        rollout.finish(state, operation),
        shrink := scale_down.advance(state, operation),
        # A drain may be stuck on just what a roll brings, such as a newer version.
        rollout.begin(state, operation, gentle=not shrink or shrink.reason == scale_down.BLOCKED),
        # Late, because a class that cannot expand refuses it again and again.
        *(pools.grow_volume(view, pool) for pool in state.pools),
    )
    return first(steps) or _waiting(state)


def _identify(state: State) -> Action | None:
    memory, latest = state.memory, state.latest
    if latest and latest.serial > memory.serial:
        return memory.change("RecordRestored", "The record was behind the cluster.", serial=latest.serial + 1)
    if memory.uuid:
        return None
    if uuids := {report(member).uuid for member in state.members} - {""}:
        if len(uuids) > 1:
            return None
        uuid = uuids.pop()
        return memory.change("ClusterFormed", f"The cluster has the UUID {uuid}.", uuid=uuid, bootstrap=())
    # The list stands while a majority of it could still meet. Two lists that both can would make two clusters.
    voting = (group.pool for group in state.groups if "master" in group.setup.roles)
    left = {name for pool in voting for name in pool.members} & {*memory.bootstrap}
    if memory.bootstrap and len(left) <= len(memory.bootstrap) // 2:
        message = (
            f"The first masters were removed before they met. It is now up to {', '.join(state.masters)}."
        )
        return memory.change("Bootstrap", message, bootstrap=state.masters)
    return None


def _waiting(state: State) -> Wait | Done:
    view = state.view
    if not state.survey:
        return state.unsurveyed()
    waits = (
        state.unwell(),
        *(
            Wait("OrdersRefused", f"{member.name}: {why}")
            for member in state.wanted
            if (why := report(member).pending)
        ),
        *(pools.trouble(member) for member in state.wanted if not member.answered),
        nodepools.leftovers(view, state.pools),
        state.held,
        *(group.held for group in state.groups),
        _wrong_image(state),
        state.ailing(),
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
            return Wait("VersionDiffers", message)
    return None
