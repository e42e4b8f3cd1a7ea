"""The next action on a ring.

Invariant: one thing at a time. While the record holds a task, no other begins and no working node is
restarted; and nothing but mending goes on while a node is lost or a roll is unfinished.
"""

from collections.abc import Callable, Sequence

from msgspec.structs import replace

from pilotage.cluster.actions import Action, Outcome, Record, Step, first
from pilotage.cluster.engine import Pool
from pilotage.cluster.plan import nodepools, pools
from pilotage.controller.result import Done, Wait
from pilotage.engines.cassandra.operator import (
    accounts,
    datacenters,
    gates,
    operations,
    replacement,
    replication,
    resources,
    restore,
    rollout,
    scale_down,
    scale_up,
    tasks,
    upgrade,
)
from pilotage.engines.cassandra.operator.state import Ring
from pilotage.engines.cassandra.orders import ENTRIES, EXITS, Task


def next_action(ring: Ring) -> Outcome:
    view, built = ring.view, resources.pools(ring)
    if step := pools.provide(view, *built) or first(pools.drop_misfit_volume(view, pool) for pool in built):
        return step
    if view.cluster.spec.stopped:
        return pools.stop(view, *built)
    task, asked = ring.memory.task, operations.advance(ring)
    step = first(
        [
            rollout.mend(ring, built),
            accounts.note(ring),
            scale_down.release(ring),
            nodepools.scale_down(view, built),
            nodepools.clear_away(view, built, ring.memory.released),
            asked if isinstance(asked, Action) else None,
            _follow(ring, built, task) if task else _begin(ring, built),
            # Late, because a class that cannot expand refuses it again and again.
            *(pools.grow_volume(view, pool) for pool in built),
        ]
    )
    turn = isinstance(step, Record) and step.routine
    if step and (turn or (task and task.routine and step.reason == "Repairing")):
        return _beside_repair(ring, built, step, asked)
    return step or asked or _waiting(ring, built) or _done(ring)


def _beside_repair(ring: Ring, built: Sequence[Pool], step: Action | Wait, asked: Step) -> Outcome:
    """A scheduled repair leaves the cluster as Healthy as it would be without, and no more."""
    other = asked or rollout.roll(ring, built) or _reshape(ring) or _waiting(ring, built)
    if isinstance(step, Record):
        return replace(step, routine=not other)
    return other if isinstance(other, Wait) else _done(ring, step.message)


def _follow(ring: Ring, built: Sequence[Pool], task: Task) -> Action | Wait:
    if task.kind in ENTRIES:
        return scale_up.follow(ring, task)
    if task.kind in EXITS:
        return scale_down.follow(ring, task)
    asked = any(each.spec.replace for each in ring.view.operations)
    reshaping = task.routine and (asked or isinstance(_reshape(ring), Action))
    return tasks.follow(ring, task, bool(rollout.behind(ring, built)) or reshaping)


def _begin(ring: Ring, built: Sequence[Pool]) -> Step:
    if ring.view.restore:
        return restore.advance(ring)
    if not ring.nodes:
        return scale_up.first(ring)
    if (
        step := scale_up.adopt(ring)
        or scale_down.finish_begun(ring)
        or replacement.mend(ring)
        or rollout.roll(ring, built)
    ):
        return step
    step = _reshape(ring)
    # A change that is held must not hold up the repairs.
    asked = any(each.spec.replace for each in ring.view.operations)
    return step if asked or isinstance(step, Action) else tasks.due(ring) or step


def _reshape(ring: Ring) -> Step:
    if not ring.memory.accounts and (wait := gates.whole(ring) or accounts.waiting(ring)):
        return wait
    if step := tasks.pay(ring, cleanups=False) or replication.keep(ring):
        return step
    stages: tuple[Callable[[Ring], Step], ...] = (
        upgrade.advance,
        scale_up.grow,
        _clean_up,
        datacenters.advance,
        _shrink,
    )
    return first(stage(ring) for stage in stages)


def _clean_up(ring: Ring) -> Step:
    return tasks.pay(ring, cleanups=True)


def _shrink(ring: Ring) -> Step:
    """Not before the cleanups: a node would get back ranges of which it has stale rows."""
    return None if ring.memory.owed else scale_down.shrink(ring)


def _waiting(ring: Ring, built: Sequence[Pool]) -> Wait | None:
    unready = [ring.view.member(name) for name in ring.nodes if not ring.view.member(name).ready]
    return (
        gates.whole(ring)
        or gates.no_ghost(ring)
        or gates.still(ring)
        or gates.unchanged(ring)
        or upgrade.version(ring)[1]
        or accounts.waiting(ring)
        or (pools.trouble(unready[0]) if unready else None)
        or nodepools.leftovers(ring.view, built)
        or next(filter(None, (pools.volume_wait(ring.view, pool) for pool in built)), None)
    )


def _done(ring: Ring, doing: str = "") -> Done:
    return Done(
        " ".join(
            filter(
                None,
                (
                    doing,
                    ring.report(ring.coordinator).repair_warning,
                    accounts.remark(ring),
                    *datacenters.remarks(ring),
                ),
            )
        )
    )
