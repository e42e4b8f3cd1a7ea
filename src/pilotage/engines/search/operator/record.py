"""The record of a search cluster: its identity, and every intent that must outlive the operator."""

from typing import Any

from msgspec.structs import replace

from pilotage.api.schema import Model
from pilotage.cluster.actions import Record
from pilotage.cluster.plan import records
from pilotage.engines.search.orders import Steering

FORMAT = 1


class Turn(Model, frozen=True, kw_only=True):
    """One member's restart, from before its pod is deleted until a new one has joined."""

    member: str
    pod: str
    hold: bool


class Memory(Model, frozen=True, kw_only=True):
    format: int
    serial: int = 0  # Rises with every change, so that a survey shows which one it answers.
    uuid: str = ""
    bootstrap: tuple[str, ...] = ()  # The first masters. Dropped for good once there is a UUID.
    draining: tuple[str, ...] = ()
    unvoted: str = ""
    released: str = ""  # Seen to be drained: its pod and its volume may go.
    turn: Turn | None = None

    @property
    def steering(self) -> Steering:
        hold = bool(self.turn and self.turn.hold)
        return Steering(serial=self.serial, draining=self.draining, unvoted=self.unvoted, hold=hold)

    def change(self, event: str, message: str, **changes: Any) -> Record:
        return records.write(replace(self, **{"serial": self.serial + 1} | changes), event, message)
