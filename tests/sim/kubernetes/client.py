"""What a process has in place of `Kube`: requests take time, and watches lag."""

import asyncio

from pilotage.kube.client import ApiError
from tests.kube.fakes import FakeKube
from tests.kube.store import plain

OPERATOR = "operator"
BEFORE, AFTER, REFUSED, UNANSWERED = "crash before", "crash after", "lost request", "lost reply"


class Crash(BaseException):
    """The death of the operator's process. It is a BaseException, so that no `except Exception` catches it."""


class Client(FakeKube):
    """One process's client of a simulated API server. The operator's writes can meet the world's `mishap`."""

    def __init__(self, world, name, store=None):
        super().__init__(store or world.api)
        self._world, self._name = world, name

    async def watch(self, kind, namespace, version, **selectors):
        """Yield events with a lag. Each watch has its own, so that one kind can be far ahead of another."""
        world, queue = self._world, asyncio.Queue()

        def deliver(event, body):
            queue.put_nowait((world.now + world.delay(world.lag), event, body))

        with self.store.watching(kind, version, deliver, **selectors):
            while True:
                due, event, body = await queue.get()
                await asyncio.sleep(due - world.now)
                yield event, plain(body)

    async def _await_latency(self):
        await asyncio.sleep(0.002 + self._world.delay(self._world.latency))

    async def _write(self, verb, *arguments, **options):
        world = self._world
        mishap = None
        await self._await_latency()
        if self._name == OPERATOR:
            mishap = world.mishap(world.writes)
            world.writes += 1
            world.last_write = world.now
        elif late := world.delay(world.lateness) + max(0, world.muted_until - world.now):
            await asyncio.sleep(late)
        if mishap:
            world.tell(f"{mishap}: {verb.__name__} {arguments[0].name}")
        try:
            if mishap not in (BEFORE, REFUSED):
                result = verb(*arguments, **options, by=self._name)
        except ApiError:
            if not mishap:
                raise
        world.verify()
        if mishap:
            raise Crash if mishap in (BEFORE, AFTER) else ApiError(0, "the API does not answer")
        return plain(result)
