"""The rolling restart: bringing members to a new pod spec or new settings, one at a time.

A member is restarted for one of these causes, which `Rollout.cause` puts into the Event:

- a new pod spec: image, port, resources, podTemplate or a backup claim (see `workload.revision`);
- a restart operation;
- settings that its server takes up only when it starts;
- a cause of the engine's own: a MySQL pilot too old for `replicaOf`, or a Cassandra pod with another node's address.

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
from typing import Final, Literal, NamedTuple

from pilotage.api.operation import DatabaseOperation
from pilotage.api.schema import Json
from pilotage.cluster.actions import Action, Order, RestartMember, Step
from pilotage.cluster.engine import Pool
from pilotage.cluster.plan import nodepools, operations
from pilotage.cluster.resources import workload
from pilotage.cluster.view import Member
from pilotage.controller.result import Wait

NEW_SETTINGS = "for its new settings"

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


class Rollout(ABC):
    """One reconciliation's decisions about the rolling restart.

    An engine's plan calls `update_broken` early and `update_next` late. Its subclass supplies the methods from
    `broken` on. `members` are those that take part, in the order that settles a tie of `rank`.
    """

    def __init__(
        self, pools: Iterable[Pool], members: Sequence[Member], operation: DatabaseOperation | None
    ) -> None:
        self._pools = {pool.set_name: pool for pool in pools}
        self._members = members
        self._operation = operation

    def update_broken(self) -> Action | None:
        """Give a member that does not run its new settings or pod, whatever the health of the others.

        So reverting a bad edit always heals the cluster.
        """
        for member, reconfigure, cause, symptom in self.broken():
            if reconfigure and (order := self.configure(member)):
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
        return step or self.restart(member)

    def outdated(self) -> list[Member]:
        """Return the members that need new settings or a restart."""
        return [member for member in self._members if self.configure(member) or self.cause(member)]

    def next_member(self) -> Member | None:
        """Return the outdated member that goes first. No other overtakes it while it waits."""
        return min(self.outdated(), key=self.rank, default=None)

    def cause(self, member: Member) -> str:
        """Return why the member needs a restart, as the end of a sentence, or "" if it needs none."""
        return self.pod_cause(member) or self.settings_cause(member)

    def pod_cause(self, member: Member) -> str:
        """Return why the member needs a new pod whatever its settings, or "" if it does not."""
        pool = self._pools.get(nodepools.set_of(member.name))
        if member.pod and pool and member.revision != workload.revision(pool):
            return "for its new pod spec"
        return "as was asked" if operations.restarting(self._operation, member) else ""

    def configure(self, member: Member) -> Action | None:
        """Return the order that gives the member the spec's settings, or None if it has them."""
        if not member.pilot or not (changes := self.new_settings(member)):
            return None
        return Order(f"Giving {member.name} the new settings.", member.name, changes, "Configure")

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

    def before_restart(self, member: Member) -> Step | Hold:
        """Return what must happen after the member has its settings and before it restarts, if anything."""
        return None

    def why_going(self, member: Member) -> Wait | None:
        """Return the Wait for an outdated member that is `going`. With None, the engine's plan goes on."""
        return None
