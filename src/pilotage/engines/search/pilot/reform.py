"""A member's part in a forced recovery: running the server's own tool on its volume. See `operator/recovery.py`.

Invariant: a volume goes through each recovery once. A second `unsafe-bootstrap` would make yet another cluster, and
a second `detach-cluster` would erase a vote in the new one. So the volume gets a note with the recovery's ID.
"""

import logging
from pathlib import Path

import msgspec

from pilotage.api import stored
from pilotage.api.schema import Model
from pilotage.engines.search.orders import Orders, Reform
from pilotage.engines.search.pilot.keystore import Tool
from pilotage.errors import Refusal
from pilotage.pilot import durable

log = logging.getLogger(__name__)

NOTE = "pilotage-recovery.json"
FORMAT = 1


class Note(Model, frozen=True, kw_only=True):
    """The last recovery that a volume has been through."""

    format: int
    id: str


class Reformer:
    """Prepares the volume for a recovered cluster, while its server is stopped."""

    def __init__(self, data: Path, tool: Tool) -> None:
        self._data = data
        self._tool = tool
        self.done = ""
        """The ID of the recovery that the volume has been through, once an order has named it."""

    def due(self, orders: Orders, joined: str) -> Reform | None:
        """Return the order that the volume has yet to carry out now, if any, or raise Refusal.

        `joined` is the UUID of the cluster in which the server has a master now, or "".
        """
        reform = orders.reform
        if not reform or reform.id == self.done:
            return None
        if self._noted() == reform.id:
            self.done = reform.id
            return None
        if reform.lead:
            return None if joined == reform.former else reform  # The quorum has come back.
        if orders.uuid == reform.former:
            return None
        if joined == orders.uuid:  # Its volume was empty.
            self._note(reform)
            return None
        return reform

    async def carry_out(self, reform: Reform) -> None:
        """Run the tool, or raise Refusal."""
        command = "unsafe-bootstrap" if reform.lead else "detach-cluster"
        if (
            reform.lead
            or any(self._data.glob("_state/segments_*"))
            or any(self._data.glob("nodes/0/_state/segments_*"))
        ):
            log.warning("Running %s, for a forced recovery", command)
            if failure := await self._tool(command):
                raise Refusal(f"{command} failed: {failure}")
        self._note(reform)

    def _noted(self) -> str:
        path = self._data / NOTE
        return stored.decode(path.read_bytes(), Note, FORMAT, str(path)).id if path.exists() else ""

    def _note(self, reform: Reform) -> None:
        durable.write(self._data / NOTE, msgspec.json.encode(Note(format=FORMAT, id=reform.id)))
        self.done = reform.id
