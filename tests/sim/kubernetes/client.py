"""What a process has in place of `Kube`: requests take time, and watches lag."""

import asyncio

from pilotage.kube.client import ApiError
from tests.sim.kubernetes.api import NAMESPACE, matches, plain

OPERATOR = "operator"
BEFORE, AFTER, REFUSED, UNANSWERED = "crash before", "crash after", "lost request", "lost reply"


class Crash(BaseException):
    """The death of the operator's process. It is a BaseException, so that no `except Exception` catches it."""


class Client:
    """One process's client of a simulated API server. The operator's writes can meet the world's `mishap`."""

    namespace = NAMESPACE

    def __init__(self, world, name, api=None):
        self._world, self._api, self._name = world, api or world.api, name

    async def get(self, kind, namespace, name):
        await self._await_latency()
        return plain(self._api.get(kind, name))

    async def list(self, kind, namespace="", **selectors):
        await self._await_latency()
        found = [body for _, body in sorted(self._api.objects[kind].items()) if matches(body, **selectors)]
        return plain(found), str(self._api.version)

    async def pages(self, kind, namespace="", **selectors):
        yield await self.list(kind, namespace, **selectors)

    async def watch(self, kind, namespace, version, **selectors):
        """Yield events with a lag. Each watch has its own, so that one kind can be far ahead of another."""
        world, queue = self._world, asyncio.Queue()

        def observe(changed, event, body, by=""):
            if changed == kind and matches(body, **selectors):
                queue.put_nowait((world.now + world.delay(world.lag), event, body))

        for event, body in self._api.history[kind]:
            if int(body["metadata"]["resourceVersion"]) > int(version):
                observe(kind, event, body)
        self._api.observers.append(observe)
        try:
            while True:
                due, event, body = await queue.get()
                await asyncio.sleep(due - world.now)
                yield event, plain(body)
        finally:
            self._api.observers.remove(observe)

    async def create(self, kind, body):
        return await self._write(self._api.create, kind, plain(body))

    async def apply(self, kind, body, subresource="", manager=""):
        return await self._write(self._api.apply, kind, plain(body), subresource)

    async def patch(self, kind, namespace, name, body, subresource=""):
        return await self._write(self._api.patch, kind, name, plain(body), subresource)

    async def delete(self, kind, namespace, name, **options):
        await self._write(self._api.delete, kind, name, **options)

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
