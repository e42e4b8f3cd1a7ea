"""The record of a ring: its nodes, the task in progress, and the tasks that are still owed."""

from typing import Literal

from pilotage.api.schema import Model
from pilotage.engines.cassandra.orders import OtherBackup, Place, Task

FORMAT = 1

# building: its nodes join. filling: its data streams in. closing: it goes, whatever the spec says by then.
Stage = Literal["building", "filling", "serving", "closing"]


class RingNode(Model, frozen=True, kw_only=True):
    """A node of the ring, and the ID of the volume that holds its data."""

    host_id: str
    volume: str
    place: Place
    repaired: str = ""  # When the last repair of its primary ranges began.
    survivors: tuple[str, ...] = ()  # Once it is lost: the members that have repaired its ranges since.
    share: str = ""  # What a restore put on its volume: see `Volume.share`.


class Record(Model, frozen=True, kw_only=True):
    """What the operator remembers of a ring, in the ConfigMap BASE-record.

    `Ring.update_record` changes it.
    """

    format: int  # No default, so that it is always written.
    serial: int = 0  # Rises with every change.
    nodes: dict[str, RingNode] = {}  # By member.
    datacenters: dict[str, Stage] = {}
    task: Task | None = None  # One for the whole ring: this is the one-at-a-time rule.
    owed: tuple[Task, ...] = ()  # Tasks that are still to be assigned, in order.
    released: tuple[str, ...] = ()  # Members outside the ring, whose volumes may be deleted.
    founded: str = ""  # When the first node joined.
    accounts: str = ""  # The digest of those in force. Until there is one, the default login works.
    compatibility: str = ""  # The storage_compatibility_mode to run with. Empty for Cassandra 4's formats.
    upgrade: str = ""  # The series that the ring is moving to.
    snapshot: str = ""  # The tag of the snapshots taken before it.
    restore_step: str = ""  # The step that a restore has come to: see `restore_steps`.
    other_backups: tuple[OtherBackup, ...] = ()  # Those of other sites that it loads too.


BLANK = Record(format=FORMAT)
