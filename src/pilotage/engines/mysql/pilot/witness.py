"""Detects a volume that went back in time under a running pod."""

from pathlib import Path

from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.protocol.facts import Server


class Witness:
    """Keeps what mysqld last held in a file in the pod's memory, which outlives a restart of the container."""

    def __init__(self, file: Path) -> None:
        self._file, self._draft = file, file.with_suffix(".draft")

    def record(self, server: Server) -> None:
        self._draft.write_bytes(f"{server.uuid} {server.holds}".encode())
        self._draft.replace(self._file)

    def contradicts(self, server: Server) -> bool:
        """Whether this server lacks something that it held before. A rewind and a clone give it a new UUID."""
        uuid, _, holds = (self._file.read_text() if self._file.exists() else "").partition(" ")
        return uuid == server.uuid and not GtidSet.parse(holds) <= server.holds
