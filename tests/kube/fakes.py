"""Stand-ins for the API client: one over a `Store`, and one that replays given events."""

import asyncio

from tests.kube.store import Store, plain


async def until(condition):
    """Wait until `condition()` is true, for at most 20 s."""
    async with asyncio.timeout(20):
        while not condition():
            await asyncio.sleep(0.002)


def thing(name, version, **fields):
    """Return an object with a name, a version and these fields."""
    return {"metadata": {"namespace": "ns", "name": name, "resourceVersion": str(version)}, **fields}


class Scripted:
    """Answers each list with the next listing, and each watch with what `send` is given."""

    def __init__(self, *listings):
        self.listings, self.watched_from, self.applied = list(listings), [], []
        self._events = asyncio.Queue()

    async def send(self, *events):
        """Deliver events, and return once the watcher has taken them in. An exception ends the watch."""
        for event in events:
            self._events.put_nowait(event)
        await asyncio.wait_for(self._events.join(), 20)

    async def pages(self, kind, namespace, **selectors):
        yield self.listings.pop(0)

    async def watch(self, kind, namespace, version, **selectors):
        self.watched_from.append(version)
        while True:
            event = await self._events.get()
            try:
                if isinstance(event, Exception):
                    raise event
                yield event
            finally:
                self._events.task_done()

    async def apply(self, kind, body, subresource=""):
        self.applied.append(plain(body))
        await asyncio.Future()


class FakeKube:
    """A `Kube` over a Store, which answers at once.

    `writes` lists the verb, kind and name of every write that was sent, even if it changed nothing.
    """

    def __init__(self, store=None):
        self.store = store or Store("ns")
        self.namespace, self.writes = self.store.namespace, []

    async def get(self, kind, namespace, name):
        await self._await_latency()
        return plain(self.store.get(kind, name))

    async def list(self, kind, namespace="", **selectors):
        await self._await_latency()
        return plain(self.store.select(kind, **selectors)), str(self.store.version)

    async def pages(self, kind, namespace="", **selectors):
        yield await self.list(kind, namespace, **selectors)

    async def create(self, kind, body):
        self.writes.append(("create", kind.name, body["metadata"].get("name")))
        return await self._write(self.store.create, kind, plain(body))

    async def apply(self, kind, body, subresource="", manager=""):
        self.writes.append(("apply", kind.name, body["metadata"]["name"]))
        return await self._write(self.store.apply, kind, plain(body), subresource)

    async def patch(self, kind, namespace, name, body, subresource=""):
        self.writes.append(("patch", kind.name, name))
        return await self._write(self.store.patch, kind, name, plain(body), subresource)

    async def delete(self, kind, namespace, name, **options):
        self.writes.append(("delete", kind.name, name))
        await self._write(self.store.delete, kind, name, **options)

    async def _await_latency(self):
        pass

    async def _write(self, verb, *arguments, **options):
        return plain(verb(*arguments, **options))
