"""A work queue of keys. A key is queued once, and is never with two workers at a time."""

import asyncio
from collections.abc import Hashable
from typing import Generic, TypeVar

K = TypeVar("K", bound=Hashable)


class WorkQueue(Generic[K]):
    def __init__(self) -> None:
        self._ready: asyncio.Queue[K] = asyncio.Queue()
        self._wanted: set[K] = set()
        self._taken: set[K] = set()
        self._timers: dict[K, asyncio.TimerHandle] = {}
        self._failures: dict[K, int] = {}

    def add(self, key: K) -> None:
        if key not in self._wanted:
            self._wanted.add(key)
            if key not in self._taken:
                self._ready.put_nowait(key)

    async def take(self) -> K:
        key = await self._ready.get()
        self._wanted.discard(key)
        self._taken.add(key)
        if timer := self._timers.pop(key, None):
            timer.cancel()
        return key

    def done(self, key: K, again_after: float | None = None) -> None:
        self._failures.pop(key, None)
        self._release(key, again_after)

    def failed(self, key: K) -> None:
        """Try again, after a pause that doubles with each failure in a row."""
        failures = self._failures[key] = self._failures.get(key, 0) + 1
        self._release(key, min(0.1 * 2 ** min(failures, 10), 30))

    def _release(self, key: K, again_after: float | None) -> None:
        self._taken.discard(key)
        if key in self._wanted:
            self._ready.put_nowait(key)
        elif again_after is not None:
            self._timers[key] = asyncio.get_running_loop().call_later(again_after, self.add, key)
