"""The rolling restart: bringing members to a new pod spec or new settings, one at a time.

A member is restarted for one of these causes, which `Rollout.cause` puts into the Event:

- a new pod spec: image, port, resources, podTemplate or a backup claim (see `workload.revision`);
- a restart operation;
- a volume whose file system grows only in a new pod (see `observe/resizing.py`);
- settings that its server takes up only when it starts;
- a cause of the engine's own: a MySQL pilot too old for `replicaOf`, or a Cassandra pod with another node's address.

For settings alone, a search or Cassandra server is restarted inside its pod. Otherwise the pod is deleted.

While the maintenance window is closed, a member that works is restarted only by a restart operation, or to
finish an upgrade that cannot stay half done. So a rollout stops between two members. See `maintenance.py`.

Beyond the rollout, pods go with an eviction, a shrink or `spec.stopped`, and a pod is deleted to free a claim that
is being deleted, as by `pilotage replace` (`operations.py:free_volume`). What `kubectl get pods` counts as
RESTARTS is another thing: the kubelet restarts the container when its pilot dies or stops answering probes. A
server that crashes or hangs is started again by its pilot, in the same container.

Invariant: a member that works is reconfigured or restarted only when the engine's gate says that the cluster can
spare it. A gate needs the other members to be well, so each member waits until the one before it is back.

Example: a user gives three members a setting that the server refuses.

1. `update_next` gives a-2 the setting, and then restarts it. Its server does not start.
2. The gate holds a-1 and a-0. Each has its own settings, in its orders, so they keep the old ones even if their
   pods are deleted meanwhile.
3. The user reverts the edit. a-2 does not run, so `update_broken` gives it the old settings with no gate.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterable, Sequence
from typing import Any, Final, Literal, NamedTuple

from pilotage.api import units
from pilotage.api.operation import DatabaseOperation
from pilotage.api.reasons import Reason
from pilotage.api.schema import Json
from pilotage.cluster.actions import Action, Order, RestartMember, Step
from pilotage.cluster.engine import Pool
from pilotage.cluster.plan import maintenance, nodepools, operations
from pilotage.cluster.resources import workload
from pilotage.cluster.view import Member, View
from pilotage.controller.result import Wait

NEW_SETTINGS = "for its new settings"
NEW_POD_SPEC = "for its new pod spec"
NEW_MOUNT = "for its file system to grow"
ASKED = "as was asked"

# Holds the rollout and gives no reason, so that a later step of the engine's plan may act or give one.
Hold = Literal["hold"]
HOLD: Final = "hold"


class Broken(NamedTuple):
    """What may be done to a member with no gate, because it does not run."""

    member: Member
    reconfigure: bool  # Give it the new settings, if there are any.
    cause: str  # Restart it for this cause, unless it is empty.
    symptom: str = "which does not run"  # Comes before the cause in the message.


def going(member: Member) -> bool:
    """Return whether the member's pod or claim is being deleted. A restart would add nothing, or lose the volume."""
    return member.leaving or member.claim_deleted


def has_current_pilot(member: Member) -> bool:
    """Return whether the member's pilot knows every order of this release. See `workload.PILOT_LEVEL`."""
    return member.pod is not None and workload.pilot_level(member.pod.metadata.annotations) >= 3


def restarting_in_pod(member: Member) -> Wait:
    """Return the Wait for a member whose pilot has yet to carry out the order to restart its server."""
    return Wait(Reason.ORDERS_PENDING, f"Waiting for {member.name} to restart its server.")


def _order(member: Member, changes: Json | None) -> Order | None:
    if not changes:
        return None
    return Order(f"Giving {member.name} the new settings.", member.name, changes, "Configure")


def _listed(names: Sequence[str]) -> str:
    return ", ".join(sorted(names)) if len(names) <= 5 else f"{len(names)} members"


