"""Writing a cluster's objects: only those that are its own, and only when they differ."""

from pilotage.api import meta
from pilotage.api.schema import Json, Kind
from pilotage.cluster.naming import Naming
from pilotage.cluster.observe.caches import Caches
from pilotage.controller.applied_hash import stamp_of, stamped, within
from pilotage.kube import kinds
from pilotage.kube.client import Kube


class Clash(Exception):
    def __init__(self, kind: Kind, name: str) -> None:
        super().__init__(
            f"The {kind.name} {name} exists and is not this cluster's, so it is left alone. "
            "Delete or rename it, or use another name here."
        )


class Writer:
    """`settled` outlives the pass. It holds the versions of what the server wrote otherwise than it was given."""

    def __init__(
        self, kube: Kube, store: Caches, naming: Naming, settled: dict[tuple[Kind, str], str]
    ) -> None:
        self.kube, self.store, self.naming, self._settled = kube, store, naming, settled

    async def find(self, kind: Kind, name: str) -> Json | None:
        """Our object of this name. The cache holds only labelled objects, so its silence proves nothing."""
        found = self.store.get(kind, self.naming.key).get(name)
        if not isinstance(found, dict):
            found = await self.kube.get(kind, self.naming.key.namespace, name)
        if found and found["metadata"].get("labels", {}).get(meta.CLUSTER_ID) != self.naming.id:
            raise Clash(kind, name)
        return found

    async def ensure(self, kind: Kind, body: Json) -> Json:
        name, wanted = body["metadata"]["name"], stamped(kind, body)
        found = await self.find(kind, name)
        if found and stamp_of(found) == stamp_of(wanted):
            settled = self._settled.get((kind, name)) == found["metadata"]["resourceVersion"]
            if (settled and kind != kinds.SECRET) or within(wanted, found):
                return found
        if found:
            wanted["metadata"]["uid"] = found["metadata"]["uid"]
            if kind == kinds.SECRET:  # It may hold a newer password than the cache does.
                wanted["metadata"]["resourceVersion"] = found["metadata"]["resourceVersion"]
        written = await self.apply(kind, wanted)
        if not within(wanted, written):
            self._settled[kind, name] = written["metadata"]["resourceVersion"]
        return written

    async def apply(self, kind: Kind, body: Json) -> Json:
        return self._kept(kind, await self.kube.apply(kind, body))

    async def create(self, kind: Kind, body: Json) -> Json:
        """Unless it is there. It is never changed."""
        found = await self.find(kind, body["metadata"]["name"])
        return self._kept(kind, found or await self.kube.create(kind, body))

    async def patch(self, kind: Kind, name: str, body: Json, subresource: str = "") -> Json:
        return self._kept(
            kind, await self.kube.patch(kind, self.naming.key.namespace, name, body, subresource)
        )

    def _kept(self, kind: Kind, body: Json) -> Json:
        self.store.put(kind, body)
        return body
