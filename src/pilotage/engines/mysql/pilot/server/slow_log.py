"""Passing mysqld's slow log on to the pod's log. mysqld writes it only to a regular file."""

import asyncio
import contextlib
import logging
import os
import re
import sys
from pathlib import Path

from pilotage.engines.mysql.pilot.observation import Observation
from pilotage.engines.mysql.pilot.server import options

log = logging.getLogger(__name__)

PERIOD = 0.25  # Seconds between reads while entries come.
MAX_READ_BYTES = 256 * 1024  # So that a flood does not hold up the pilot's heartbeat.
MAX_FILE_BYTES = 8 * options.MIB
MAX_ENTRY_BYTES = 16 * 1024
_OURS = re.compile(rb"^# User@Host: (?:pilotage_(?:pilot|replica_\d+)\[|skip-grants user\[)", re.MULTILINE)
_ENTRY = re.compile(rb"^(?=# Time: \d{4}-)", re.MULTILINE)
# mysqld hides the passwords in statements that it parsed, but not their hashes, or a statement in a string.
_SECRET = re.compile(rb"\b(IDENTIFIED\s+(?:BY|WITH)|SET\s+PASSWORD)\b.*", re.IGNORECASE | re.DOTALL)


def redacted(entry: bytes) -> bytes:
    """Return an entry as the pod's log gets it: without passwords, cut to length, and empty if it is the pilot's."""
    if not _ENTRY.match(entry) or _OURS.search(entry[:200]):
        return b""
    text = _SECRET.sub(rb"\1 <secret>;\n", entry[:MAX_ENTRY_BYTES])
    return text if text.endswith(b"\n") else text + b" ...;\n"


class SlowLog:
    """The pilot's background task that copies the slow log to stdout."""

    def __init__(self, observation: Observation, file: Path = options.SLOW_LOG) -> None:
        self._observation = observation
        self._file = file
        self._offset = 0
        self._entry = b""  # The last that was read, of which mysqld may not have written all.

    async def run(self) -> None:
        with contextlib.suppress(OSError):  # What an earlier run of the container left has been shown.
            await asyncio.to_thread(os.truncate, self._file, 0)
        while True:
            await self._observation.next(PERIOD)
            with contextlib.suppress(OSError):
                # mysqld holds the file open, so its size is known without waiting for the disk.
                while self._entry or self._file.stat().st_size > self._offset:
                    await asyncio.to_thread(self._copy_to_stdout)
                    await asyncio.sleep(PERIOD)

    def _copy_to_stdout(self) -> None:
        if text := self.take():
            sys.stdout.buffer.write(text)
            sys.stdout.buffer.flush()

    def take(self) -> bytes:
        """Return the entries since the last call. The file is emptied as it grows; mysqld appends to it."""
        with self._file.open("r+b") as file:
            file.seek(self._offset)
            new = file.read(MAX_READ_BYTES)
            self._offset += len(new)
            size = os.fstat(file.fileno()).st_size
            if size >= (MAX_FILE_BYTES if size > self._offset else MAX_FILE_BYTES // 8):
                if size > self._offset:
                    log.warning("The slow log grows too fast, so %d bytes are left out", size - self._offset)
                file.truncate(0)
                self._offset = 0
        entries = _ENTRY.split(self._entry + new)
        self._entry = _shortened(entries.pop()) if new else b""
        return b"".join(map(redacted, entries))


def _shortened(entry: bytes) -> bytes:
    """Drop the middle of a long, unfinished entry.

    Its end stays, since the next one's first line may begin there.
    """
    return entry if len(entry) <= 2 * MAX_ENTRY_BYTES else entry[:MAX_ENTRY_BYTES] + entry[-MAX_ENTRY_BYTES:]
