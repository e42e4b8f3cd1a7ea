"""The record of a ring: who is in it, whose turn it is, and what is still owed."""

from typing import Literal

from pilotage.api.schema import Model
from pilotage.engines.cassandra.orders import Place, Task

FORMAT = 1

# building: its nodes join. filling: its data streams in. closing: it goes, whatever the spec says by then.
Stage = Literal["building", "filling", "serving", "closing"]


class Node(Model, frozen=True, kw_only=True):
    host_id: str
    volume: str
    place: Place
    repaired: str = ""  # When the last repair of its primary ranges began.


class Memory(Model, frozen=True, kw_only=True):
    format: int  # No default, so that it is always written.
    serial: int = 0
    nodes: dict[str, Node] = {}  # By member.
    datacenters: dict[str, Stage] = {}
    task: Task | None = None  # One for the whole ring: this is the one-at-a-time rule.
    owed: tuple[Task, ...] = ()
    released: tuple[str, ...] = ()  # Members outside the ring, whose volumes may be deleted.
    founded: str = ""
    accounts: str = ""  # The digest of those in force. Until there is one, the default login works.
    compatibility: str = ""  # Empty for Cassandra 4's formats.
    upgrade: str = ""  # The series that the ring is moving to.
    snapshot: str = ""  # The tag of the snapshots taken before it.


BLANK = Memory(format=FORMAT)
