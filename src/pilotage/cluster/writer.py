"""Writing a cluster's objects: only those that are its own, and only when they differ."""

from pilotage.api import meta
from pilotage.api.schema import Json, Kind
from pilotage.cluster.naming import Naming
from pilotage.cluster.observe.caches import Caches
from pilotage.controller.applied_hash import hash_of, is_subset, with_hash
from pilotage.kube import kinds
from pilotage.kube.client import MANAGER, Kube


class Clash(Exception):
    """An object has a name that the cluster needs, but does not carry the cluster's ID."""

    def __init__(self, kind: Kind, name: str) -> None:
        super().__init__(
            f"The {kind.name} {name} exists and is not this cluster's, so it is left alone. "
            "Delete or rename it, or use another name here."
        )


class Writer:
    """Writes one cluster's objects, and puts each result in the caches.

    The API server rewrites some values, such as a CPU of 0.5 to 500m, so that they never equal what was
    applied. `normalized` holds the resourceVersion of each such object across reconciliations, so that it is
    not applied again until it changes.
    """

    def __init__(
        self, kube: Kube, caches: Caches, naming: Naming, normalized: dict[tuple[Kind, str], str]
    ) -> None:
        self.kube, self.caches, self.naming, self._normalized = kube, caches, naming, normalized

    async def find(self, kind: Kind, name: str) -> Json | None:
        """Return the cluster's object of this name, if any. Raises Clash if the name is taken by another.

        The caches hold only labelled objects, and may be behind, so on a miss the API is asked.
        """
        found = self.caches.get(kind, self.naming.key).get(name)
        if missed := not isinstance(found, dict):
            found = await self.kube.get(kind, self.naming.key.namespace, name)
        if found and found["metadata"].get("labels", {}).get(meta.CLUSTER_ID) != self.naming.id:
            raise Clash(kind, name)
        watched = found and self.naming.selector.items() <= found["metadata"]["labels"].items()
        return self._cache(kind, found) if found and missed and watched else found

    async def ensure(self, kind: Kind, body: Json) -> Json:
        """Apply an object unless it is up to date, and return it."""
        name, wanted = body["metadata"]["name"], with_hash(kind, body)
        found = await self.find(kind, name)
        if found and "ownerReferences" in body["metadata"] and not found["metadata"].get("ownerReferences"):
            found = await self.adopt(kind, name)
        if found and hash_of(found) == hash_of(wanted):
            unchanged = self._normalized.get((kind, name)) == found["metadata"]["resourceVersion"]
            if (unchanged and kind != kinds.SECRET) or is_subset(wanted, found):
                return found
        if found:
            wanted["metadata"]["uid"] = found["metadata"]["uid"]
            if kind == kinds.SECRET:  # It may hold a newer password than the cache does.
                wanted["metadata"]["resourceVersion"] = found["metadata"]["resourceVersion"]
        written = await self.apply(kind, wanted, new=not found)
        if not is_subset(wanted, written):
            self._normalized[kind, name] = written["metadata"]["resourceVersion"]
        return written

    async def adopt(self, kind: Kind, name: str) -> Json | None:
        """Make the resource the owner of one of the cluster's objects that has none, and return the object.

        A backup tool that has created the object again may be the manager of all its fields. The operator takes
        its place, or a field that an apply leaves out, such as a withdrawn order, would stay for ever.
        """
        # Uncached, because the caches drop managedFields.
        found = await self.kube.get(kind, self.naming.key.namespace, name)
        if not found or found["metadata"].get("ownerReferences"):
            return found
        metadata = {
            "resourceVersion": found["metadata"]["resourceVersion"],
            "ownerReferences": self.naming.owned(name)["ownerReferences"],
        }
        if managers := _as_creator(found["metadata"].get("managedFields", [])):
            metadata["managedFields"] = managers
        return await self.patch(kind, name, {"metadata": metadata})

    async def apply(self, kind: Kind, body: Json, new: bool = False) -> Json:
        """Apply an object, and return it. `new` says that it did not exist a moment ago.

        A backup tool that is still restoring the namespace may have created it in that moment. The operator then
        takes the tool's place, as in `adopt`.
        """
        written = await self.kube.apply(kind, body)
        metadata = written["metadata"]
        others = [entry for entry in metadata.get("managedFields", ()) if entry.get("manager") != MANAGER]
        if new and "ownerReferences" in body["metadata"] and (managers := _as_creator(others)):
            taken_over = {"uid": metadata["uid"], "managedFields": managers}
            await self.patch(kind, metadata["name"], {"metadata": taken_over})
            written = await self.kube.apply(kind, body)
        return self._cache(kind, written)

    async def create(self, kind: Kind, body: Json) -> Json:
        """Create an object unless it exists, and return it. An existing one is never changed."""
        found = await self.find(kind, body["metadata"]["name"])
        return self._cache(kind, found or await self.kube.create(kind, body))

    async def patch(self, kind: Kind, name: str, body: Json, subresource: str = "") -> Json:
        return self._cache(
            kind, await self.kube.patch(kind, self.naming.key.namespace, name, body, subresource)
        )

    def _cache(self, kind: Kind, body: Json) -> Json:
        self.caches.put(kind, body)
        return body


def _as_creator(managers: list[Json]) -> list[Json] | None:
    """Return an object's managedFields with the operator in its creator's place, or None if it has a place."""
    writers = [entry for entry in managers if not entry.get("subresource")]
    if not writers or any(entry.get("manager") == MANAGER for entry in writers):
        return None
    creator = min(writers, key=lambda entry: entry.get("time", ""))
    ours = creator | {"manager": MANAGER, "operation": "Apply"}
    return [ours if entry is creator else entry for entry in managers]
