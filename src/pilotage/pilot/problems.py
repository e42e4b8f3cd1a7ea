"""What goes wrong with a server of any engine: its volume fills up, or it dies again and again.

Nothing here changes while the server is well and its volume has room, so it causes no write at rest.
"""

import asyncio
import contextlib
import os
import re
import time
from collections.abc import Callable
from typing import NamedTuple

from pilotage.api.pilot import DISK_FULL, DISK_STEPS, MemberProblems
from pilotage.pilot.volume_use import VolumeMeter

CHECK_INTERVAL = 2.0  # Seconds between looks at the volume.
SLACK = 2  # Percent below a step, before the step is taken back.
NO_ROOM = 64 * 2**20  # Servers extend their files by megabytes, and give them back when a write fails.
CRASH_LOOP = 3  # Deaths in a row that count as a crash loop.
CRASH_LOOP_RESET = 600.0  # Seconds without a death, after which the count starts over.
RECENT_ERROR = 15.0  # Seconds. An older error says nothing of a death.
KILLED = (-9, 137)  # By SIGKILL. A launcher exits with 137 when its child is killed.
_FATAL = re.compile(
    r"java\.lang\.OutOfMemoryError.*|mysqld got \w+ \d+|SIG[A-Z]+ \(0x\w+\) at pc|Exiting due to .*"
)
_SPACE = re.compile(
    r"No space left|Disk is full|is full$|flood.stage|(?:Not enough|Insufficient) (?:disk )?space"
)
_HEADING = re.compile(r'^.*?"message": ?"|^(?:\S+ \d+ )?(?:\[[^]]*\] ?)+|^[A-Z]+ +\[.*? - |^Caused by: ')
_TRAILER = re.compile(r'(",| Waiting for someone).*')


def describe_exit(status: int) -> str:
    """Describe in words how a process with this exit status ended."""
    return f"it was ended by signal {-status}" if status < 0 else f"it exited with status {status}"


def disk_step(usage: os.statvfs_result, last: int) -> int:
    """Return the highest of `DISK_STEPS` that the volume has reached, in percent as `df` has it.

    `last` is the step before. Leaving it takes a margin, so that use which wavers around a step is reported
    once.
    """
    used, free = usage.f_blocks - usage.f_bfree, usage.f_bavail
    if not used + free:
        return 0
    # Once full, it takes twice as much room to count as not full.
    least = min(NO_ROOM / usage.f_frsize, (used + free) / 50) * (2 if last == DISK_FULL else 1)
    if free < least or (usage.f_files and not usage.f_favail):
        return DISK_FULL
    percent = min(-(-100 * used // (used + free)), DISK_FULL - 1)
    reached = (
        threshold for threshold in DISK_STEPS if percent >= threshold - (SLACK if threshold <= last else 0)
    )
    return max(reached, default=0)


class _Message(NamedTuple):
    """Something that the server said or did, and when."""

    text: str = ""
    at: float = 0.0


class Problems:
    """Tracks the volume's use and the server's crashes, for the Pilot's status."""

    def __init__(self, changed: Callable[[], None] = lambda: None) -> None:
        self._changed = changed
        self._disk = 0  # The step of `DISK_STEPS` that the volume has reached.
        self._deaths = 0
        self._no_space = _Message()
        self._death = _Message()
        self._error = _Message()
        self._last_full = 0.0
        self.meter = VolumeMeter()

    @property
    def summary(self) -> MemberProblems | None:
        """What to report, or None if all is well."""
        looping = self._deaths >= CRASH_LOOP
        found = MemberProblems(
            disk=self._disk,
            disk_error=self._no_space.text if self._disk >= DISK_STEPS[-1] else "",
            crashes=self._deaths if looping else 0,
            crash=self._death.text if looping else "",
        )
        return found if found.disk or looping else None

    def note_line(self, line: str, error: str) -> None:
        """Take note of a line of the server's output, and of the error that its engine found in it, if any."""
        if fatal := _FATAL.search(line):
            error = fatal[0]
        # What follows at once is a consequence, and the first error the cause.
        if error and (time.monotonic() - self._error.at > 1 or not self._error.text):
            self._error = _Message(error[:300], time.monotonic())
        # Only the first is kept, or the report would change with every line of the log.
        if not self._no_space.text and _SPACE.search(line):
            text = _TRAILER.sub("", _HEADING.sub("", line.strip()))
            self._no_space = _Message(text[:300], time.monotonic())
            self._changed()

    def note_crash(self, status: int) -> None:
        """Count the death of a server that had come up, and that the pilot did not stop."""
        error, heard = self._error
        now = time.monotonic()
        # A kill comes from outside, unless a JVM that is out of memory has asked for it.
        related = error and now - heard < RECENT_ERROR and (status not in KILLED or "OutOfMemory" in error)
        cause = f"{describe_exit(status)}, after: {error}" if related else describe_exit(status)
        self._deaths += 1
        self._death = _Message(cause, now)
        self._error = _Message()
        if not self._no_space.text:  # A write to a mapped file fails as a fault, with no word of the disk.
            self._no_space = _Message(cause, now)
        self._changed()

    def update(self, usage: os.statvfs_result | None) -> None:
        """Take in the volume's use, if it is known, and forget what is too old to matter."""
        now = time.monotonic()
        if usage:
            self._disk = disk_step(usage, self._disk)
            self.meter.update(usage, now)
        if self._disk == DISK_FULL:
            self._last_full = now
        if self._disk < DISK_STEPS[-1] and now - self._no_space.at > RECENT_ERROR:
            self._no_space = _Message()
        if now - self._death.at > CRASH_LOOP_RESET:
            self._deaths = 0
        self._changed()

    def disk_recovered(self, since: float) -> bool:
        """Whether the volume has been full since then, and has room now."""
        return self._last_full > since and self._disk != DISK_FULL

    async def full(self, volume: str) -> bool:
        """Look at the volume now, and return whether it is full."""
        with contextlib.suppress(OSError):
            self.update(await asyncio.to_thread(os.statvfs, volume))
        return self._disk == DISK_FULL

    async def watch_volume(self, volume: str) -> None:
        while True:
            usage = None
            with contextlib.suppress(OSError):
                usage = await asyncio.to_thread(os.statvfs, volume)
            self.update(usage)
            await asyncio.sleep(CHECK_INTERVAL)
