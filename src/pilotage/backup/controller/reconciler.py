"""The backup controller: it plans and applies the writes for one cluster's schedules, backups and restore.

This is the only module of the package that does I/O. The decisions begin in `plan`.
"""

from collections.abc import Iterable
from typing import Any

from pilotage.api.backup import STORE, BackupStore, StoreStatus
from pilotage.api.schema import Json
from pilotage.backup.controller import writes
from pilotage.backup.controller.plan import plan_backups, plan_blocked
from pilotage.backup.controller.policy import BackupEngine
from pilotage.cluster.backup_plan import BackupPlan, Event, Write
from pilotage.cluster.naming import Naming
from pilotage.cluster.observe.caches import Caches
from pilotage.cluster.resources import backup_stores
from pilotage.cluster.status.publisher import StatusPublisher
from pilotage.cluster.view import Key, View
from pilotage.cluster.writer import Clash, Writer
from pilotage.controller import clock
from pilotage.controller.runner import is_transient
from pilotage.kube import kinds
from pilotage.kube.client import ApiError, Kube


class BackupReconciler:
    """Reconciles the backups of one cluster, as part of that cluster's reconciliation.

    It implements `cluster.controller.Backups`. It never reaches a store: it gives jobs to the pilots.
    """

    def __init__(self, kube: Kube, caches: Caches, engine: BackupEngine[Any], key: Key) -> None:
        self._kube, self._caches, self._engine, self._key = kube, caches, engine, key
        self._publisher = StatusPublisher(kube, caches, engine.definition.kind, key)

    def plan(self, naming: Naming, view: View[Any]) -> BackupPlan:
        return plan_backups(self._engine, naming, view, clock.now())

    async def apply(self, plan: BackupPlan, writer: Writer, body: Json) -> None:
        """Take the plan's steps in order. An error is raised, and unless it is transient, shown on the backups."""
        try:
            for step in plan.steps:
                if isinstance(step, Event):
                    await self._publisher.event(body, step.severity, step.reason, step.message)
                elif step.verb == "ensure":
                    await writer.ensure(step.kind, step.body)
                else:
                    await self._write([step])
        except (ApiError, Clash) as error:
            if not is_transient(error):
                await self.report_blocked(f"The operator failed, and will try again: {error}")
            raise

    async def report_blocked(self, why: str, cluster_gone: bool = False) -> None:
        """Tell the cluster's backups and schedules why nothing is done for them."""
        backups, schedules = self._caches.backups(self._key), self._caches.schedules(self._key)
        await self._write(plan_blocked(backups, schedules, why, cluster_gone, clock.now()))

    async def check_stores(self, view: View[Any]) -> None:
        """Write to each BackupStore's status whether its claim or Secret is usable.

        This comes before pods are planned: one that named a missing or unbound claim would never start.
        """
        used, mounted = backup_stores.used(view), backup_stores.mounted(view)
        for store in view.stores.values():
            if store in used or store.spec.claim in mounted:
                await self._write(writes.set_status(STORE, store, await self._check(store)))
            elif not store.spec.claim and not store.spec.secrets:  # Its status is about what it once had.
                await self._write(writes.set_status(STORE, store, StoreStatus()))

    async def _check(self, store: BackupStore) -> StoreStatus:
        spec, namespace = store.spec, self._key.namespace
        unseen = backup_stores.unseen_secrets(store)
        missing = [name for name in unseen if not await self._kube.get(kinds.SECRET, namespace, name)]
        problem = spec.claim and _claim_problem(await self._kube.get(kinds.CLAIM, namespace, spec.claim))
        message = ""
        if problem:
            message = f"The claim {spec.claim} {problem}."
        elif missing:
            message = spec.lacks(missing[0])
        return StoreStatus(
            claim="" if problem else spec.claim,
            credentials_secret="" if spec.credentials_secret in missing else spec.credentials_secret,
            encryption_secret="" if spec.encryption_secret in missing else spec.encryption_secret,
            message=message,
        )

    async def _write(self, planned: Iterable[Write]) -> None:
        kube, namespace = self._kube, self._key.namespace
        for write in planned:
            kind, name = write.kind, write.body["metadata"]["name"]
            if write.verb == "delete":
                await kube.delete(kind, namespace, name, version=write.body["metadata"]["resourceVersion"])
            elif write.verb == "create":
                try:
                    self._caches.put(kind, await kube.create(kind, write.body))
                except ApiError as error:
                    if error.code != 409:
                        raise
            else:
                subresource = "status" if write.verb == "status" else ""
                self._caches.put(kind, await kube.patch(kind, namespace, name, write.body, subresource))


def _claim_problem(claim: Json | None) -> str:
    """Return why members cannot mount a claim, as the end of a sentence, or "" if they can."""
    if not claim or claim["metadata"].get("deletionTimestamp"):
        return "does not exist: create it"
    if "ReadWriteMany" not in claim["spec"]["accessModes"]:
        return "is not ReadWriteMany, and every member mounts it"
    annotations = {key.rpartition("/")[2] for key in claim["metadata"].get("annotations", {})}
    # A StorageClass may wait for the first pod before it makes a volume.
    awaits_pod = claim["spec"].get("storageClassName") and (
        "storage-provisioner" not in annotations or "selected-node" in annotations
    )
    return "" if claim["status"]["phase"] == "Bound" or awaits_pod else "is not bound"
