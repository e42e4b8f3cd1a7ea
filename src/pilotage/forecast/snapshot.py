"""Reads what a forecast starts from: one cluster's objects, as they are now. It only gets and lists."""

import asyncio
from collections.abc import Sequence
from typing import Any

import msgspec

from pilotage.api import backup, meta, operation, pilot
from pilotage.api.cluster import Cluster
from pilotage.api.schema import Json, Kind
from pilotage.cluster.engine import Engine
from pilotage.cluster.naming import Naming
from pilotage.cluster.view import Key
from pilotage.forecast import stand_ins
from pilotage.forecast.memory_api import STORAGE_CLASS, merge_patch
from pilotage.kube import kinds
from pilotage.kube.client import ApiError, Kube

# The cluster's other objects bear on no decision, so the reconciler just makes them again in memory.
LABELLED = (
    kinds.POD,
    kinds.CLAIM,
    kinds.STATEFUL_SET,
    kinds.SERVICE,
    kinds.CONFIG_MAP,
    kinds.LEASE,
    pilot.KIND,
)
REFERRING = (operation.KIND, backup.BACKUP, backup.SCHEDULE, backup.STORE)
_FORESEEN_OPERATIONS = {"restart", "replace", "switchover"}


class Snapshot:
    """One cluster's objects, and in `notes` what had to be assumed about them.

    Secrets, Nodes and StorageClasses are read only if that is allowed. `clusters` are the resource as it is, if it
    exists, and as it would be.
    """

    def __init__(self, kube: Kube, engine: Engine[Any], key: Key, clusters: Sequence[Cluster]) -> None:
        self.objects: list[tuple[Kind, Json]] = []
        self.notes: list[str] = []
        self._kube, self._engine, self._key = kube, engine, key
        self._looked_up: dict[tuple[Kind, str], Json | None] = {}
        users = [user for cluster in clusters for user in getattr(cluster.spec, "users", ())]
        self._passwords = [user.password_secret for user in users if user.password_secret]
        self._chosen_names = {user.secret_name for user in users}
        self._inputs = {source.name for source in self._passwords}
        for cluster in clusters:
            self._inputs |= {cluster.spec.tls.server_secret, cluster.spec.trust_secret}

    async def read(self, live: Cluster | None) -> None:
        """Read the objects. `live` is the resource as it is, if it exists."""
        key = self._key
        selector = {"labelSelector": f"{meta.ENGINE}={key.engine},{meta.CLUSTER}={key.name}"}
        lists = await asyncio.gather(
            *(self._kube.list(kind, key.namespace, **selector) for kind in LABELLED),
            *(self._kube.list(kind, key.namespace) for kind in REFERRING),
        )
        found = {kind: bodies for kind, (bodies, _) in zip((*LABELLED, *REFERRING), lists, strict=True)}
        found[operation.KIND] = [body for body in found[operation.KIND] if self._is_foreseen(body)]
        found[backup.BACKUP] = [self._finished(body) for body in found[backup.BACKUP]]
        found[kinds.NODE] = await self._nodes(found[kinds.POD])
        found[kinds.SECRET] = await self._identity(live, found)
        self.objects = [(kind, body) for kind, bodies in found.items() for body in bodies]
        for store in found[backup.STORE]:
            self.expect_secret(store)

    def expect_secret(self, store: Json) -> None:
        """Allow the Secret with a BackupStore's credentials to be looked up."""
        self._inputs.add(store["spec"].get("credentialsSecret", ""))

    async def look_up(self, kind: Kind, name: str) -> Json | None:
        """Return an object that is not the cluster's own, but that the reconciler asks for by name."""
        if (kind, name) not in self._looked_up:
            self._looked_up[kind, name] = await self._foreign(kind, name)
        return self._looked_up[kind, name]

    async def _foreign(self, kind: Kind, name: str) -> Json | None:
        if kind == kinds.SECRET and name in self._inputs:
            found, allowed = await self._if_allowed(kind, name)
            if allowed:
                return found
            self.notes.append(f"You may not get the Secret {name}, so it is taken to exist and be usable.")
            return stand_ins.usable(name, (source.key for source in self._passwords if source.name == name))
        if kind == STORAGE_CLASS:
            found, allowed = await self._if_allowed(kind, name)
            if not allowed:
                self.notes.append(
                    f"You may not get the StorageClass {name}, so it is taken to allow expansion."
                )
            return found
        if kind in LABELLED or (kind == kinds.SECRET and name in self._chosen_names):
            found, _ = await self._if_allowed(kind, name)
            labels = found["metadata"].get("labels", {}) if found else {}
            own = (labels.get(meta.ENGINE), labels.get(meta.CLUSTER)) == (self._key.engine, self._key.name)
            return None if own else found
        return None

    async def _if_allowed(self, kind: Kind, name: str) -> tuple[Json | None, bool]:
        """Return an object if it exists, and whether it may be read."""
        try:
            return await self._kube.get(kind, self._key.namespace, name), True
        except ApiError as error:
            if error.code != 403:
                raise
            return None, False

    async def _nodes(self, pods: Sequence[Json]) -> list[Json]:
        names = sorted({pod["spec"].get("nodeName", "") for pod in pods} - {""})
        answers = await asyncio.gather(*(self._if_allowed(kinds.NODE, name) for name in names))
        if not all(allowed for _, allowed in answers):
            self.notes.append("You may not get Nodes, so all are taken to be ready, and none to be cordoned.")
        return [node for node, _ in answers if node]

    async def _identity(self, live: Cluster | None, found: dict[Kind, list[Json]]) -> list[Json]:
        """Return a stand-in for the identity Secret, or nothing if the cluster has no identity yet."""
        retained = (body for kind in (kinds.CLAIM, kinds.LEASE, kinds.CONFIG_MAP) for body in found[kind])
        labelled = (body["metadata"]["labels"].get(meta.CLUSTER_ID, "") for body in retained)
        cluster_id = (live.status.cluster_id if live else "") or next(filter(None, labelled), "")
        definition = self._engine.definition
        naming = Naming(self._key, definition.kind, "", cluster_id, definition.infix)
        real, allowed = await self._if_allowed(kinds.SECRET, naming.identity_secret)
        if real:
            return [stand_ins.identity_like(real)]
        if allowed or not cluster_id:
            return []
        if not live:
            self.notes.append(
                f"You may not get the Secret {naming.identity_secret}, so the version on the retained volumes is "
                "unknown, and an upgrade or a downgrade is not predicted."
            )
        reported = (body.get("status", {}).get("version", "") for body in found[pilot.KIND])
        return [stand_ins.identity_from_status(naming.retained(naming.identity_secret), live, reported)]

    def _names_cluster(self, body: Json) -> bool:
        return bool(
            body["spec"]["cluster"] == {"kind": self._engine.definition.kind.name, "name": self._key.name}
        )

    def _is_foreseen(self, body: Json) -> bool:
        """Whether this is an unfinished operation of the cluster that a forecast can follow to its end."""
        if (
            not self._names_cluster(body)
            or msgspec.convert(body, operation.DatabaseOperation).status.finished
        ):
            return False
        if body["spec"].keys() & _FORESEEN_OPERATIONS:
            return True
        self.notes.append(
            f"What the unfinished DatabaseOperation {body['metadata']['name']} does is not predicted."
        )
        return False

    def _finished(self, body: Json) -> Json:
        """Return a backup as it will be once it is not running."""
        if not self._names_cluster(body) or body.get("status", {}).get("phase") != "Running":
            return body
        self.notes.append(
            f"The backup {body['metadata']['name']} is running. A restart may wait for it, or fail it."
        )
        return dict(merge_patch(body, {"status": {"phase": "Succeeded"}}))
