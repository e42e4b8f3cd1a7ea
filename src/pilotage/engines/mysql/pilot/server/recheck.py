"""Deciding when to read a server's accounts, databases or events again.

A client cannot change them without a transaction in the binlog. So a server that commits nothing but heartbeats
is asked seldom, and an idle pilot uses little CPU.
"""

import math
import time

from pilotage.engines.mysql.gtid import GtidSet

# Seconds between reads when nothing is written. Only the pod's superuser can change things past the binlog.
LONGEST = 30.0


class Recheck:
    """Remembers when one task last read the server, and what had been written by then."""

    def __init__(self) -> None:
        self._read_at = -math.inf
        self._written: GtidSet | None = None

    def due(self, written: GtidSet, shortest: float) -> bool:
        """Return whether to read now, and if so take it as read. Reads are at least `shortest` seconds apart."""
        waited = time.monotonic() - self._read_at
        if waited < shortest or (written == self._written and waited < LONGEST):
            return False
        self._read_at, self._written = time.monotonic(), written
        return True

    def repeat(self) -> None:
        """Note a read that has just ended, and that must be repeated even if nothing more is written."""
        self._read_at, self._written = time.monotonic(), None
