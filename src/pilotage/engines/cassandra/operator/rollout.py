"""Restarting members, for a new pod spec, for new settings, or because it was asked.

Invariant: a node that works is reconfigured or restarted only while all the others see one another up.
Each member has its own settings, so that bad ones reach one member and stop there.
"""

from collections.abc import Sequence

from pilotage.cluster import actions
from pilotage.cluster.actions import Action
from pilotage.cluster.engine import Pool
from pilotage.cluster.plan import operations
from pilotage.controller.applied_hash import digest
from pilotage.controller.result import Wait
from pilotage.engines.cassandra.operator import gates, resources
from pilotage.engines.cassandra.operator.state import Ring, orders


def mend(ring: Ring, built: Sequence[Pool]) -> Action | None:
    """A member that does not run takes a new spec at once, so that reverting a bad edit always heals."""
    task = ring.memory.task
    for pool in built:
        for name in pool.members:
            member, entering = ring.view.member(name), bool(task and task.member == name)
            idle = not entering and (name not in ring.nodes or name in ring.lost)
            # With only a sidecar broken, the server works, and is protected like any other.
            stopped = member.broken and not (
                ring.report(name).sight.mode and member.pod and member.pod.runs(pool.server.container)
            )
            if (idle or (member.stuck and stopped)) and (order := _configure(ring, name)):
                return order
            if member.leaving or member.doomed or not member.pod:
                continue
            if ring.report(name).address_taken:
                return actions.RestartMember(f"Restarting {name}, whose address is another node's.", name)
            if (idle or stopped) and (cause := _pod_cause(ring, pool, name)):
                return actions.RestartMember(f"Restarting {name}, which does not run, {cause}.", name)
    return None


def behind(ring: Ring, built: Sequence[Pool]) -> dict[str, Pool]:
    """Rack by rack, and datacenter by datacenter; but first any that is down already."""
    found = {
        name: pool
        for pool in built
        for name in reversed(pool.members)
        if name in ring.nodes and (_configure(ring, name) or _cause(ring, pool, name))
    }

    def rank(name: str) -> tuple[bool, bool, str, str]:
        place = ring.nodes[name].place
        return ring.up(name), ring.view.member(name).ready, place.datacenter, place.rack

    return {name: found[name] for name in sorted(found, key=rank)}


def roll(ring: Ring, built: Sequence[Pool]) -> Action | Wait | None:
    for name, pool in behind(ring, built).items():
        member = ring.view.member(name)
        if member.leaving:
            return Wait("PodStopping", f"Waiting for {name} to drain and shut down.")
        if member.doomed:
            return Wait("VolumeDeleting", f"The claim of {name} was deleted: delete its pod to replace it.")
        restart = actions.RestartMember(f"Restarting {name} {_cause(ring, pool, name)}.", name)
        return gates.sparing(ring, name) or _configure(ring, name) or restart
    return None


def _configure(ring: Ring, name: str) -> Action | None:
    member, wanted = ring.view.member(name), resources.wanted_settings(ring, name)
    if not member.pilot or orders(member).revision == digest(wanted):
        return None
    changes = {"settings": wanted, "revision": digest(wanted)}
    return actions.Order(f"Giving {name} the new settings.", name, changes, "Configure")


def _cause(ring: Ring, pool: Pool, name: str) -> str:
    outdated = ring.report(name).revision not in ("", orders(ring.view.member(name)).revision)
    return _pod_cause(ring, pool, name) or ("for its new settings" if outdated else "")


def _pod_cause(ring: Ring, pool: Pool, name: str) -> str:
    return operations.pod_cause(pool, operations.active(ring.view.operations), ring.view.member(name))
