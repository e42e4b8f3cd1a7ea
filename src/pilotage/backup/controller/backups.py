"""How a DatabaseBackup moves through its phases.

Invariant: an attempt is on record before it is ordered, and has Succeeded only once its manifest is written.
"""

from datetime import datetime, timedelta
from typing import Any

from msgspec.structs import replace

from pilotage.api import times
from pilotage.api.backup import BackupStatus, DatabaseBackup, StoreSpec
from pilotage.api.reasons import Reason
from pilotage.api.schema import as_json
from pilotage.backup.controller import policy, validation
from pilotage.backup.controller.policy import BackupPolicy
from pilotage.backup.orders import Take
from pilotage.cluster.resources import backup_stores, workload
from pilotage.cluster.view import View
from pilotage.controller.result import Wait
from pilotage.kube import kinds

ATTEMPTS = 3
# How long a backup waits for a rolling restart, which would cut it short. A stuck one must not prevent it.
ROLLOUT_TIMEOUT = timedelta(minutes=15)


def compact_time(moment: datetime) -> str:
    """Format a time as it stands in the ID of a backup or a job, such as 20300101T023000Z."""
    return times.text(moment).replace("-", "").replace(":", "")


def take_job(engine: BackupPolicy, view: View[Any], backup: DatabaseBackup) -> Take:
    """Return the job that has the pilots make a Running backup."""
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


def writable_store(engine: BackupPolicy, view: View[Any], name: str) -> StoreSpec | Wait:
    """Return the spec of the named BackupStore, or why no backup can be written to it."""
    if refusal := _refusal(engine, view, name):
        return refusal
    store = backup_stores.find_with_secret(view, name)
    return store if isinstance(store, Wait) else backup_stores.encryption_wait(view, store) or store


def _refusal(engine: BackupPolicy, view: View[Any], name: str) -> Wait | None:
    """Return why a backup to this store fails at once, where other obstacles make it wait."""
    if not (store := view.stores.get(name)):
        return None
    if store.spec.read_only:
        return Wait(Reason.STORE_READ_ONLY, f"The BackupStore {name} is readOnly.")
    if store.spec.encryption_secret and not engine.encrypts:
        return Wait(
            Reason.STORE_CANNOT_ENCRYPT, f"{validation.cannot_encrypt(name, engine.definition.kind.name)}."
        )
    return None


def begin(engine: BackupPolicy, view: View[Any], backup: DatabaseBackup, now: datetime) -> BackupStatus:
    """Return a waiting backup's next status: Running if an attempt can begin now, or else why it cannot."""
    status = backup.status
    if refusal := _refusal(engine, view, backup.spec.store):
        return _failed(status, refusal.message, now)
    store = writable_store(engine, view, backup.spec.store)
    if isinstance(store, Wait):
        return pending(backup, store.message)
    backup_members = _reason_to_wait(view, backup, now) or engine.backup_members(view)
    members = (
        backup_members
        if isinstance(backup_members, Wait)
        else policy.assign(view, backup_members, store.claim)
    )
    if isinstance(members, Wait):
        return pending(backup, members.message)
    if (
        name := f"{compact_time(now)}-{backup.metadata.name}"
    ) == status.id:  # An attempt began in this second.
        return pending(backup, status.message)
    return replace(
        status,
        phase="Running",
        message=f"Copying {_name_or_count(members)}.",
        id=name,
        cluster_id=view.identity.id,
        store=store,
        members=members,
        attempts=status.attempts + 1,
        started_at=times.text(now),
        finished_at="",
    )


def pending(backup: DatabaseBackup, message: str) -> BackupStatus:
    """Return the backup's status as Pending, with this message."""
    return replace(backup.status, phase="Pending", message=message)


def follow(engine: BackupPolicy, view: View[Any], backup: DatabaseBackup, now: datetime) -> BackupStatus:
    """Return a Running backup's next status, from its members' reports. A failed attempt may be retried."""
    status = backup.status
    take = take_job(engine, view, backup)
    if status.cluster_id != view.identity.id:
        return _failed(status, "The cluster was deleted in the middle of the backup.", now)
    outcomes = {name: policy.outcome(view, take, "take", name) for name in take.members}
    if manifest := next(
        (outcome.manifest for outcome in outcomes.values() if outcome and outcome.manifest), None
    ):
        return replace(
            status,
            phase="Succeeded",
            message=f"It is in the store as {manifest.id}.",
            finished_at=manifest.finished,
            size=manifest.size,
            uploaded=sum(share.uploaded for share in manifest.shares),
            encrypted_to=manifest.recipient,
        )
    abandoned = replace(status, leftovers=(*status.leftovers, status.id))
    if backup.metadata.deletion_timestamp:
        return _failed(abandoned, "The DatabaseBackup was deleted in the middle of the backup.", now)
    # A permanent failure decides before one that another attempt may get past.
    for name, outcome in sorted(outcomes.items(), key=lambda pair: not pair[1] or pair[1].passing):
        if outcome and not outcome.failure:
            continue
        cause = (
            f"{name}: {outcome.failure}"
            if outcome
            else f"The pilot of {name} stopped in the middle of the backup."
        )
        if (outcome and not outcome.passing) or status.attempts >= ATTEMPTS:
            return _failed(abandoned, cause, now)
        return replace(abandoned, phase="Pending", message=cause, finished_at=times.text(now))
    known = [outcome for outcome in outcomes.values() if outcome]
    progress = policy.progress(
        sum(outcome.done for outcome in known), sum(outcome.total for outcome in known)
    )
    return replace(status, message=f"Copying {_name_or_count(take.members)}{progress}.")


def _reason_to_wait(view: View[Any], backup: DatabaseBackup, now: datetime) -> Wait | None:
    if view.cluster.spec.stopped:
        return Wait(Reason.STOPPED, "The cluster is stopped.")
    if view.restore:
        return Wait(Reason.RESTORING, "Waiting for the cluster to be restored.")
    store = view.stores.get(backup.spec.store)
    claim = store.spec.claim if store else ""
    if view.window_closed:  # No rollout is under way, so only a claim that is not mounted holds it up.
        if claim and claim not in backup_stores.mounted(view):
            return Wait(
                Reason.AWAITING_WINDOW,
                f"The members must restart to mount the claim {claim}, which waits for the maintenance window. "
                f"To go on at once, run `pilotage apply-now {view.name}`.",
            )
        return None
    current = {
        workload.template_revision(body)
        for (kind, _), body in view.objects.items()
        if kind == kinds.STATEFUL_SET
    }
    claims = {*backup_stores.claims(view)}
    rolling = claims != backup_stores.mounted(view) or any(
        member.pod and (member.leaving or member.revision not in current) for member in view.members.values()
    )
    since = times.parse(backup.status.finished_at or backup.metadata.creation_timestamp)
    if rolling and now - since < ROLLOUT_TIMEOUT:
        return Wait(Reason.ROLLING, "Waiting for the members to restart on their new pod spec.")
    return None


def _failed(status: BackupStatus, cause: str, now: datetime) -> BackupStatus:
    return replace(status, phase="Failed", message=cause, finished_at=times.text(now))


def _name_or_count(members: dict[str, str]) -> str:
    return next(iter(members)) if len(members) == 1 else f"{len(members)} members"
