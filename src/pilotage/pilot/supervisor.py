"""A server that is started again when it ends, and the story of why it does not stay up."""

import asyncio
import contextlib
import logging
import signal
import time
from collections.abc import Callable, Mapping, Sequence

from pilotage.pilot.children import Child, Children
from pilotage.pilot.problems import Problems, ending

log = logging.getLogger(__name__)

LONGEST_PAUSE = 60.0


class Supervisor:
    """`complaint` gives the error in a line of output, or nothing. The last one is taken for the cause."""

    def __init__(
        self, children: Children, complaint: Callable[[str], str], problems: Problems | None = None
    ) -> None:
        self._children, self._complaint, self._problems = children, complaint, problems or Problems()
        self._child: Child | None = None
        self._error, self._failures, self._not_before = "", 0, 0.0
        self._started = 0.0
        self.up = False
        """The present run has come up."""
        self.failure = ""
        """Why the last start failed. It stands through further tries, until one comes up."""

    @property
    def running(self) -> bool:
        """Notes the end of a run, so ask before reading anything else."""
        if self._child and (status := self._child.status) is not None:
            log.warning("The server is down: %s", ending(status))
            if self.up:
                self._problems.died(status)
            else:
                self.fail(self._error or ending(status))
            self._child, self.up = None, False
        return self._child is not None

    @property
    def may_start(self) -> bool:
        return not self.running and time.monotonic() >= self._not_before

    @property
    def relieved(self) -> bool:
        """The volume was full during this run, and has room again."""
        return self._problems.relieved(self._started)

    def start(self, argv: Sequence[str], env: Mapping[str, str] | None = None) -> None:
        self._error, self._started = "", time.monotonic()
        try:
            self._child = self._children.start(argv, self._on_line, env)
        except OSError as error:
            self.fail(f"{argv[0]} cannot be run ({error.strerror}): is this the right image?")

    def came_up(self) -> None:
        self.up, self.failure, self._failures = True, "", 0

    def fail(self, cause: str) -> None:
        self.failure, self._failures = cause, self._failures + 1
        self._not_before = time.monotonic() + min(5 * 2.0 ** min(self._failures - 1, 10), LONGEST_PAUSE)

    def forgive(self) -> None:
        """For new settings, which deserve a try at once."""
        self.failure, self._failures, self._not_before = "", 0, 0.0

    async def stop(self, patience: float) -> None:
        if child := self._child:
            child.signal(signal.SIGTERM)
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(child.wait(), patience)
            await child.kill()
        self._child, self.up = None, False

    def _on_line(self, line: str) -> None:
        error = self._complaint(line)[:400]
        self._error = error or self._error
        self._problems.heard(line, error)
