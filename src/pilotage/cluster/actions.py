"""The changes that a reconciliation can make to a cluster, as values that engines return.

The controller carries an action out, and records an Event whose reason is the name of the action's class. So
these names are public, and must not change.
"""

from collections.abc import Iterable

from msgspec import Struct

from pilotage.api.operation import OperationStatus
from pilotage.api.schema import Json
from pilotage.controller.result import Done, Wait


class Action(Struct, frozen=True):
    """One change to a cluster. `message` is the text of its Event."""

    message: str

    @property
    def reason(self) -> str:
        return type(self).__name__


class CreateVolume(Action, frozen=True):
    """Create a member's claim before its pod, because a claim template cannot change and may name an old size."""

    pool: str
    member: str


class GrowVolume(Action, frozen=True):
    """Raise the size that a member's claim requests."""

    member: str
    size: str


class SetPool(Action, frozen=True):
    """Apply a pool's StatefulSet, with the current template and this many pods. Subclasses name the cause."""

    pool: str
    replicas: int


class CreateNodePool(SetPool, frozen=True):
    """Create a pool's StatefulSet."""


class UpdateVersion(SetPool, frozen=True):
    """Put a new server image into a pool's pod template. Running pods stay as they are."""


class UpdateNodePool(SetPool, frozen=True):
    """Put any other change into a pool's pod template. Running pods stay as they are."""


class Scale(SetPool, frozen=True):
    """Change how many pods a pool has."""


class RemoveNodePool(Action, frozen=True):
    """Delete the StatefulSet of an empty pool that is no longer in the spec."""

    pool: str


class CreatePilot(Action, frozen=True):
    """Create a member's Pilot resource, with its first orders."""

    member: str


class Record(Action, frozen=True):
    """Replace the content of the cluster's record. `event` is the Event's reason. See `plan/records.py`."""

    content: str
    event: str
    routine: bool = False  # Housekeeping, under which the cluster stays Healthy.

    @property
    def reason(self) -> str:
        return self.event


class Order(Action, frozen=True):
    """Change some of a pilot's orders; a value of None withdraws one. `event` is the Event's reason."""

    member: str
    changes: Json
    event: str

    @property
    def reason(self) -> str:
        return self.event


class ClearDemote(Action, frozen=True):
    """Remove the annotation `pilotage.dev/demote` from a member's pod."""

    member: str


class ClearApplyNow(Action, frozen=True):
    """Remove the annotation `pilotage.dev/apply-now` from the cluster's resource."""


class RestartMember(Action, frozen=True):
    """Delete a member's pod, so that its StatefulSet makes a new one from the current template."""

    member: str
    now: bool = False  # Delete it with no grace period, because its node is gone.


RESTART = (
    RestartMember.__name__
)  # Also the `event` of an Order or a Record that restarts a server in its pod.


class DeleteVolume(Action, frozen=True):
    """Delete a member's claim, and with it the data."""

    member: str


class RemovePilot(Action, frozen=True):
    """Delete the Pilot resource of a member that has left the cluster."""

    member: str


class UpdateOperation(Action, frozen=True):
    """Write the status of a DatabaseOperation."""

    operation: str
    status: OperationStatus

    @property
    def reason(self) -> str:
        return f"Operation{self.status.phase}"


Outcome = Action | Wait | Done  # The result of a whole plan.
Step = Action | Wait | None  # The result of one part of a plan. None means that it has nothing to do.


def first(steps: Iterable[Step]) -> Step:
    """Return the first action among the steps, or else the first wait, or else None."""
    found = [step for step in steps if step]
    return next((step for step in found if isinstance(step, Action)), found[0] if found else None)


def destroys(action: Action) -> bool:
    """Return whether the action can remove or stop something. If so, uncached reads must call for it too."""
    removes = isinstance(action, DeleteVolume | RemovePilot | RemoveNodePool | Scale)
    return removes or action.reason == RESTART
