"""The stages of a restore that are the same for every engine: find the store, choose the backup, wait for it.

Invariant: a backup is chosen once, and the cluster is not Ready until its engine says that the data is whole.
"""

from typing import Any, NamedTuple

from msgspec.structs import replace

from pilotage.api.cluster import Origin, with_time
from pilotage.api.reasons import Reason
from pilotage.api.restore import Place, RepositoryPath, Restore
from pilotage.backup.controller import policy, validation
from pilotage.backup.controller.policy import HOW_TO_START_OVER, BackupPolicy
from pilotage.backup.orders import Choose
from pilotage.cluster.resources import backup_stores
from pilotage.cluster.view import View
from pilotage.controller.applied_hash import digest
from pilotage.controller.result import Wait


class Stage(NamedTuple):
    """How far a restore has come, and what it needs next."""

    restore: Restore  # As it is to be recorded.
    wait: Wait  # What the cluster reports.
    job: Choose | None = None
    hold: bool = False  # No pod is to be created yet.


def advance(engine: BackupPolicy, view: View[Any], restore: Restore, version: str) -> Stage:
    """Return the next stage of an unfinished restore. `version` is the server version that the cluster runs."""
    if not restore.chosen:
        located = _locate(engine, view, restore)
        if isinstance(located, Wait):
            return Stage(restore, located, hold=True)
        if located != restore:
            return Stage(located, Wait(Reason.RESTORING, "Looking for the backup."), hold=not restore.place)
    assert restore.place
    job = _choose_job(engine, view, restore, restore.place, version)
    outcome = policy.outcome(view, job, "choose", next(iter(job.members))) if job else None
    if not (chosen := restore.chosen):
        if outcome and outcome.failure:
            return Stage(restore, Wait(Reason.RESTORE_FAILED, outcome.failure), job)
        if outcome and outcome.ended and not outcome.manifest and restore.wanted.or_create:
            lineage = restore.place.lineage
            empty = (
                f"The store answers, and has no backup of {lineage.namespace}/{lineage.name}: starting empty."
            )
            return Stage(replace(restore, done=True), Wait(Reason.STORE_EMPTY, empty))
        found = outcome.manifest if outcome else None
        return Stage(replace(restore, chosen=found), Wait(Reason.RESTORING, "Looking for the backup."), job)
    what = f"{chosen.id}, up to {restore.time}" if restore.time else chosen.id
    if engine.restored(view):
        return Stage(replace(restore, done=True), Wait(Reason.RESTORING, f"Restored {what}."))
    outcomes = {name: policy.report(member).restore for name, member in view.members.items()}
    for name, part in outcomes.items():
        if part.failure:
            why = f"{name}: {part.failure} It is tried again."
            if part.passing:
                return Stage(restore, Wait(Reason.RESTORING, why), job)
            return Stage(restore, Wait(Reason.RESTORE_FAILED, f"{why} {HOW_TO_START_OVER}"), job)
    done = sum(part.done for part in outcomes.values())
    total = sum(part.total for part in outcomes.values())
    progress = policy.progress(done, total)
    return Stage(restore, Wait(Reason.RESTORING, f"Restoring {what}{progress}."), job)


def _locate(engine: BackupPolicy, view: View[Any], restore: Restore) -> Restore | Wait:
    """Return the restore with the store and path that spec.fromBackup names, or why they cannot be found.

    The spec is followed until a backup is chosen, so that a typo can be fixed.
    """
    wanted = view.cluster.spec.from_backup
    kind = engine.definition.kind.name
    if not wanted:
        return Wait(
            Reason.RESTORE_FAILED,
            f"fromBackup was taken out before its backup was found. {HOW_TO_START_OVER}",
        )
    if problem := next(validation.from_backup(wanted), None):
        return Wait(Reason.RESTORE_FAILED, f"{problem}.")
    if wanted.store:
        source = wanted.cluster or Origin(namespace=view.namespace, name=view.name)
        path = RepositoryPath(source.namespace, kind, source.name, source.id)
        backup = wanted.backup
    elif not (origin := view.origin):
        return Wait(Reason.BACKUP_MISSING, f"The DatabaseBackup {wanted.name} does not exist.")
    elif origin.spec.cluster.kind != kind:
        return Wait(
            Reason.RESTORE_FAILED, f"{wanted.name} is a backup of a {origin.spec.cluster.kind}, not a {kind}."
        )
    elif origin.status.phase != "Succeeded":
        reason = Reason.RESTORE_FAILED if origin.status.finished else Reason.BACKUP_UNFINISHED
        return Wait(
            reason, f"The backup {wanted.name} is {origin.status.phase or 'Pending'}: {origin.status.message}"
        )
    else:
        path = RepositoryPath(view.namespace, kind, origin.spec.cluster.name, origin.status.cluster_id)
        backup = "" if with_time(wanted).time else origin.status.id
    store = backup_stores.find_with_secret(view, backup_stores.restored_from(view))
    if isinstance(store, Wait):
        return store
    return replace(restore, wanted=with_time(wanted), place=Place(store, path), backup=backup)


def _choose_job(
    engine: BackupPolicy, view: View[Any], restore: Restore, place: Place, version: str
) -> Choose | None:
    """Return the job that has one pilot pick the backup, or None while no pilot reports."""
    member = next(filter(policy.present, view.members.values()), None)
    if not member:
        return None
    return Choose(
        id=digest([replace(restore, chosen=None), version]),
        members={member.name: policy.report(member).run},
        place=place,
        restore=restore,
        kind=engine.definition.kind.name,
        version=version,
    )
