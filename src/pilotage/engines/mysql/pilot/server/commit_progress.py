"""Telling a primary that is busy with a large commit from one that is stuck.

A heartbeat queues behind any commit before it. While a large one is written to the binlog and sent to the
replicas, bytes move. With a dead disk, a frozen server or unreachable replicas, none do.
"""

import asyncio
import contextlib
import ctypes
import os
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from pathlib import Path

from pilotage.engines.mysql.pilot.binlog import segments
from pilotage.engines.mysql.pilot.server import sql

PERIOD = 0.15
MIN_BYTES = 2**20  # Bytes that count as progress. Heartbeats and small commits that pile up move far fewer.
CHUNK = 4 * 2**20
_WRITE_AND_WAIT = 7  # The three flags of sync_file_range.
_SENT = """
SELECT IFNULL(SUM(VARIABLE_VALUE), 0) FROM performance_schema.threads
JOIN performance_schema.status_by_thread USING (THREAD_ID)
WHERE FIND_IN_SET(PROCESSLIST_USER, {accounts}) AND PROCESSLIST_COMMAND LIKE 'Binlog Dump%'
  AND VARIABLE_NAME = 'Bytes_sent'"""

_disk_thread = ThreadPoolExecutor(1)  # Its own, since a dead disk never gives it back.


class CommitProgress:
    """Watches whether bytes reach the disk or the replicas while a heartbeat waits."""

    def __init__(self, data: Path, session: Callable[[], sql.Session]) -> None:
        self._data = data
        self._session = session
        self.count = 0
        """Rises whenever bytes are seen to have moved."""

    async def watch(self, accounts: Sequence[str]) -> None:
        """Count progress until cancelled. Run it only while a heartbeat waits.

        `accounts` are those of the replicas that were up to date. What another is sent may be old binlogs.
        """
        await asyncio.sleep(PERIOD)
        binlog = _BinlogSync(self._data)
        with self._session() as session:
            await asyncio.gather(
                binlog.run(), self._sample(binlog.synced), self._sample(partial(_sent, session, accounts))
            )

    async def _sample(self, read: Callable[[], Awaitable[int]]) -> None:
        last = None
        while True:
            await asyncio.sleep(PERIOD)
            with contextlib.suppress(sql.Error):
                total = await read()
                if last is None or total < last:
                    last = total
                elif total - last >= MIN_BYTES:
                    self.count = self.count + 1
                    last = total


async def _sent(session: sql.Session, accounts: Sequence[str]) -> int:
    return int((await session.run(_SENT.format(accounts=sql.text(",".join(accounts)))))[0][0])


class _BinlogSync:
    """Waits for the current binlog to reach the disk, a chunk at a time. mysqld's one fsync shows no progress."""

    def __init__(self, data: Path) -> None:
        self._data = data
        self._bytes = 0
        self._file = Path()
        self._offset = 0

    async def synced(self) -> int:
        return self._bytes

    async def run(self) -> None:
        while True:
            if await asyncio.get_running_loop().run_in_executor(_disk_thread, self._next_chunk):
                self._bytes += CHUNK
            else:
                await asyncio.sleep(PERIOD)

    def _next_chunk(self) -> bool:
        try:
            if (current := segments.binlogs(self._data)[-1]) != self._file:
                self._file = current
                self._offset = 0
            with current.open("rb") as file:
                if os.fstat(file.fileno()).st_size < self._offset + CHUNK:
                    return False
                span = ctypes.c_int64(self._offset), ctypes.c_int64(CHUNK)
                if ctypes.CDLL(None).sync_file_range(file.fileno(), *span, _WRITE_AND_WAIT):
                    return False
        except OSError:
            return False
        self._offset += CHUNK
        return True
