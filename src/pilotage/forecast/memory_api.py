"""A Kubernetes API in memory, to which the reconciler writes during a forecast."""

import asyncio
import itertools
from collections import defaultdict
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import Any

from pilotage.api.schema import Json, Kind, as_json
from pilotage.kube import kinds
from pilotage.kube.client import MANAGER, ApiError, Kube, Page

STORAGE_CLASS = Kind("storage.k8s.io/v1", "StorageClass", "storageclasses", namespaced=False)


def merge_patch(old: Any, patch: Any) -> Any:
    """Return `old` with a JSON merge patch applied."""
    if not isinstance(patch, dict):
        return patch
    kept = old if isinstance(old, dict) else {}
    new = kept | {key: merge_patch(kept.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in new.items() if key not in patch or patch[key] is not None}


class MemoryApi(Kube):
    """One namespace's objects, behind the interface of the API client. It has no connection.

    `look_up` is asked for an object that was never here, such as a foreign one under a name that the cluster
    needs. A deleted object goes at once. A stored object is never changed, only replaced.
    """

    def __init__(self, namespace: str, look_up: Callable[[Kind, str], Awaitable[Json | None]]) -> None:
        self.namespace = namespace
        self.version = 0  # Rises with every change.
        self.objects: dict[Kind, dict[str, Json]] = defaultdict(dict)
        self._look_up = look_up
        self._deleted: set[tuple[Kind, str]] = set()
        self._uids = (f"forecast-{number}" for number in itertools.count())
        self._watches: dict[Kind, tuple[asyncio.Queue[tuple[str, Json]], str]] = {}

    async def request(self, *arguments: Any, **query: Any) -> bytes:
        raise NotImplementedError("A forecast sends no request.")

    def put(self, kind: Kind, body: Json) -> Json:
        """Store an object as it is given. It gets a namespace, a UID and a generation if it has none."""
        self.version += 1
        metadata = {"uid": next(self._uids), "generation": 1} | body["metadata"]
        metadata |= {"resourceVersion": str(self.version)}
        if kind.namespaced:
            metadata["namespace"] = self.namespace
        body = self.objects[kind][metadata["name"]] = body | {"metadata": metadata}
        self._announce(kind, "MODIFIED", body)
        return body

    def update(self, kind: Kind, new: Json) -> Json:
        """Replace an object, unless that changes nothing. A new spec gets a new generation."""
        old = self.objects[kind][new["metadata"]["name"]]
        if new == old:
            return old
        if new.get("spec") != old.get("spec"):
            new = merge_patch(new, {"metadata": {"generation": old["metadata"]["generation"] + 1}})
        return self.put(kind, new)

    def merge(self, kind: Kind, name: str, patch: Json) -> Json:
        return self.update(kind, merge_patch(self.objects[kind][name], patch))

    def remove(self, kind: Kind, name: str) -> None:
        if old := self.objects[kind].pop(name, None):
            self.version += 1
            self._deleted.add((kind, name))
            self._announce(
                kind, "DELETED", merge_patch(old, {"metadata": {"resourceVersion": str(self.version)}})
            )

    async def delivered(self) -> None:
        """Wait until every watch has taken in every change."""
        for events, _ in self._watches.values():
            await events.join()

    def _announce(self, kind: Kind, event: str, body: Json) -> None:
        if kind in self._watches:
            events, selector = self._watches[kind]
            if _matches(body, selector):
                events.put_nowait((event, body))

    # The client's interface.

    async def get(self, kind: Kind, namespace: str, name: str) -> Json | None:
        if name in self.objects[kind] or (kind, name) in self._deleted:
            return self.objects[kind].get(name)
        return await self._look_up(kind, name)

    async def pages(self, kind: Kind, namespace: str = "", **selectors: str) -> AsyncIterator[Page]:
        selector = selectors.get("labelSelector", "")
        yield [body for body in self.objects[kind].values() if _matches(body, selector)], str(self.version)

    async def watch(
        self, kind: Kind, namespace: str, version: str, **selectors: str
    ) -> AsyncIterator[tuple[str, Json]]:
        events: asyncio.Queue[tuple[str, Json]] = asyncio.Queue()
        self._watches[kind] = events, selectors.get("labelSelector", "")
        while True:
            yield await events.get()
            events.task_done()

    async def create(self, kind: Kind, body: Json) -> Json:
        return body if kind == kinds.EVENT else self.put(kind, as_json(body))

    async def apply(self, kind: Kind, body: Json, subresource: str = "", manager: str = MANAGER) -> Json:
        """Replace each part that is given, other than the metadata, since the operator owns such parts whole."""
        body = as_json(body)
        if not (old := self.objects[kind].get(body["metadata"]["name"])):
            return self.put(kind, body)
        return self.update(kind, old | body | {"metadata": merge_patch(old["metadata"], body["metadata"])})

    async def patch(self, kind: Kind, namespace: str, name: str, body: Json, subresource: str = "") -> Json:
        if kind == kinds.CLAIM and "resources" in body.get("spec", {}):
            await self._require_expansion(name)
        return self.merge(kind, name, as_json(body))

    async def delete(
        self, kind: Kind, namespace: str, name: str, *, uid: str = "", version: str = "", now: bool = False
    ) -> None:
        self.remove(kind, name)

    async def _require_expansion(self, claim: str) -> None:
        """Refuse to grow a claim whose class does not allow it, as the API server does."""
        name = self.objects[kinds.CLAIM][claim]["spec"].get("storageClassName")
        found = await self._look_up(STORAGE_CLASS, name) if name else None
        if found and not found.get("allowVolumeExpansion"):
            raise ApiError(
                403, f"{claim} cannot grow, since the StorageClass {name} lacks allowVolumeExpansion"
            )


def _matches(body: Json, selector: str) -> bool:
    labels = body["metadata"].get("labels", {})
    terms = (term.partition("=") for term in selector.split(",") if term)
    return all(labels.get(key) == value if equals else key in labels for key, equals, value in terms)
