"""What the backup controller plans for one cluster, as the cluster controller sees it."""

from datetime import datetime
from typing import Literal

from msgspec import Struct

from pilotage.api.schema import Json, Kind
from pilotage.controller.result import Wait


class Write(Struct, frozen=True):
    """One planned write to the API. `ensure` is `Writer.ensure`, for objects that the cluster owns."""

    verb: Literal["ensure", "create", "patch", "status", "delete"]
    kind: Kind
    body: Json


class Event(Struct, frozen=True):
    """A planned Kubernetes Event on the cluster."""

    severity: Literal["Normal", "Warning"]
    reason: str
    message: str


class BackupPlan(Struct, frozen=True, kw_only=True):
    """The writes for a cluster's schedules, backups and restore, and what they mean for the cluster.

    None of the writes disturbs a member.
    """

    steps: tuple[Write | Event, ...] = ()  # In the order in which they are applied.
    hold: Wait | None = None  # Why the cluster must take no action yet, such as creating a pod.
    restoring: Wait | None = None  # How far an unfinished restore has come.
    status: Json = {}  # More fields for the cluster's status. None takes one out.
    requeue_at: datetime | None = None
