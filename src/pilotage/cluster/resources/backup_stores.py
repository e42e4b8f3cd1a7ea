"""Which BackupStores a cluster uses, and which of their claims its pods mount."""

from typing import Any

from pilotage.api import meta
from pilotage.api.backup import BackupStore, StoreSpec
from pilotage.api.cluster import PodTemplate
from pilotage.api.reasons import Reason
from pilotage.api.restore import Place, RepositoryPath
from pilotage.cluster.view import View
from pilotage.controller.result import Wait
from pilotage.kube import kinds

VOLUME_PREFIX = "backup-store-"


def used(view: View[Any]) -> list[BackupStore]:
    """Return the BackupStores that the cluster's schedules, backups, spec or unfinished restore name."""
    names = {schedule.spec.store for schedule in view.schedules}
    names |= {
        backup.spec.store for backup in view.backups if backup.status.cluster_id in ("", view.identity.id)
    }
    names |= {*view.cluster.spec.stores, restored_from(view)}
    return [view.stores[name] for name in sorted(names) if name in view.stores]


def restored_from(view: View[Any]) -> str:
    """Return the name of the BackupStore that an unfinished restore reads, or ""."""
    wanted = view.cluster.spec.from_backup
    if not view.restore or not wanted:
        return ""
    return view.origin.spec.store if view.origin else str(wanted.store)


def mounted(view: View[Any]) -> set[str]:
    """Return the claims of BackupStores that are in the cluster's pod templates now."""
    sets = (body for (kind, _), body in view.objects.items() if kind == kinds.STATEFUL_SET)
    volumes = (volume for body in sets for volume in body["spec"]["template"]["spec"].get("volumes", ()))
    return {
        volume["persistentVolumeClaim"]["claimName"]
        for volume in volumes
        if volume["name"].startswith(VOLUME_PREFIX)
    }


def claims(view: View[Any]) -> tuple[str, ...]:
    """Return the claims of BackupStores that the cluster's pods should mount.

    Every change restarts the members, so a mounted claim stays until its BackupStore is deleted.
    """
    usable = [store for store in view.stores.values() if store.status.claim == store.spec.claim]
    wanted = {store.spec.claim for store in used(view) if store.status.claim == store.spec.claim}
    kept = mounted(view) & {store.spec.claim for store in usable}
    source = {view.restore.place.store.claim} if view.restore and view.restore.place else set()
    return tuple(sorted((wanted | kept | source) - {""}))


def identity_labels(view: View[Any], template: PodTemplate) -> dict[str, str]:
    """Return the label that a pod needs for its ServiceAccount's Azure identity, unless the user has set it.

    It is no part of a pool's revision, so it restarts nothing.
    """
    wanted = meta.AZURE_CLIENT_ID in view.cluster.spec.service_account.annotations
    return (
        {meta.AZURE_IDENTITY: "true"}
        if wanted and meta.AZURE_IDENTITY not in template.metadata.labels
        else {}
    )


def find(view: View[Any], name: str) -> StoreSpec | Wait:
    """Return a BackupStore's spec, or a wait if it does not exist or its claim cannot be mounted."""
    found = view.stores.get(name)
    if not found:
        return Wait(Reason.STORE_MISSING, f"The BackupStore {name} does not exist: create it.")
    if found.spec.claim and found.spec.claim not in claims(view):
        return Wait(
            Reason.STORE_UNUSABLE,
            found.status.message or f"Checking whether the claim {found.spec.claim} can be mounted.",
        )
    return found.spec


def find_with_secret(view: View[Any], name: str) -> StoreSpec | Wait:
    """Return what `find` does, but also wait for the store's Secrets, which a user may apply after the store."""
    found = view.stores.get(name)
    if found and (unseen := unseen_secrets(found)):
        return Wait(Reason.STORE_UNUSABLE, found.status.message or f"Looking for the Secret {unseen[0]}.")
    return find(view, name)


def unseen_secrets(store: BackupStore) -> list[str]:
    """Return the Secrets that a store names, and that have not been found to exist."""
    seen = store.status.credentials_secret, store.status.encryption_secret
    return [name for name in store.spec.secrets if name not in seen]


def encryption_wait(view: View[Any], store: StoreSpec) -> Wait | None:
    """Return a wait if the store is encrypted, and a member has a pilot from before that was possible."""
    old = [
        member.name
        for member in view.members.values()
        if member.report and member.report.backup and member.report.backup.get("format", 1) < 2
    ]
    if not old or not store.encryption_secret:
        return None
    return Wait(
        Reason.STORE_CANNOT_ENCRYPT,
        f"The pilot of {old[0]} is too old to encrypt, so nothing is written: run `pilotage restart {view.name}`.",
    )


def own_place(view: View[Any], kind: str, store: StoreSpec) -> Place:
    """Return where in a store this cluster's own backups go."""
    return Place(store, RepositoryPath(view.namespace, kind, view.name, view.identity.id))
