"""What a pass can end in. An action is a value, and is recorded in an Event that bears its name."""

from collections.abc import Iterable

from msgspec import Struct

from pilotage.api.operation import OperationStatus
from pilotage.api.schema import Json
from pilotage.controller.result import Done, Wait


class Action(Struct, frozen=True):
    message: str

    @property
    def reason(self) -> str:
        return type(self).__name__


class CreateVolume(Action, frozen=True):
    """Before its pod, because a claim template cannot change and may name an old size."""

    pool: str
    member: str


class GrowVolume(Action, frozen=True):
    member: str
    size: str


class SetPool(Action, frozen=True):
    """Apply a pool's StatefulSet, with the current template and this many pods."""

    pool: str
    replicas: int


class CreateNodePool(SetPool, frozen=True):
    pass


class UpdateVersion(SetPool, frozen=True):
    pass


class UpdateNodePool(SetPool, frozen=True):
    pass


class Scale(SetPool, frozen=True):
    pass


class RemoveNodePool(Action, frozen=True):
    pool: str


class CreatePilot(Action, frozen=True):
    member: str


class Record(Action, frozen=True):
    """Replace the cluster's record. See `record`."""

    content: str
    event: str
    routine: bool = False  # Housekeeping, under which the cluster stays Healthy.

    @property
    def reason(self) -> str:
        return self.event


class Order(Action, frozen=True):
    """Change some of a pilot's orders. None withdraws one."""

    member: str
    changes: Json
    event: str

    @property
    def reason(self) -> str:
        return self.event


class ClearDemote(Action, frozen=True):
    member: str


class RestartMember(Action, frozen=True):
    member: str
    now: bool = False  # Without waiting for its node, which is gone.


class DeleteVolume(Action, frozen=True):
    member: str


class RemovePilot(Action, frozen=True):
    member: str


class UpdateOperation(Action, frozen=True):
    operation: str
    status: OperationStatus

    @property
    def reason(self) -> str:
        return f"Operation{self.status.phase}"


Outcome = Action | Wait | Done
Step = Action | Wait | None


def first(steps: Iterable[Step]) -> Step:
    """The first action, or else the first wait."""
    found = [step for step in steps if step]
    return next((step for step in found if isinstance(step, Action)), found[0] if found else None)


def destroys(action: Action) -> bool:
    """Such an action is taken only if uncached reads call for it too."""
    return isinstance(action, RestartMember | DeleteVolume | RemovePilot | RemoveNodePool | Scale)
