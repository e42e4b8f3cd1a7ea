"""A local copy of the objects of one kind, kept current by a watch."""

import asyncio
import logging
import sys
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Generic, TypeVar

from pilotage import backoff
from pilotage.api.schema import Json, Kind
from pilotage.errors import Refusal
from pilotage.kube.client import ApiError, Kube

log = logging.getLogger(__name__)
T = TypeVar("T")


@dataclass(slots=True, eq=False)
class _Entry(Generic[T]):
    """One version of one object. A change replaces the entry, so its identity tells whether there was one."""

    name: str
    version: int
    group: Hashable
    value: T


class Cache(Generic[T]):
    """Lists and watches one kind, like a client-go informer, and keeps each object as `decode` returns it.

    Objects are indexed by `group`. When a decoded value changes, `changed` is called with its group. An object
    that cannot be decoded is logged and left out, and disturbs no other.
    """

    def __init__(
        self,
        kube: Kube,
        kind: Kind,
        decode: Callable[[Json], T],
        changed: Callable[[Hashable], None],
        *,
        group: Callable[[Json], Hashable] = lambda _: None,
        namespace: str = "",
        selectors: dict[str, str] | None = None,
    ) -> None:
        self.synced = asyncio.Event()
        self._kube, self._kind, self._namespace, self._selectors = kube, kind, namespace, selectors or {}
        self._decode, self._changed, self._group = decode, changed, group
        self._watched_version = 0  # The watch has brought all up to this version.
        self._entries: dict[str, dict[str, _Entry[T]]] = {}  # By namespace and name.
        # Most groups have one to three objects, for which a list takes half the memory of a dict.
        self._groups: dict[Hashable, list[_Entry[T]]] = {}

    def group(self, group: Hashable = None) -> dict[str, T]:
        """Return the objects of one group, by name."""
        return {entry.name: entry.value for entry in self._groups.get(group, ())}

    def all(self) -> list[T]:
        return [entry.value for group in self._groups.values() for entry in group]

    def find(self, namespace: str, name: str) -> T | None:
        entry = self._entry((namespace, name))
        return entry.value if entry else None

    def put(self, body: Json) -> None:
        """Take in an object that the server sent, unless a later version is here already."""
        if not self._outdated(body):
            self._set(body)

    async def refresh(self, name: str) -> None:
        """Read one object directly, without waiting for the watch. Its version may go back, as after an etcd
        restore.
        """
        key = (self._namespace, name)
        before = self._entry(key)
        body = await self._kube.get(self._kind, self._namespace, name)
        unchanged = self._entry(key) is before
        if unchanged and body:
            self._set(body)
        elif unchanged:
            self._drop(key)
        elif body:
            self.put(body)

    async def run(self) -> None:
        """List and then watch until cancelled, and retry after any API error."""
        version = ""
        failures = 0
        while True:
            asked = 0.0
            try:
                version = version or await self._list()
                async for event, body in self._kube.watch(
                    self._kind, self._namespace, version, **self._selectors
                ):
                    version = body["metadata"]["resourceVersion"]
                    failures = 0
                    if event == "DELETED" and not self._outdated(body):
                        self._drop(_key(body))
                    elif event in ("ADDED", "MODIFIED"):
                        self.put(body)
                    self._watched_version = int(version)
            except ApiError as error:
                if not failures and error.code != 410:
                    log.warning("Cannot watch %s: %s", self._kind.plural, error)
                if error.code != 0:  # After mere silence the watch resumes. After a refusal it lists again.
                    version = ""
                failures += 1
                asked = error.retry_after
            await asyncio.sleep(max(asked, backoff.pause(failures, 0.1, 2)) + 0.05)

    async def _list(self) -> str:
        """Replace the contents with a new list, and return the version to watch from.

        The list overrules what was cached before it began, even with an older version, but no write since.
        """
        before = self._snapshot()
        listed = set()
        version = ""
        async for page in self._kube.pages(self._kind, self._namespace, **self._selectors):
            bodies, version = page
            while bodies:  # So that a page is not held while the next one comes.
                body = bodies.pop(0)
                key = _key(body)
                listed.add(key)
                if self._entry(key) is before.get(key):
                    self._set(body)
                else:
                    self.put(body)
        for key, entry in self._snapshot().items():
            if key not in listed and (entry is before.get(key) or entry.version <= int(version)):
                self._drop(key)
        self._watched_version = int(version)
        self.synced.set()
        return version

    def _entry(self, key: tuple[str, str]) -> _Entry[T] | None:
        return self._entries.get(key[0], {}).get(key[1])

    def _snapshot(self) -> dict[tuple[str, str], _Entry[T]]:
        return {
            (namespace, name): entry
            for namespace, entries in self._entries.items()
            for name, entry in entries.items()
        }

    def _outdated(self, body: Json) -> bool:
        entry = self._entry(_key(body))
        return entry.version > _version(body) if entry else _version(body) <= self._watched_version

    def _set(self, body: Json) -> None:
        key = _key(body)
        body["metadata"].pop("managedFields", None)
        old = self._entry(key)
        if old and old.version == _version(body):
            return
        try:
            value, group = self._decode(body), self._group(body)
        except (ValueError, KeyError, TypeError, Refusal) as error:
            log.warning("Ignoring the %s %s/%s, which cannot be read: %s", self._kind.name, *key, error)
            return self._drop(key)
        if old and old.group != group:
            self._drop(key)
            old = None
        namespace, name = key
        siblings = self._groups.setdefault(group, [])
        # A group's entries share one copy of its key.
        entry = _Entry(name, _version(body), siblings[0].group if siblings else group, value)
        self._entries.setdefault(namespace, {})[name] = entry
        if old:
            siblings[siblings.index(old)] = entry
        else:
            siblings.append(entry)
        if not old or old.value != value:
            self._changed(group)

    def _drop(self, key: tuple[str, str]) -> None:
        namespace, name = key
        if entry := self._entries.get(namespace, {}).pop(name, None):
            self._groups[entry.group].remove(entry)
            if not self._groups[entry.group]:
                del self._groups[entry.group]
            if not self._entries[namespace]:
                del self._entries[namespace]
            self._changed(entry.group)


def single_object(
    kube: Kube,
    kind: Kind,
    namespace: str,
    name: str,
    decode: Callable[[Json], T],
    changed: Callable[[], None],
) -> Cache[T]:
    """Return a cache of a single object. A Role with `resourceNames` allows no wider watch."""
    selectors = {"fieldSelector": f"metadata.name={name}"}
    return Cache(kube, kind, decode, lambda _: changed(), namespace=namespace, selectors=selectors)


def _key(body: Json) -> tuple[str, str]:
    return sys.intern(body["metadata"].get("namespace", "")), sys.intern(body["metadata"]["name"])


def _version(body: Json) -> int:
    return int(body["metadata"]["resourceVersion"])
