"""What goes wrong with a server of any engine: its volume fills up, or it dies again and again.

Nothing here changes while the server is well and its volume has room, so it causes no write at rest.
"""

import asyncio
import contextlib
import os
import re
import time
from collections.abc import Callable

from pilotage.api.pilot import DISK_FULL, DISK_STEPS, MemberProblems

EVERY = 2.0
SLACK = 2  # Percent below a step, before the step is taken back.
NO_ROOM = 64 * 2**20  # Servers extend their files by megabytes, and give them back when a write fails.
LOOP = 3  # Deaths in a row.
CALM = 600.0  # Seconds without a death, which end a row.
LAST_WORDS = 15.0  # An error that is older says nothing of a death.
KILLED = (-9, 137)  # The second from a launcher whose child was.
_FATAL = re.compile(
    r"java\.lang\.OutOfMemoryError.*|mysqld got \w+ \d+|SIG[A-Z]+ \(0x\w+\) at pc|Exiting due to .*"
)
_SPACE = re.compile(
    r"No space left|Disk is full|is full$|flood.stage|(?:Not enough|Insufficient) (?:disk )?space"
)
_HEADING = re.compile(r'^.*?"message": ?"|^(?:\S+ \d+ )?(?:\[[^]]*\] ?)+|^[A-Z]+ +\[.*? - |^Caused by: ')
_TRAILER = re.compile(r'(",| Waiting for someone).*')


def ending(status: int) -> str:
    return f"it was ended by signal {-status}" if status < 0 else f"it exited with status {status}"


def step(usage: os.statvfs_result, last: int) -> int:
    """The highest step that the volume has reached, in percent as `df` has it."""
    used, free = usage.f_blocks - usage.f_bfree, usage.f_bavail
    if not used + free:
        return 0
    least = min(NO_ROOM / usage.f_frsize, (used + free) / 50) * (2 if last == DISK_FULL else 1)
    if free < least or (usage.f_files and not usage.f_favail):
        return DISK_FULL
    percent = min(-(-100 * used // (used + free)), DISK_FULL - 1)
    reached = (each for each in DISK_STEPS if percent >= each - (SLACK if each <= last else 0))
    return max(reached, default=0)


class Problems:
    def __init__(self, changed: Callable[[], None] = lambda: None) -> None:
        self._changed = changed
        self._disk, self._no_space = 0, ("", 0.0)
        self._deaths, self._death = 0, ("", 0.0)
        self._error = ("", 0.0)
        self._last_full = 0.0

    @property
    def ailments(self) -> MemberProblems | None:
        looping = self._deaths >= LOOP
        found = MemberProblems(
            disk=self._disk,
            disk_error=self._no_space[0] if self._disk >= DISK_STEPS[-1] else "",
            crashes=self._deaths if looping else 0,
            crash=self._death[0] if looping else "",
        )
        return found if found.disk or looping else None

    def heard(self, line: str, error: str) -> None:
        """A line of the server's, and the error that its engine finds in it."""
        error = fatal[0] if (fatal := _FATAL.search(line)) else error
        # What follows at once is a consequence, and the first error the cause.
        if error and (time.monotonic() - self._error[1] > 1 or not self._error[0]):
            self._error = error[:300], time.monotonic()
        if not self._no_space[0] and _SPACE.search(line):  # Only the first: a report must not follow a log.
            self._no_space = _TRAILER.sub("", _HEADING.sub("", line.strip()))[:300], time.monotonic()
            self._changed()

    def died(self, status: int) -> None:
        """Of a server that had come up, and that nobody here told to end."""
        (error, heard), now = self._error, time.monotonic()
        # A kill comes from outside, unless a JVM that is out of memory has asked for it.
        related = error and now - heard < LAST_WORDS and (status not in KILLED or "OutOfMemory" in error)
        cause = f"{ending(status)}, after: {error}" if related else ending(status)
        self._deaths, self._death, self._error = self._deaths + 1, (cause, now), ("", 0.0)
        if not self._no_space[0]:  # A write to a mapped file fails as a fault, with no word of the disk.
            self._no_space = cause, now
        self._changed()

    def look(self, usage: os.statvfs_result | None) -> None:
        now = time.monotonic()
        self._disk = step(usage, self._disk) if usage else self._disk
        self._last_full = now if self._disk == DISK_FULL else self._last_full
        if self._disk < DISK_STEPS[-1] and now - self._no_space[1] > LAST_WORDS:
            self._no_space = "", 0.0
        if now - self._death[1] > CALM:
            self._deaths = 0
        self._changed()

    def relieved(self, since: float) -> bool:
        """The volume has been full since then, and has room now."""
        return self._last_full > since and self._disk != DISK_FULL

    async def full(self, volume: str) -> bool:
        """Look at the volume now, and return whether it is full."""
        with contextlib.suppress(OSError):
            self.look(await asyncio.to_thread(os.statvfs, volume))
        return self._disk == DISK_FULL

    async def keep(self, volume: str) -> None:
        while True:
            usage = None
            with contextlib.suppress(OSError):
                usage = await asyncio.to_thread(os.statvfs, volume)
            self.look(usage)
            await asyncio.sleep(EVERY)
