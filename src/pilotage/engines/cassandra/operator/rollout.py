"""Cassandra's part of the rolling restart, which is in `cluster/plan/rollout.py`.

With three replicas, QUORUM survives one node being down, and not two. A pod that is Ready is not proof
enough that its node is back, since the others may not see it yet. The pilot drains a node before it stops.

Invariant: a node that works is reconfigured or restarted only while all the others see one another up.
"""

from collections.abc import Iterator, Sequence

from pilotage.api.reasons import Reason
from pilotage.api.schema import Json
from pilotage.cluster.actions import RESTART, Order, Step
from pilotage.cluster.engine import Pool
from pilotage.cluster.plan.operations import active
from pilotage.cluster.plan.rollout import (
    NEW_SETTINGS,
    Broken,
    Rollout,
    has_current_pilot,
    restarting_in_pod,
)
from pilotage.cluster.view import Member
from pilotage.controller.applied_hash import digest
from pilotage.controller.result import Wait
from pilotage.engines.cassandra import dynamic, settings
from pilotage.engines.cassandra.operator import equivalence, gates, resources, upgrade
from pilotage.engines.cassandra.operator.state import Ring, orders


class CassandraRollout(Rollout):
    """The rolling restart of a ring's nodes."""

    def __init__(self, ring: Ring, built: Sequence[Pool]) -> None:
        nodes = [name for pool in built for name in reversed(pool.members) if name in ring.nodes]
        members = [ring.view.member(name) for name in nodes]
        super().__init__(ring.view, built, members, active(ring.view.operations))
        self._ring = ring
        self._built = built

    def broken(self) -> Iterator[Broken]:
        """Update a member that is outside the ring, or whose server does not run.

        Also restart a pod whose address belongs to another node, so that it gets a new one.
        """
        ring = self._ring
        task = ring.record.task
        for pool in self._built:
            for name in pool.members:
                member = ring.view.member(name)
                entering = bool(task and task.member == name)
                idle = not entering and (name not in ring.nodes or name in ring.lost)
                # With only a sidecar broken, the server works, and is protected like any other.
                stopped = member.broken and not (
                    ring.report(name).sight.mode and member.pod and member.pod.runs(pool.server.container)
                )
                reconfigure = idle or (member.stuck and stopped)
                if ring.report(name).address_taken:
                    yield Broken(member, reconfigure, "whose address is another node's", symptom="")
                elif idle or stopped:
                    yield Broken(member, reconfigure, self.pod_cause(member))

    def new_settings(self, member: Member) -> Json | None:
        wanted = resources.wanted_settings(self._ring, member.name)
        given, revision = orders(member), digest(wanted)
        if given.revision == revision or equivalence.same(wanted, given.settings):
            return None
        return _settings_order(wanted)

    def live_settings(self, member: Member) -> Json | None:
        if not self.new_settings(member) or not has_current_pilot(member):
            return None
        given = orders(member).settings
        live = dynamic.without_restart(given, resources.wanted_settings(self._ring, member.name))
        return None if equivalence.same(live, given) else _settings_order(live)

    def settings_cause(self, member: Member) -> str:
        running = self._ring.report(member.name).revision
        return "" if running in ("", orders(member).revision) else NEW_SETTINGS

    def must_finish(self, member: Member) -> bool:
        """Also finish a change of the storage format: the tasks that follow it need every node to have it."""
        ring = self._ring
        given = orders(member).settings.get(settings.COMPATIBILITY, "")
        started_with = ring.report(member.name).volume.compatibility
        reformatting = given != upgrade.compatibility(ring) or (
            self.settings_cause(member) and started_with != given
        )
        return super().must_finish(member) or bool(
            ring.record.compatibility and ring.record.upgrade and reformatting
        )

    def deferred(self) -> tuple[str, ...]:
        """Add the steps of an upgrade that have yet to begin."""
        ring = self._ring
        unfinished = ring.view.window_closed and upgrade.format_is_behind(ring)
        return (*super().deferred(), *(["the new storage format"] if unfinished else []))

    def rank(self, member: Member) -> tuple[bool, bool, str, str]:
        """Put any node that is down already first. The rest go rack by rack, and datacenter by datacenter."""
        place = self._ring.nodes[member.name].place
        return self._ring.is_up(member.name), member.ready, place.datacenter, place.rack

    def gate(self, member: Member) -> Wait | None:
        return gates.stop_blocked(self._ring, member.name)

    def restart_server(self, member: Member, message: str) -> Step:
        """Order the restart once the pilot has set what it can, and the server still lacks some settings."""
        if orders(member).restart:
            return restarting_in_pod(member)
        if not member.answered:
            return Wait(Reason.ORDERS_PENDING, f"Waiting for {member.name} to take its new settings.")
        return Order(message, member.name, {"restart": True}, RESTART)

    def why_going(self, member: Member) -> Wait:
        """Always wait, so that no task begins while the rolling restart is unfinished."""
        if member.leaving:
            return Wait(Reason.POD_STOPPING, f"Waiting for {member.name} to drain and shut down.")
        return Wait(
            Reason.VOLUME_DELETING, f"The claim of {member.name} was deleted: delete its pod to replace it."
        )


def _settings_order(wanted: Json) -> Json:
    """Return the changes to a member's orders that give it these settings, and withdraw any earlier restart."""
    return {"settings": wanted, "revision": digest(wanted), "restart": None}
