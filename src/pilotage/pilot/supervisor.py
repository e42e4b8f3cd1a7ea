"""Supervision of a server process: starts, back-off after failed ones, and why they failed."""

import asyncio
import contextlib
import logging
import signal
import time
from collections.abc import Callable, Mapping, Sequence

from pilotage import backoff
from pilotage.pilot.children import Child, Children
from pilotage.pilot.problems import Problems, describe_exit

log = logging.getLogger(__name__)

LONGEST_PAUSE = 60.0


class Supervisor:
    """Runs one server. The engine's loop calls `start` whenever `may_start` allows it.

    `find_error` returns the error in a line of output, or "". The last one is taken for the cause of a failed
    start.
    """

    def __init__(
        self, children: Children, find_error: Callable[[str], str], problems: Problems | None = None
    ) -> None:
        self._children, self._find_error = children, find_error
        self._problems = problems or Problems()
        self._child: Child | None = None
        self._error = ""  # The last in this run's output.
        self._failures = 0
        self._not_before = 0.0
        self._started = 0.0
        self._stopping = False  # Its end is then neither a crash nor a failed start.
        self.up = False
        """The present run has come up."""
        self.failure = ""
        """Why the last start failed. It stands through further tries, until one comes up."""

    @property
    def running(self) -> bool:
        """Whether the process is alive. This is what notices its end, so read it before `up` and `failure`."""
        if self._child and not self._stopping and (status := self._child.status) is not None:
            log.warning("The server is down: %s", describe_exit(status))
            if self.up:
                self._problems.note_crash(status)
            else:
                self.fail(self._error or describe_exit(status))
            self._child, self.up = None, False
        return self._child is not None

    @property
    def may_start(self) -> bool:
        return not self.running and time.monotonic() >= self._not_before

    @property
    def disk_recovered(self) -> bool:
        """Whether the volume was full during this run, and has room again."""
        return self._problems.disk_recovered(self._started)

    def start(self, argv: Sequence[str], env: Mapping[str, str] | None = None) -> None:
        self._error = ""
        self._started = time.monotonic()
        try:
            self._child = self._children.start(argv, self._on_line, env)
        except OSError as error:
            self.fail(f"{argv[0]} cannot be run ({error.strerror}): is this the right image?")

    def came_up(self) -> None:
        """Note that the server answers. If it ends from now on, that is a crash, not a failed start."""
        self.up = True
        self.failure, self._failures = "", 0

    def fail(self, cause: str) -> None:
        """Count a failed start, and put off the next one."""
        self.failure = cause
        self._failures += 1
        self._not_before = time.monotonic() + backoff.pause(self._failures, 5, LONGEST_PAUSE)

    def reset_failures(self) -> None:
        """Forget the failed starts, so that new settings are tried at once."""
        self.failure, self._failures = "", 0
        self._not_before = 0.0

    async def stop(self, patience: float) -> None:
        """Send SIGTERM, and SIGKILL after `patience` seconds."""
        if child := self._child:
            self._stopping = True
            child.signal(signal.SIGTERM)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(child.wait(), patience)
            await child.kill()
        self._child, self.up, self._stopping = None, False, False

    def _on_line(self, line: str) -> None:
        error = self._find_error(line)[:400]
        self._error = error or self._error
        self._problems.note_line(line, error)
