"""Where a pass gets its view: from the caches, or before it destroys something, from the API itself."""

import asyncio
import sys
from collections.abc import Callable, Coroutine, Hashable, Mapping, Sequence
from functools import partial
from typing import Any

import msgspec

from pilotage.api import backup, meta, operation
from pilotage.api.backup import BackupSchedule, BackupStore, DatabaseBackup
from pilotage.api.operation import DatabaseOperation
from pilotage.api.schema import Json, Kind
from pilotage.cluster.observe import ownership
from pilotage.cluster.observe.ownership import SUPPORTING, TYPED
from pilotage.cluster.view import C, Identity, Key, View
from pilotage.kube import kinds
from pilotage.kube.cache import Cache
from pilotage.kube.client import Kube
from pilotage.kube.packing import Packer
from pilotage.kube.views import Node


class Caches:
    def __init__(
        self,
        kube: Kube,
        engines: Mapping[str, Kind],
        namespaces: Sequence[str],
        changed: Callable[[Key], None],
        pinned: Mapping[str, tuple[str, ...]] | None = None,
    ) -> None:
        self._kube, self._engines, self._changed = kube, engines, changed
        self._pinned = pinned or {}
        self._known: set[Key] = set()
        self._placed: dict[Key, set[str]] = {}  # The nodes of each cluster's pods, at its last pass.
        self._caches: dict[tuple[Kind, str], Cache[bytes]] = {}
        self._packers: dict[Kind, Packer] = {}
        self._nodes = Cache(
            kube,
            kinds.NODE,
            partial(_decode, Node),
            self._on_node,
            group=lambda body: body["metadata"]["name"],
        )
        for namespace in namespaces or [""]:
            watch = partial(self._watch, namespace)
            for kind in (*SUPPORTING, *TYPED):
                watch(
                    kind,
                    TYPED.get(kind, dict),
                    _labelled,
                    {"labelSelector": f"{meta.ENGINE},{meta.CLUSTER}"},
                )
            for engine, kind in engines.items():
                watch(kind, dict, partial(_named, engine), {})
            watch(operation.KIND, DatabaseOperation, self._operated, {})
            watch(backup.BACKUP, DatabaseBackup, self._operated, {})
            watch(backup.SCHEDULE, BackupSchedule, self._operated, {})
            watch(backup.STORE, BackupStore, lambda body: _everyone(body["metadata"]["namespace"]), {})

    def _watch(
        self, namespace: str, kind: Kind, model: type, group: Callable[[Json], Key], selectors: Json
    ) -> None:
        self._caches[kind, namespace] = Cache(
            self._kube,
            kind,
            self._packers.setdefault(kind, Packer(model)).pack,
            self._on_change,
            group=lambda body: _shared(group(body)),
            namespace=namespace,
            selectors=selectors,
        )

    def watches(self) -> list[Coroutine[Any, Any, None]]:
        return [cache.run() for cache in (self._nodes, *self._caches.values())]

    async def synced(self) -> None:
        for cache in (self._nodes, *self._caches.values()):
            await cache.synced.wait()

    def get(self, kind: Kind, key: Key) -> dict[str, Any]:
        unpack = self._packers[kind].unpack
        return {name: unpack(each) for name, each in self._cache(kind, key.namespace).group(key).items()}

    def keys(self) -> list[Key]:
        """The clusters that exist."""
        return list(self._known)

    def put(self, kind: Kind, body: Json) -> None:
        """Keep what a write returned, so that the next pass never sees the state before it."""
        self._cache(kind, body["metadata"]["namespace"]).put(body)

    def view(self, key: Key, cluster: C, identity: Identity) -> View[C]:
        return self._view(
            key, cluster, identity, {kind: self.get(kind, key) for kind in (*SUPPORTING, *TYPED)}
        )

    async def fresh_view(self, key: Key, cluster: C, identity: Identity) -> View[C]:
        selector = f"{meta.ENGINE}={key.engine},{meta.CLUSTER}={key.name}"
        read = (*TYPED, kinds.STATEFUL_SET, kinds.LEASE, kinds.CONFIG_MAP)
        lists = await asyncio.gather(
            *(self._kube.list(kind, key.namespace, labelSelector=selector) for kind in read)
        )
        found = {kind: self.get(kind, key) for kind in SUPPORTING}
        for kind, (bodies, _) in zip(read, lists, strict=True):
            found[kind] = {body["metadata"]["name"]: _decode(TYPED.get(kind, dict), body) for body in bodies}
        return self._view(key, cluster, identity, found)

    def operations(self, key: Key, rotations: bool = False) -> tuple[DatabaseOperation, ...]:
        """The unfinished ones. Rotations have a queue of their own, since one may wait for a restart."""
        unfinished = (each for each in self.get(operation.KIND, key).values() if not each.status.finished)
        return tuple(sorted((each for each in unfinished if bool(each.spec.rotate) == rotations), key=_age))

    def backups(self, key: Key) -> tuple[DatabaseBackup, ...]:
        return tuple(sorted(self.get(backup.BACKUP, key).values(), key=_age))

    def schedules(self, key: Key) -> tuple[BackupSchedule, ...]:
        return tuple(sorted(self.get(backup.SCHEDULE, key).values(), key=_age))

    def _view(self, key: Key, cluster: C, identity: Identity, found: ownership.Found) -> View[C]:
        members = ownership.members(found, identity.id, partial(self._nodes.find, ""))
        self._placed[key] = {each.pod.spec.node_name for each in members.values() if each.pod}
        wanted = cluster.spec.from_backup
        origin = wanted and self._cache(backup.BACKUP, key.namespace).find(key.namespace, wanted.name)
        return View(
            cluster=cluster,
            identity=identity,
            members=members,
            objects=ownership.objects(found, identity.id),
            operations=self.operations(key),
            backups=self.backups(key),
            schedules=self.schedules(key),
            stores=dict(self.get(backup.STORE, _everyone(key.namespace))),
            origin=self._packers[backup.BACKUP].unpack(origin) if origin else None,
            pinned=self._pinned.get(key.engine, ()),
        )

    def _cache(self, kind: Kind, namespace: str) -> Cache[bytes]:
        return self._caches.get((kind, namespace)) or self._caches[kind, ""]

    def _operated(self, body: Json) -> Key:
        cluster = body["spec"]["cluster"]
        engine = {kind.name: name for name, kind in self._engines.items()}.get(cluster["kind"], "")
        return Key(engine, body["metadata"]["namespace"], cluster["name"])

    def _on_change(self, key: Hashable) -> None:
        if isinstance(key, Key) and key.engine in self._engines:
            if self._cache(self._engines[key.engine], key.namespace).group(key):
                self._known.add(key)
            else:
                self._known.discard(key)
                self._placed.pop(key, None)
            self._changed(key)
        elif isinstance(key, Key) and key == _everyone(key.namespace):
            for each in self._known:
                if each.namespace == key.namespace:
                    self._changed(each)

    def _on_node(self, name: Hashable) -> None:
        for key, nodes in self._placed.items():
            if name in nodes:
                self._changed(key)


def _shared(key: Key) -> Key:
    """Every object has one, so its strings are kept once."""
    return Key(*map(sys.intern, key))


def _everyone(namespace: str) -> Key:
    return Key("", namespace, "")


def _age(resource: Any) -> tuple[str, str]:
    return resource.metadata.creation_timestamp, resource.metadata.name


def _decode(model: type, body: Json) -> Any:
    return body if model is dict else msgspec.convert(body, model)


def _labelled(body: Json) -> Key:
    labels = body["metadata"]["labels"]
    return Key(labels[meta.ENGINE], body["metadata"]["namespace"], labels[meta.CLUSTER])


def _named(engine: str, body: Json) -> Key:
    return Key(engine, body["metadata"]["namespace"], body["metadata"]["name"])
