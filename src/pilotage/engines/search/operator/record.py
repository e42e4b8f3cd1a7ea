"""The record of a search cluster: its identity, and every intent that must outlive the operator."""

from typing import Any

from msgspec.structs import replace

from pilotage.api.schema import Model
from pilotage.cluster import actions
from pilotage.cluster.plan import records
from pilotage.engines.search.orders import Steering

FORMAT = 1


class Restart(Model, frozen=True, kw_only=True):
    """One member's restart, from before its server stops until a new one has joined."""

    member: str
    pod: str  # The UID of the pod that it had.
    hold: bool  # Its shards wait for it, and are not rebuilt elsewhere.
    in_pod: bool = False  # Its pilot has been ordered to restart the server, so the pod stays.


class Recovery(Model, frozen=True, kw_only=True):
    """A forced recovery, until every volume of the former cluster has joined the new one. See `recovery.py`."""

    id: str  # The UID of its operation.
    former: str  # The cluster's UUID before it.
    lead: str  # The member whose cluster state goes on.
    claims: dict[str, str]  # For each member that has yet to join, the UID of its claim.


class Record(Model, frozen=True, kw_only=True):
    """What the operator keeps in the ConfigMap `BASE-record`."""

    format: int
    serial: int = 0  # Rises with every change, so that a survey shows which one it answers.
    uuid: str = ""
    bootstrap: tuple[str, ...] = ()  # The first masters. Dropped for good once there is a UUID.
    draining: tuple[str, ...] = ()
    unvoted: str = ""  # The master to take out of the voting configuration.
    released: str = ""  # Seen to be drained: its pod and its volume may go.
    turn: Restart | None = None  # The restart in progress.
    recovery: Recovery | None = None

    @property
    def steering(self) -> Steering:
        """The part of the record that the elected master's pilot applies."""
        hold = bool(self.turn and self.turn.hold)
        return Steering(serial=self.serial, draining=self.draining, unvoted=self.unvoted, hold=hold)

    def change(self, event: str, message: str, **changes: Any) -> actions.Record:
        """Return the action that writes these changes with the next serial. `event` is its Event's reason."""
        return records.write(replace(self, **{"serial": self.serial + 1} | changes), event, message)