class Rollout(ABC):
    """One reconciliation's decisions about the rolling restart.

    An engine's plan calls `update_broken` early and `update_next` late. Its subclass supplies the methods from
    `broken` on. `members` are those that take part, in the order that settles a tie of `rank`.
    """

    def __init__(
        self,
        view: View[Any],
        pools: Iterable[Pool],
        members: Sequence[Member],
        operation: DatabaseOperation | None,
    ) -> None:
        self._view = view
        self._pools = {pool.set_name: pool for pool in pools}
        self._members = members
        self._operation = operation

    def update_broken(self) -> Action | None:
        """Give a member that does not run its new settings or pod, whatever the health of the others.

        So reverting a bad edit always heals the cluster.
        """
        for member, reconfigure, cause, symptom in self.broken():
            if reconfigure and (order := self._configure_broken(member)):
                return order
            if cause and not going(member):
                clauses = ", ".join(filter(None, (member.name, symptom, cause)))
                return RestartMember(f"Restarting {clauses}.", member.name)
        return None

    def update_next(self) -> Step:
        """Return the next step for the first outdated member, or None if there is no such member."""
        member = self.next_member()
        return self.update(member) if member else None

    def update(self, member: Member) -> Step:
        """Return the next step for an outdated member: wait at the gate, reconfigure, prepare, and last restart."""
        if going(member):
            return self.why_going(member)
        step = self.gate(member) or self.configure(member) or self.before_restart(member)
        if step == HOLD:
            return None
        if not step and not self.pod_cause(member) and has_current_pilot(member):
            step = self.restart_server(
                member, f"Restarting the server of {member.name} {self.cause(member)}."
            )
        return step or self.restart(member)

    def outdated(self) -> list[Member]:
        """Return the members that need new settings or a restart."""
        return [member for member in self._members if self.configure(member) or self.cause(member)]

    def next_member(self) -> Member | None:
        """Return the outdated member that goes first. No other overtakes it while it waits."""
        return min(self.outdated(), key=self.rank, default=None)

    def cause(self, member: Member) -> str:
        """Return why the member needs a restart, as the end of a sentence, or "" if it needs none."""
        if self.waits(member):
            return self.urgent_cause(member)
        return self.pod_cause(member) or self.settings_cause(member)

    def waits(self, member: Member) -> bool:
        """Return whether the changes that would restart this member wait for the maintenance window."""
        return self._view.window_closed and not self.must_finish(member)

    def deferred(self) -> tuple[str, ...]:
        """Describe the restarts that wait for the maintenance window, for the status."""
        waiting = [member for member in self._members if member.pod and self.waits(member)]
        pods = [
            member.name
            for member in waiting
            if member.revision != workload.revision(self._pools[nodepools.set_of(member.name)])
        ]
        settings = [
            member.name
            for member in waiting
            if member.pilot and (self.new_settings(member) or self.settings_cause(member))
        ]
        groups = {"a new pod spec": pods, "new settings": settings}
        return tuple(f"{change} for {_listed(names)}" for change, names in groups.items() if names)

    def urgent_cause(self, member: Member) -> str:
        """Return why the member needs a restart that does not wait for the maintenance window, or ""."""
        return ASKED if operations.restarting(self._operation, member) else ""

    def pod_cause(self, member: Member) -> str:
        """Return why the member needs a new pod whatever its settings, or "" if it does not."""
        pool = self._pools.get(nodepools.set_of(member.name))
        if member.pod and pool and member.revision != maintenance.next_revision(self._view, pool):
            return NEW_POD_SPEC
        return self.urgent_cause(member) or (NEW_MOUNT if member.name in self._view.remounts else "")

    def configure(self, member: Member) -> Action | None:
        """Return the order that gives the member the spec's settings, or None if it has them."""
        if not member.pilot:
            return None
        return _order(member, self.live_settings(member) if self.waits(member) else self.new_settings(member))

    def _configure_broken(self, member: Member) -> Action | None:
        """Return the same for a member that does not run.

        One that is only starting gets no settings that wait, unless another member runs with them.
        """
        proven = any(
            other.healthy and not self.new_settings(other) and not self.settings_cause(other)
            for other in self._members
            if self._view.window_closed and nodepools.set_of(other.name) == nodepools.set_of(member.name)
        )
        if member.pilot and (member.stuck or proven):
            return _order(member, self.new_settings(member))
        return self.configure(member)

    def restart(self, member: Member) -> Action:
        """Return the action that deletes the member's pod, with the cause in its message."""
        return RestartMember(f"Restarting {member.name} {self.cause(member)}.", member.name)

    # What an engine supplies.

    @abstractmethod
    def broken(self) -> Iterable[Broken]:
        """Say, member by member, what may be done with no gate."""

    @abstractmethod
    def new_settings(self, member: Member) -> Json | None:
        """Return the changes to the member's orders that give it the spec's settings, or None if it has them."""

    @abstractmethod
    def settings_cause(self, member: Member) -> str:
        """Return why the member's settings need a restart, such as NEW_SETTINGS, or "" if they need none."""

    @abstractmethod
    def rank(self, member: Member) -> tuple[int | str, ...]:
        """Return the key by which outdated members are ordered. The lowest goes first."""

    @abstractmethod
    def gate(self, member: Member) -> Wait | Hold | None:
        """Return why the cluster cannot spare the member now, or None if it can."""

    def live_settings(self, member: Member) -> Json | None:
        """Return the part of `new_settings` that needs no restart, and so waits for no maintenance window."""
        return None

    def must_finish(self, member: Member) -> bool:
        """Return whether the member is behind in an upgrade that goes on after the maintenance window.

        By default, it is if another member has run a later release series. Servers of two series cannot copy
        data to each other, so a lost volume could not be repaired.
        """
        running = units.version(member.report.version if member.report else "")
        return bool(running) and running[:2] < units.version(self._view.identity.version)[:2]

    def before_restart(self, member: Member) -> Step | Hold:
        """Return what must happen after the member has its settings and before it restarts, if anything."""
        return None

    def restart_server(self, member: Member, message: str) -> Step:
        """Return the step that restarts the member's server inside its pod. With None, the pod is deleted."""
        return None

    def why_going(self, member: Member) -> Wait | None:
        """Return the Wait for an outdated member that is `going`. With None, the engine's plan goes on."""
        return None
