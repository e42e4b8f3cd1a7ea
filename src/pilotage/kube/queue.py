"""A work queue of keys. A key is queued once, and is never with two workers at a time."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable, Hashable
from typing import Generic, TypeVar

from pilotage import backoff
from pilotage.kube.client import ApiError

K = TypeVar("K", bound=Hashable)
SLOW = 1.0  # Seconds after which work counts as slow.
SLOW_MEMORY = 60.0  # For how long its key then counts as slow: more than the longest pause before a retry.


class WorkQueue(Generic[K]):
    """Hands out the key that was served longest ago first, so that many busy keys hold up no quiet one."""

    def __init__(self) -> None:
        self._ready: asyncio.PriorityQueue[tuple[int, K]] = asyncio.PriorityQueue()
        self._sequence = itertools.count(1)
        self._served: dict[K, int] = {}
        self._dirty: set[K] = set()
        self._processing: set[K] = set()
        self._timers: dict[K, asyncio.TimerHandle] = {}
        self._failures: dict[K, int] = {}

    def __len__(self) -> int:
        return self._ready.qsize()

    def add(self, key: K) -> None:
        """Queue a key. If it is being worked on, it is queued when that work ends."""
        if key not in self._dirty:
            self._dirty.add(key)
            if key not in self._processing:
                self._enqueue(key)

    async def take(self) -> K:
        """Wait for the next key. The caller must then call `done` or `failed` with it."""
        _, key = await self._ready.get()
        self._dirty.discard(key)
        self._processing.add(key)
        if timer := self._timers.pop(key, None):
            timer.cancel()
        return key

    def done(self, key: K, requeue_after: float | None = None) -> None:
        """End the work on a key and reset its back-off. With `requeue_after`, queue it again in that many
        seconds.
        """
        self._failures.pop(key, None)
        self._release(key, requeue_after)

    def failed(self, key: K, at_least: float = 0.0) -> None:
        """End the work on a key, and queue it again after a pause that doubles with each failure in a row."""
        failures = self._failures[key] = self._failures.get(key, 0) + 1
        self._release(key, max(at_least, backoff.pause(failures, 0.2, 30)))

    async def serve(self, work: Callable[[K], Awaitable[float | None]], workers: int) -> None:
        """Call `work` for each key, until cancelled. It returns `requeue_after`, or raises to be retried.

        It must log its own errors. Work that turns out slow goes on in the background and frees its worker. The
        next time, its key waits for a separate set of workers, so slow keys delay the others only once.
        """
        loop, slow_workers = asyncio.get_running_loop(), asyncio.Semaphore(workers)
        slow_until: dict[K, float] = {}

        async def attempt(key: K) -> None:
            began = loop.time()
            try:
                self.done(key, await work(key))
            except Exception as error:
                self.failed(key, error.retry_after if isinstance(error, ApiError) else 0.0)
            if loop.time() - began > SLOW:
                slow_until[key] = loop.time() + SLOW_MEMORY
            else:
                slow_until.pop(key, None)

        async def attempt_slow(key: K) -> None:
            async with slow_workers:
                await attempt(key)

        async def worker(group: asyncio.TaskGroup) -> None:
            while True:
                if slow_until.get(key := await self.take(), 0) > loop.time():
                    group.create_task(attempt_slow(key))
                else:
                    await asyncio.wait([group.create_task(attempt(key))], timeout=SLOW)

        async with asyncio.TaskGroup() as group:
            for _ in range(workers):
                group.create_task(worker(group))

    def _enqueue(self, key: K) -> None:
        self._ready.put_nowait((self._served.get(key) or next(self._sequence), key))

    def _release(self, key: K, requeue_after: float | None) -> None:
        self._processing.discard(key)
        self._served[key] = next(self._sequence)
        if key in self._dirty:
            self._enqueue(key)
        elif requeue_after is not None:
            self._timers[key] = asyncio.get_running_loop().call_later(requeue_after, self.add, key)
        else:
            del self._served[key]
