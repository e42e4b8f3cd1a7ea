"""The watch caches of the cluster controller, and the view of one cluster that is built from them."""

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
from pilotage.cluster.observe import ownership, resizing, window
from pilotage.cluster.observe.ownership import SUPPORTING, TYPED
from pilotage.cluster.view import C, Identity, Key, View
from pilotage.controller import clock
from pilotage.kube import kinds
from pilotage.kube.cache import Cache
from pilotage.kube.client import Kube
from pilotage.kube.packing import Packer
from pilotage.kube.views import Node


class Caches:
    """Caches every object that concerns a cluster, compressed and grouped by the cluster's key.

    `changed` is called with the key of each cluster that a change may concern. With no `namespaces`, all are
    watched. `pinned` has each engine's pinned patch releases, for the views.
    """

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
        self._clusters: set[Key] = set()
        self._pod_nodes: dict[
            Key, set[str]
        ] = {}  # The nodes of each cluster's pods, when it was last observed.
        self._admitted: dict[Key, set[str]] = {}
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
                    _label_key,
                    {"labelSelector": f"{meta.ENGINE},{meta.CLUSTER}"},
                )
            for engine, kind in engines.items():
                watch(kind, dict, partial(_own_key, engine), {})
            watch(operation.KIND, DatabaseOperation, self._target_key, {})
            watch(backup.BACKUP, DatabaseBackup, self._target_key, {})
            watch(backup.SCHEDULE, BackupSchedule, self._target_key, {})
            watch(backup.STORE, BackupStore, lambda body: _namespace_key(body["metadata"]["namespace"]), {})

    def _watch(
        self, namespace: str, kind: Kind, model: type, group: Callable[[Json], Key], selectors: Json
    ) -> None:
        self._caches[kind, namespace] = Cache(
            self._kube,
            kind,
            self._packers.setdefault(kind, Packer(model)).pack,
            self._on_change,
            group=lambda body: _interned(group(body)),
            namespace=namespace,
            selectors=selectors,
        )

    def watches(self) -> list[Coroutine[Any, Any, None]]:
        """Return the coroutines that keep the caches current, for the caller to run."""
        return [cache.run() for cache in (self._nodes, *self._caches.values())]

    async def synced(self) -> None:
        """Wait until every cache has its first list."""
        for cache in (self._nodes, *self._caches.values()):
            await cache.synced.wait()

    def get(self, kind: Kind, key: Key) -> dict[str, Any]:
        """Return one cluster's objects of one kind, by name."""
        unpack = self._packers[kind].unpack
        return {name: unpack(packed) for name, packed in self._cache(kind, key.namespace).group(key).items()}

    def keys(self) -> list[Key]:
        """Return the keys of the clusters that exist."""
        return list(self._clusters)

    def put(self, kind: Kind, body: Json) -> None:
        """Cache what a write returned, so that the next reconciliation never sees the state before it."""
        self._cache(kind, body["metadata"]["namespace"]).put(body)

    def view(self, key: Key, cluster: C, identity: Identity) -> View[C]:
        """Build a cluster's view from the caches."""
        return self._view(
            key, cluster, identity, {kind: self.get(kind, key) for kind in (*SUPPORTING, *TYPED)}
        )

    async def fresh_view(self, key: Key, cluster: C, identity: Identity) -> View[C]:
        """Build a cluster's view with uncached reads of all that a destructive action depends on."""
        selector = f"{meta.ENGINE}={key.engine},{meta.CLUSTER}={key.name}"
        uncached = (*TYPED, kinds.STATEFUL_SET, kinds.LEASE, kinds.CONFIG_MAP)
        lists = await asyncio.gather(
            *(self._kube.list(kind, key.namespace, labelSelector=selector) for kind in uncached)
        )
        found = {kind: self.get(kind, key) for kind in SUPPORTING}
        for kind, (bodies, _) in zip(uncached, lists, strict=True):
            found[kind] = {body["metadata"]["name"]: _decode(TYPED.get(kind, dict), body) for body in bodies}
        return self._view(key, cluster, identity, found)

    def admit(self, key: Key, uids: set[str]) -> None:
        """Set which of a cluster's operations may run. See `status/operation_history.py`."""
        if uids:
            self._admitted[key] = uids
        else:
            self._admitted.pop(key, None)

    def operations(self, key: Key, rotations: bool = False) -> tuple[DatabaseOperation, ...]:
        """Return a cluster's unfinished operations, oldest first: either its rotations, or all the others.

        Only those that were admitted count. Rotations queue separately, since one may have to wait for a restart.
        """
        if not (admitted := self._admitted.get(key)):
            return ()
        found = self.get(operation.KIND, key).values()
        unfinished = (op for op in found if op.metadata.uid in admitted and not op.status.finished)
        return tuple(
            sorted((op for op in unfinished if bool(op.spec.rotate) == rotations), key=_creation_order)
        )

    def backups(self, key: Key) -> tuple[DatabaseBackup, ...]:
        return tuple(sorted(self.get(backup.BACKUP, key).values(), key=_creation_order))

    def schedules(self, key: Key) -> tuple[BackupSchedule, ...]:
        return tuple(sorted(self.get(backup.SCHEDULE, key).values(), key=_creation_order))

    def _view(self, key: Key, cluster: C, identity: Identity, found: ownership.Found) -> View[C]:
        members = ownership.members(found, identity.id, partial(self._nodes.find, ""))
        self._pod_nodes[key] = {member.pod.spec.node_name for member in members.values() if member.pod}
        from_backup = cluster.spec.from_backup
        origin = (
            self._cache(backup.BACKUP, key.namespace).find(key.namespace, from_backup.name)
            if from_backup
            else None
        )
        test = key._replace(name=backup.restore_test_name(key.name))
        now = clock.now()
        return View(
            cluster=cluster,
            identity=identity,
            members=members,
            objects=ownership.objects(found, identity.id),
            operations=self.operations(key),
            backups=self.backups(key),
            schedules=self.schedules(key),
            stores=dict(self.get(backup.STORE, _namespace_key(key.namespace))),
            origin=self._packers[backup.BACKUP].unpack(origin) if origin else None,
            restore_test=self.get(self._engines[key.engine], test).get(test.name),
            pinned=self._pinned.get(key.engine, ()),
            window=window.of_cluster(cluster, now),
            remounts=frozenset(
                name for name, member in members.items() if resizing.needs_new_pod(member, now)
            ),
        )

    def _cache(self, kind: Kind, namespace: str) -> Cache[bytes]:
        return self._caches.get((kind, namespace)) or self._caches[kind, ""]

    def _target_key(self, body: Json) -> Key:
        """Return the key of the cluster that an operation, backup or schedule names."""
        cluster = body["spec"]["cluster"]
        engine = {kind.name: name for name, kind in self._engines.items()}.get(cluster["kind"], "")
        return Key(engine, body["metadata"]["namespace"], cluster["name"])

    def _on_change(self, key: Hashable) -> None:
        if isinstance(key, Key) and key.engine in self._engines:
            if self._cache(self._engines[key.engine], key.namespace).group(key):
                self._clusters.add(key)
            else:
                self._clusters.discard(key)
                self._pod_nodes.pop(key, None)
            self._changed(key)
        elif isinstance(key, Key) and key == _namespace_key(key.namespace):
            for cluster in self._clusters:
                if cluster.namespace == key.namespace:
                    self._changed(cluster)

    def _on_node(self, name: Hashable) -> None:
        for key, nodes in self._pod_nodes.items():
            if name in nodes:
                self._changed(key)


def _interned(key: Key) -> Key:
    """Return the key with shared strings, since every cached object has one."""
    return Key(*map(sys.intern, key))


def _namespace_key(namespace: str) -> Key:
    """Return the key for objects that concern every cluster in a namespace."""
    return Key("", namespace, "")


def _creation_order(resource: Any) -> tuple[str, str]:
    return resource.metadata.creation_timestamp, resource.metadata.name


def _decode(model: type, body: Json) -> Any:
    return body if model is dict else msgspec.convert(body, model)


def _label_key(body: Json) -> Key:
    labels = body["metadata"]["labels"]
    return Key(labels[meta.ENGINE], body["metadata"]["namespace"], labels[meta.CLUSTER])


def _own_key(engine: str, body: Json) -> Key:
    return Key(engine, body["metadata"]["namespace"], body["metadata"]["name"])
