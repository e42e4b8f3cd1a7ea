"""Stand-ins for the API client in unit tests. For the API server's own rules, see `tests.sim.kubernetes`."""

import asyncio

from pilotage.kube import kinds
from pilotage.kube.client import ApiError
from tests.sim.kubernetes.api import matches, plain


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


class Memory:
    """Stores objects by kind and name, in one namespace, and drops Events. `writes` lists what was done."""

    def __init__(self):
        self.objects, self.writes, self._version = {}, [], 0

    def keep(self, kind, body):
        """Store an object just as it is given, with a new version, and without counting a write."""
        self._version += 1
        body = plain(body)
        body["metadata"].setdefault("uid", f"uid-{self._version}")
        body["metadata"]["resourceVersion"] = str(self._version)
        self.objects[kind, body["metadata"]["name"]] = body
        return plain(body)

    async def get(self, kind, namespace, name):
        return plain(self.objects.get((kind, name)))

    async def list(self, kind, namespace, labelSelector):
        bodies = [body for (stored_kind, _), body in self.objects.items() if stored_kind == kind]
        return [plain(body) for body in bodies if matches(body, labelSelector)], ""

    async def create(self, kind, body):
        if kind == kinds.EVENT:
            return body
        if (kind, body["metadata"]["name"]) in self.objects:
            raise ApiError(409, "it exists")
        return await self.apply(kind, body)

    async def apply(self, kind, body, subresource=""):
        name = body["metadata"]["name"]
        if subresource:
            body = self.objects[kind, name] | {subresource: body[subresource]}
        self.writes.append(("write", kind.name, name))
        return self.keep(kind, body)

    async def patch(self, kind, namespace, name, body, subresource=""):
        old = self.objects[kind, name]
        if body["metadata"].get("resourceVersion") not in (None, old["metadata"]["resourceVersion"]):
            raise ApiError(409, "it has changed")
        return await self.apply(kind, old | body | {"metadata": old["metadata"] | body["metadata"]})

    async def delete(self, kind, namespace, name, *, uid, version="", now=False):
        metadata = self.objects[kind, name]["metadata"]
        if uid != metadata["uid"] or version not in ("", metadata["resourceVersion"]):
            raise ApiError(409, "it has changed")
        self.writes.append(("delete", kind.name, name))
        del self.objects[kind, name]
