"""Restarts members, for a new pod spec, for new settings, or because a user asked.

With three replicas, QUORUM survives one node being down, and not two. A pod that is Ready is not proof
enough that its node is back, since the others may not see it yet. And settings that all members shared would
stop every node that happened to restart while they were bad, so each member has its own, in its orders.

Invariant: a node that works is reconfigured or restarted only while all the others see one another up.

Example: a user gives a ring of three a setting that Cassandra refuses.

1. a-2 is given the setting, and is restarted. Its server does not start.
2. a-1 and a-0 wait for it, and keep the old settings even if their pods are deleted meanwhile.
3. The user reverts the edit. a-2 does not run, so no gate protects it: it gets the old settings at once.
"""

from collections.abc import Sequence

from pilotage.api.reasons import Reason
from pilotage.cluster import actions
from pilotage.cluster.actions import Action
from pilotage.cluster.engine import Pool
from pilotage.cluster.plan import operations
from pilotage.controller.applied_hash import digest
from pilotage.controller.result import Wait
from pilotage.engines.cassandra.operator import gates, resources
from pilotage.engines.cassandra.operator.state import Ring, orders


def update_broken(ring: Ring, built: Sequence[Pool]) -> Action | None:
    """Give a member that does not run the new spec at once, so that reverting a bad edit always heals.

    This also restarts a pod whose address belongs to another node, so that it gets a new one.
    """
    task = ring.record.task
    for pool in built:
        for name in pool.members:
            member = ring.view.member(name)
            entering = bool(task and task.member == name)
            idle = not entering and (name not in ring.nodes or name in ring.lost)
            # With only a sidecar broken, the server works, and is protected like any other.
            stopped = member.broken and not (
                ring.report(name).sight.mode and member.pod and member.pod.runs(pool.server.container)
            )
            if (idle or (member.stuck and stopped)) and (order := _order_settings(ring, name)):
                return order
            if member.leaving or member.claim_deleted or not member.pod:
                continue
            if ring.report(name).address_taken:
                return actions.RestartMember(f"Restarting {name}, whose address is another node's.", name)
            if (idle or stopped) and (cause := _pod_cause(ring, pool, name)):
                return actions.RestartMember(f"Restarting {name}, which does not run, {cause}.", name)
    return None


def outdated(ring: Ring, built: Sequence[Pool]) -> dict[str, Pool]:
    """Return the members that need new settings or a restart, in order, each with its pool.

    Any that is down already comes first. The rest go rack by rack, and datacenter by datacenter.
    """
    found = {
        name: pool
        for pool in built
        for name in reversed(pool.members)
        if name in ring.nodes and (_order_settings(ring, name) or _restart_cause(ring, pool, name))
    }

    def rank(name: str) -> tuple[bool, bool, str, str]:
        place = ring.nodes[name].place
        return ring.is_up(name), ring.view.member(name).ready, place.datacenter, place.rack

    return {name: found[name] for name in sorted(found, key=rank)}


def roll(ring: Ring, built: Sequence[Pool]) -> Action | Wait | None:
    """Reconfigure or restart the first outdated member, once the ring can spare it."""
    members = outdated(ring, built)
    if not members:
        return None
    name, pool = next(iter(members.items()))
    member = ring.view.member(name)
    if member.leaving:
        return Wait(Reason.POD_STOPPING, f"Waiting for {name} to drain and shut down.")
    if member.claim_deleted:
        return Wait(Reason.VOLUME_DELETING, f"The claim of {name} was deleted: delete its pod to replace it.")
    restart = actions.RestartMember(f"Restarting {name} {_restart_cause(ring, pool, name)}.", name)
    return gates.stop_blocked(ring, name) or _order_settings(ring, name) or restart


def _order_settings(ring: Ring, name: str) -> Action | None:
    """Order the settings that the spec asks for, unless the member has them."""
    member = ring.view.member(name)
    wanted = resources.wanted_settings(ring, name)
    if not member.pilot or orders(member).revision == digest(wanted):
        return None
    changes = {"settings": wanted, "revision": digest(wanted)}
    return actions.Order(f"Giving {name} the new settings.", name, changes, "Configure")


def _restart_cause(ring: Ring, pool: Pool, name: str) -> str:
    """Say why a member needs a restart, if it does, as the end of a sentence."""
    if cause := _pod_cause(ring, pool, name):
        return cause
    if ring.report(name).revision not in ("", orders(ring.view.member(name)).revision):
        return "for its new settings"
    return ""


def _pod_cause(ring: Ring, pool: Pool, name: str) -> str:
    return operations.pod_restart_cause(pool, operations.active(ring.view.operations), ring.view.member(name))
