"""Chooses the next action on a ring.

Work is taken in this order: Kubernetes objects; members that do not run; the task that the record holds; a
restore; lost volumes; the rolling restart; changes to the ring's shape or version; a scheduled repair.

Invariant: one thing at a time. While the record holds a task, no other begins and no working node is
restarted; and nothing but recovery goes on while a node is lost or a rolling restart is unfinished.
"""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from pilotage.api.reasons import Reason
from pilotage.cluster.actions import Action, Outcome, Record, Step, first
from pilotage.cluster.engine import Pool
from pilotage.cluster.plan import nodepools, pools
from pilotage.controller.result import Done, Wait
from pilotage.engines.cassandra.operator import (
    accounts,
    datacenters,
    gates,
    keyspaces,
    operations,
    replacement,
    replication,
    resources,
    restore,
    scale_down,
    scale_up,
    tasks,
    upgrade,
)
from pilotage.engines.cassandra.operator.rollout import CassandraRollout
from pilotage.engines.cassandra.operator.state import Ring
from pilotage.engines.cassandra.orders import ENTRIES, EXITS, Task


def next_action(ring: Ring) -> Outcome:
    """Return the one action to take now, or what the ring waits for, or `Done`."""
    view = ring.view
    built = resources.pools(ring)
    if step := pools.provide(view, *built) or first(pools.drop_unbound_claim(view, pool) for pool in built):
        return step
    if view.cluster.spec.stopped:
        return pools.stop(view, *built)
    task = ring.record.task
    operation_step = operations.advance(ring)
    step = first(
        [
            CassandraRollout(ring, built).update_broken(),
            accounts.record_applied(ring),
            upgrade.put_off(ring, built),
            scale_down.release(ring),
            nodepools.scale_down(view, built),
            nodepools.delete_leftovers(view, built, ring.record.released),
            operation_step if isinstance(operation_step, Action) else None,
            _track_task(ring, built, task) if task else _begin_work(ring, built),
            # Late, because a class that cannot expand refuses it again and again.
            *(pools.grow_volume(view, pool) for pool in built),
        ]
    )
    repair_begins_or_ends = isinstance(step, Record) and step.routine
    if step and (repair_begins_or_ends or (task and task.routine and step.reason == Reason.REPAIRING)):
        return _during_scheduled_repair(ring, built, step, operation_step)
    return step or operation_step or _waiting(ring, built) or _done(ring)


def _during_scheduled_repair(
    ring: Ring, built: Sequence[Pool], step: Action | Wait, operation_step: Step
) -> Outcome:
    """Return a scheduled repair's step so that the cluster is just as Healthy as it would be without it."""
    rollout = CassandraRollout(ring, built)
    other = operation_step or rollout.update_next() or _reshape(ring) or _waiting(ring, built)
    if isinstance(step, Record):
        return replace(step, routine=not other)
    return other if isinstance(other, Wait) else _done(ring, step.message)


def _track_task(ring: Ring, built: Sequence[Pool], task: Task) -> Action | Wait:
    """Return the next step of the task that the record holds."""
    if task.kind in ENTRIES:
        return scale_up.track(ring, task)
    if task.kind in EXITS:
        return scale_down.track(ring, task)
    if task.kind == "SurvivorRepair":
        return replacement.track_repair(ring, task)
    reshaping = task.routine and (_replace_is_open(ring) or isinstance(_reshape(ring), Action))
    return tasks.track(ring, task, bool(CassandraRollout(ring, built).outdated()) or reshaping)


def _begin_work(ring: Ring, built: Sequence[Pool]) -> Step:
    """Choose the most urgent work, while the record holds no task."""
    if ring.view.restore:
        # A step may fail for want of a setting, or of memory. Any step can be repeated after a restart.
        restart = CassandraRollout(ring, built).update_next() if ring.record.restore_step else None
        return restart or restore.advance(ring)
    if not ring.nodes:
        return scale_up.first_node(ring)
    if (
        step := scale_up.adopt(ring)
        or scale_down.finish_departure(ring)
        or replacement.replace_lost(ring)
        or CassandraRollout(ring, built).update_next()
    ):
        return step
    step = _reshape(ring)
    if _replace_is_open(ring) or isinstance(step, Action):
        return step
    # A change that is held must not hold up the repairs.
    return tasks.assign_due_repair(ring) or step


def _replace_is_open(ring: Ring) -> bool:
    return any(operation.spec.replace for operation in ring.view.operations)


def _reshape(ring: Ring) -> Step:
    """Return the next step towards the spec's version, size and datacenters, after the tasks that are owed."""
    if not ring.record.accounts and (wait := gates.node_down(ring) or accounts.waiting(ring)):
        return wait
    if step := tasks.assign_owed(ring, cleanups=False) or replication.adjust_system_keyspaces(ring):
        return step
    stages: tuple[Callable[[Ring], Step], ...] = (
        upgrade.advance,
        scale_up.grow,
        keyspaces.advance,
        _clean_up,
        datacenters.advance,
        _shrink,
    )
    return first(stage(ring) for stage in stages)


def _clean_up(ring: Ring) -> Step:
    return tasks.assign_owed(ring, cleanups=True)


def _shrink(ring: Ring) -> Step:
    """Shrink only once nothing is owed: before its cleanup, a node would get back ranges with stale rows."""
    return None if ring.record.owed else scale_down.shrink(ring)


def _waiting(ring: Ring, built: Sequence[Pool]) -> Wait | None:
    """Say why the ring is not Healthy, though there is nothing to do."""
    unready = [ring.view.member(name) for name in ring.nodes if not ring.view.member(name).ready]
    return (
        gates.node_down(ring)
        or gates.unknown_node_down(ring)
        or gates.ranges_moving(ring)
        or gates.place_changed(ring)
        or upgrade.why_held(ring)
        or accounts.waiting(ring)
        or (pools.why_unhealthy(unready[0]) if unready else None)
        or nodepools.leftovers(ring.view, built)
        or next(filter(None, (pools.volume_wait(ring.view, pool) for pool in built)), None)
    )


def _done(ring: Ring, activity: str = "") -> Done:
    """Return `Done`, with the remarks that a user should see in the Healthy condition."""
    remarks = (
        activity,
        ring.report(ring.coordinator).repair_warning,
        accounts.remark(ring),
        *datacenters.remarks(ring),
        *keyspaces.remarks(ring),
    )
    return Done(" ".join(filter(None, remarks)))
