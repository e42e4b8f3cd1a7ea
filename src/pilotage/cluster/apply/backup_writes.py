"""Carrying out backup_plan, and what is left to do for backups where there is no cluster to take them."""

from collections.abc import Iterable, Iterator
from typing import Any

from msgspec.structs import replace

from pilotage.api import backup
from pilotage.api.backup import StoreStatus
from pilotage.api.schema import Json
from pilotage.cluster.backup_plan import Entry, guard, restate
from pilotage.cluster.observe.caches import Caches
from pilotage.cluster.resources import backup_stores
from pilotage.cluster.view import Key, View
from pilotage.controller import clock
from pilotage.kube import kinds
from pilotage.kube.client import ApiError, Kube


async def file(kube: Kube, store: Caches, namespace: str, entries: Iterable[Entry]) -> None:
    for entry in entries:
        kind, metadata = entry.kind, entry.body["metadata"]
        if entry.verb == "delete":
            await kube.delete(kind, namespace, metadata["name"], version=metadata["resourceVersion"])
        elif entry.verb == "create":
            try:
                store.put(kind, await kube.create(kind, entry.body))
            except ApiError as error:
                if error.code != 409:
                    raise
        else:
            subresource = "status" * (entry.verb == "status")
            store.put(kind, await kube.patch(kind, namespace, metadata["name"], entry.body, subresource))


def unattended(store: Caches, key: Key, why: str, gone: bool) -> Iterator[Entry]:
    """Only pilots reach a store. So the files of a cluster that is `gone` stay, whatever a backup's policy."""
    for each in store.backups(key):
        status = each.status
        if gone and (release := guard(each, False)):
            yield from release
        elif gone and status.phase == "Running":
            failed = replace(status, phase="Failed", message=why, finished_at=clock.timestamp())
            yield from restate(backup.BACKUP, each, failed)
        elif status.phase in (None, "Pending"):
            yield from restate(backup.BACKUP, each, replace(status, phase="Pending", message=why))
    for schedule in store.schedules(key):
        yield from restate(
            backup.SCHEDULE,
            schedule,
            replace(
                schedule.status,
                message=why,
                next_schedule_time="",
                observed_generation=schedule.metadata.generation,
            ),
        )


async def check_claims(kube: Kube, store: Caches, view: View[Any]) -> None:
    """A pod that named a claim which is missing, going or unbound would never start."""
    used, mounted = backup_stores.used(view), backup_stores.mounted(view)
    for each in view.stores.values():
        if (name := each.spec.claim) and (each in used or name in mounted):
            fault = _fault(await kube.get(kinds.CLAIM, view.namespace, name))
            status = StoreStatus(message=f"The claim {name} {fault}.") if fault else StoreStatus(claim=name)
            await file(kube, store, view.namespace, restate(backup.STORE, each, status))
        elif secret := each.spec.credentials_secret:
            if each in used and each.status.credentials_secret != secret:
                status = StoreStatus(credentials_secret=secret)
                if not await kube.get(kinds.SECRET, view.namespace, secret):
                    status = StoreStatus(
                        message=f"The Secret {secret}, with the store's credentials, does not exist."
                    )
                await file(kube, store, view.namespace, restate(backup.STORE, each, status))
        elif not name and each.status != StoreStatus():  # It tells of a claim that the store once had.
            await file(kube, store, view.namespace, restate(backup.STORE, each, StoreStatus()))


def _fault(claim: Json | None) -> str:
    if not claim or claim["metadata"].get("deletionTimestamp"):
        return "does not exist: create it"
    if "ReadWriteMany" not in claim["spec"]["accessModes"]:
        return "is not ReadWriteMany, and every member mounts it"
    notes = {key.rpartition("/")[2] for key in claim["metadata"].get("annotations", {})}
    # A class may wait for the first pod before it makes a volume.
    awaits_pod = claim["spec"].get("storageClassName") and (
        "storage-provisioner" not in notes or "selected-node" in notes
    )
    return "" if claim["status"]["phase"] == "Bound" or awaits_pod else "is not bound"
