"""How a DatabaseBackup moves through its phases.

Invariant: an attempt is on record before it is ordered, and has Succeeded only once its manifest is written.
"""

from datetime import datetime, timedelta
from typing import Any

from msgspec.structs import replace

from pilotage.api import times
from pilotage.api.backup import BackupStatus, DatabaseBackup, StoreSpec
from pilotage.api.schema import as_json
from pilotage.backup.controller import policy
from pilotage.backup.controller.policy import BackupPolicy
from pilotage.backup.orders import Take
from pilotage.cluster.plan import pools
from pilotage.cluster.resources import backup_stores
from pilotage.cluster.view import View
from pilotage.controller.result import Wait
from pilotage.kube import kinds

ATTEMPTS = 3
ROLL_PATIENCE = timedelta(
    minutes=15
)  # A roll would cut a backup short. One that is stuck must not prevent it.


def stamp(moment: datetime) -> str:
    return times.text(moment).replace("-", "").replace(":", "")


def order(engine: BackupPolicy, view: View[Any], backup: DatabaseBackup) -> Take:
    status = backup.status
    assert status.store
    place = backup_stores.own_place(view, engine.definition.kind.name, status.store)
    return Take(
        id=status.id,
        members=status.members,
        place=place,
        name=backup.metadata.name,
        started=status.started_at,
        spec=as_json(view.cluster.spec),
    )


def target(view: View[Any], name: str) -> StoreSpec | Wait:
    store = backup_stores.unlocked(view, name)
    if isinstance(store, StoreSpec) and store.read_only:
        return Wait("StoreReadOnly", f"The BackupStore {name} is readOnly.")
    return store


def begin(engine: BackupPolicy, view: View[Any], backup: DatabaseBackup, now: datetime) -> BackupStatus:
    status, store = backup.status, target(view, backup.spec.store)
    if isinstance(store, Wait):
        hopeless = store.reason == "StoreReadOnly"
        return _failed(status, store.message, now) if hopeless else pending(backup, store.message)
    takers = _not_now(view, backup, now) or engine.takers(view)
    members = takers if isinstance(takers, Wait) else policy.crew(view, takers, store.claim)
    if isinstance(members, Wait):
        return pending(backup, members.message)
    if (name := f"{stamp(now)}-{backup.metadata.name}") == status.id:
        return pending(backup, status.message)
    return replace(
        status,
        phase="Running",
        message=f"Copying {_few(members)}.",
        id=name,
        cluster_id=view.identity.id,
        store=store,
        members=members,
        attempts=status.attempts + 1,
        started_at=times.text(now),
        finished_at="",
    )


def pending(backup: DatabaseBackup, message: str) -> BackupStatus:
    return replace(backup.status, phase="Pending", message=message)


def follow(engine: BackupPolicy, view: View[Any], backup: DatabaseBackup, now: datetime) -> BackupStatus:
    status, take = backup.status, order(engine, view, backup)
    if status.cluster_id != view.identity.id:
        return _failed(status, "The cluster was deleted in the middle of it.", now)
    outcomes = {name: policy.outcome(view, take, "take", name) for name in take.members}
    if manifest := next((each.manifest for each in outcomes.values() if each and each.manifest), None):
        return replace(
            status,
            phase="Succeeded",
            message=f"It is in the store as {manifest.id}.",
            finished_at=manifest.finished,
            size=manifest.size,
            uploaded=sum(share.uploaded for share in manifest.shares),
        )
    abandoned = replace(status, leftovers=(*status.leftovers, status.id))
    if backup.metadata.deletion_timestamp:
        return _failed(abandoned, "It was deleted in the middle.", now)
    for name, each in sorted(outcomes.items(), key=lambda pair: not pair[1] or pair[1].passing):
        if not each or each.failure:
            cause = f"{name}: {each.failure}" if each else f"The pilot of {name} stopped in the middle of it."
            if (each and not each.passing) or status.attempts >= ATTEMPTS:
                return _failed(abandoned, cause, now)
            return replace(abandoned, phase="Pending", message=cause, finished_at=times.text(now))
    known = [each for each in outcomes.values() if each]
    progress = policy.amount(sum(each.done for each in known), sum(each.total for each in known))
    return replace(status, message=f"Copying {_few(take.members)}{progress}.")


def _not_now(view: View[Any], backup: DatabaseBackup, now: datetime) -> Wait | None:
    if view.cluster.spec.stopped:
        return Wait("Stopped", "The cluster is stopped.")
    if view.restore:
        return Wait("Restoring", "Waiting for the cluster to be restored.")
    current = {pools.revision(body) for (kind, _), body in view.objects.items() if kind == kinds.STATEFUL_SET}
    claims = {*backup_stores.claims(view)}
    rolling = claims != backup_stores.mounted(view) or any(
        each.pod and (each.leaving or each.revision not in current) for each in view.members.values()
    )
    since = times.parse(backup.status.finished_at or backup.metadata.creation_timestamp)
    if rolling and now - since < ROLL_PATIENCE:
        return Wait("Rolling", "Waiting for the members to restart on their new pod spec.")
    return None


def _failed(status: BackupStatus, cause: str, now: datetime) -> BackupStatus:
    return replace(status, phase="Failed", message=cause, finished_at=times.text(now))


def _few(members: dict[str, str]) -> str:
    return next(iter(members)) if len(members) == 1 else f"{len(members)} members"
