"""An event loop that jumps to its next timer, and never sleeps."""

import asyncio
import selectors


class _Jump(selectors.SelectSelector):
    """A selector that moves the time on by its timeout, instead of waiting."""

    now = 1000.0  # Code that asks `since or now` must not meet a zero.

    def select(self, timeout=None):
        assert timeout is not None, "every task waits, and no timer is set"
        self.now += timeout
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    """An event loop on virtual time. It can do no real I/O."""

    def __init__(self):
        self._jump = _Jump()
        super().__init__(self._jump)

    def time(self):
        return self._jump.now
