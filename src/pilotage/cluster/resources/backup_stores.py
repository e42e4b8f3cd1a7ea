"""Which BackupStores a cluster uses, and which of their claims its pods mount."""

from typing import Any

from pilotage.api.backup import BackupStore, StoreSpec
from pilotage.api.restore import Place, RepositoryPath
from pilotage.cluster.view import View
from pilotage.controller.result import Wait
from pilotage.kube import kinds

VOLUME_PREFIX = "backup-store-"


def used(view: View[Any]) -> list[BackupStore]:
    names = {each.spec.store for each in view.schedules}
    names |= {each.spec.store for each in view.backups if each.status.cluster_id in ("", view.identity.id)}
    names |= {*view.cluster.spec.stores, restored_from(view)}
    return [view.stores[name] for name in sorted(names) if name in view.stores]


def restored_from(view: View[Any]) -> str:
    wanted = view.cluster.spec.from_backup
    if not view.restore or not wanted:
        return ""
    return view.origin.spec.store if view.origin else str(wanted.store)


def mounted(view: View[Any]) -> set[str]:
    sets = (body for (kind, _), body in view.objects.items() if kind == kinds.STATEFUL_SET)
    volumes = (each for body in sets for each in body["spec"]["template"]["spec"].get("volumes", ()))
    return {
        each["persistentVolumeClaim"]["claimName"]
        for each in volumes
        if each["name"].startswith(VOLUME_PREFIX)
    }


def claims(view: View[Any]) -> tuple[str, ...]:
    """One that is mounted stays so until its BackupStore is deleted, since each change restarts the members."""
    wanted = {each.spec.claim for each in used(view) if each.status.claim == each.spec.claim}
    kept = mounted(view) & {
        each.status.claim for each in view.stores.values() if each.status.claim == each.spec.claim
    }
    source = {view.restore.place.store.claim} if view.restore and view.restore.place else set()
    return tuple(sorted((wanted | kept | source) - {""}))


def find(view: View[Any], name: str) -> StoreSpec | Wait:
    found = view.stores.get(name)
    if not found:
        return Wait("StoreMissing", f"The BackupStore {name} does not exist: create it.")
    if found.spec.claim and found.spec.claim not in claims(view):
        return Wait("StoreUnusable", found.status.message or f"Looking at the claim {found.spec.claim}.")
    return found.spec


def unlocked(view: View[Any], name: str) -> StoreSpec | Wait:
    """For work that would fail without the store's Secret, which may be applied last."""
    found = view.stores.get(name)
    if found and (secret := found.spec.credentials_secret) and secret != found.status.credentials_secret:
        return Wait("StoreUnusable", found.status.message or f"Looking for the Secret {secret}.")
    return find(view, name)


def own_place(view: View[Any], kind: str, store: StoreSpec) -> Place:
    return Place(store, RepositoryPath(view.namespace, kind, view.name, view.identity.id))
