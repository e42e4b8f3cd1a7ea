"""A local copy of the objects of one kind, kept current by a watch."""

import asyncio
import logging
import sys
from collections.abc import Callable, Hashable
from typing import Generic, NamedTuple, TypeVar

from pilotage import backoff
from pilotage.api.schema import Json, Kind
from pilotage.errors import Refusal
from pilotage.kube.client import ApiError, Kube

log = logging.getLogger(__name__)
T = TypeVar("T")


class _Entry(NamedTuple):
    version: int
    group: Hashable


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
        self._entries: dict[tuple[str, str], _Entry] = {}
        self._groups: dict[Hashable, dict[str, T]] = {}

    def group(self, group: Hashable = None) -> dict[str, T]:
        """Return the objects of one group, by name."""
        return self._groups.get(group, {})

    def all(self) -> list[T]:
        return [value for group in self._groups.values() for value in group.values()]

    def find(self, namespace: str, name: str) -> T | None:
        entry = self._entries.get((namespace, name))
        return self._groups[entry.group][name] if entry else None

    def put(self, body: Json) -> None:
        """Take in an object that the server sent, unless a later version is here already."""
        if not self._outdated(body):
            self._set(body)

    async def refresh(self, name: str) -> None:
        """Read one object directly, without waiting for the watch. Its version may go back, as after an etcd
        restore.
        """
        key = (self._namespace, name)
        before = self._entries.get(key)
        body = await self._kube.get(self._kind, self._namespace, name)
        unchanged = self._entries.get(key) is before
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
            await asyncio.sleep(backoff.pause(failures, 0.1, 2) + 0.05)

    async def _list(self) -> str:
        """Replace the contents with a new list, and return the version to watch from.

        The list overrules what was cached before it began, even with an older version, but no write since.
        """
        before = dict(self._entries)
        listed = set()
        version = ""
        async for page in self._kube.pages(self._kind, self._namespace, **self._selectors):
            bodies, version = page
            while bodies:  # So that a page is not held while the next one comes.
                body = bodies.pop(0)
                key = _key(body)
                listed.add(key)
                if self._entries.get(key) is before.get(key):
                    self._set(body)
                else:
                    self.put(body)
        for key in self._entries.keys() - listed:
            if (entry := self._entries[key]) is before.get(key) or entry.version <= int(version):
                self._drop(key)
        self._watched_version = int(version)
        self.synced.set()
        return version

    def _outdated(self, body: Json) -> bool:
        entry = self._entries.get(_key(body))
        return entry.version > _version(body) if entry else _version(body) <= self._watched_version

    def _set(self, body: Json) -> None:
        key = _key(body)
        body["metadata"].pop("managedFields", None)
        old = self._entries.get(key)
        if old and old.version == _version(body):
            return
        try:
            value, group = self._decode(body), self._group(body)
        except (ValueError, KeyError, TypeError, Refusal) as error:
            log.warning("Ignoring the %s %s/%s, which cannot be read: %s", self._kind.name, *key, error)
            return self._drop(key)
        if old and old.group != group:
            self._drop(key)
        self._entries[key] = _Entry(_version(body), group)
        objects = self._groups.setdefault(group, {})
        same = objects.get(key[1]) == value
        objects[key[1]] = value
        if not same:
            self._changed(group)

    def _drop(self, key: tuple[str, str]) -> None:
        if entry := self._entries.pop(key, None):
            del self._groups[entry.group][key[1]]
            if not self._groups[entry.group]:
                del self._groups[entry.group]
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
