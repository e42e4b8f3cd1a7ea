"""Wake-ups for loops that look at the present state, and so need no queue of events."""

import asyncio
import contextlib


class Wakeup:
    """Wakes one waiter. A notification that comes while it is busy is not lost."""

    def __init__(self) -> None:
        self._event = asyncio.Event()

    def notify(self) -> None:
        self._event.set()

    async def wait(self, at_most: float | None = None) -> None:
        """Return when notified, or after `at_most` seconds."""
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(at_most):
                await self._event.wait()
        self._event.clear()
