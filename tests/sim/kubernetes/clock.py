"""An event loop that jumps to its next timer, and never sleeps."""

import asyncio
import selectors


class _Jump(selectors.SelectSelector):
    now = 1000.0  # Code that asks `since or now` must not meet a zero.

    def select(self, timeout=None):
        assert timeout is not None, "every task waits, and no timer is set"
        self.now += timeout
        return []


class VirtualLoop(asyncio.SelectorEventLoop):
    def __init__(self):
        self._jump = _Jump()
        super().__init__(self._jump)

    def time(self):
        return self._jump.now
