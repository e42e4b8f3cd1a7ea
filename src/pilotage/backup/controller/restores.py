"""The stages of a restore that are the same for every engine: find the store, choose the backup, wait for it.

Invariant: a backup is chosen once, and the cluster is not Ready until its engine says that the data is whole.
"""

from typing import Any, NamedTuple

from msgspec.structs import replace

from pilotage.api.cluster import timed
from pilotage.api.restore import Place, RepositoryPath, Restore
from pilotage.backup.controller import policy
from pilotage.backup.controller.policy import BackupPolicy
from pilotage.backup.orders import Choose
from pilotage.cluster.resources import backup_stores
from pilotage.cluster.view import View
from pilotage.controller.applied_hash import digest
from pilotage.controller.result import Wait

AGAIN = "To restore another, delete the cluster with deletionPolicy: Delete, and create it again."


class Stage(NamedTuple):
    restore: Restore  # As it is to be recorded.
    wait: Wait
    job: Choose | None = None
    hold: bool = False


def advance(engine: BackupPolicy, view: View[Any], restore: Restore, version: str) -> Stage:
    if not restore.chosen:
        located = _locate(engine, view, restore)
        if isinstance(located, Wait):
            return Stage(restore, located, hold=True)
        if located != restore:
            return Stage(located, Wait("Restoring", "Looking for the backup."), hold=not restore.place)
    assert restore.place
    job = _job(engine, view, restore, restore.place, version)
    said = job and policy.outcome(view, job, "choose", next(iter(job.members)))
    if not (chosen := restore.chosen):
        if said and said.failure:
            return Stage(restore, Wait("RestoreFailed", said.failure), job)
        found = said.manifest if said else None
        return Stage(replace(restore, chosen=found), Wait("Restoring", "Looking for the backup."), job)
    what = f"{chosen.id}{f', up to {restore.time}' * bool(restore.time)}"
    if engine.restored(view):
        return Stage(replace(restore, done=True), Wait("Restoring", f"Restored {what}."))
    outcomes = {name: policy.report(each).restore for name, each in view.members.items()}
    for name, each in outcomes.items():
        if each.failure:
            return Stage(
                restore, Wait("RestoreFailed", f"{name}: {each.failure} It is tried again. {AGAIN}"), job
            )
    progress = policy.amount(
        *(sum(getattr(each, f) for each in outcomes.values()) for f in ("done", "total"))
    )
    return Stage(restore, Wait("Restoring", f"Restoring {what}{progress}."), job)


def _locate(engine: BackupPolicy, view: View[Any], restore: Restore) -> Restore | Wait:
    """The spec is followed until a backup is chosen, so that a typo can be mended."""
    wanted, kind = view.cluster.spec.from_backup, engine.definition.kind.name
    if not wanted:
        return Wait("RestoreFailed", f"fromBackup was taken out before its backup was found. {AGAIN}")
    if wanted.cluster:
        lineage = RepositoryPath(wanted.cluster.namespace, kind, wanted.cluster.name, wanted.cluster.id)
        backup = wanted.backup
    elif not (origin := view.origin):
        return Wait("BackupMissing", f"The DatabaseBackup {wanted.name} does not exist.")
    elif origin.spec.cluster.kind != kind:
        return Wait(
            "RestoreFailed", f"{wanted.name} is a backup of a {origin.spec.cluster.kind}, not a {kind}."
        )
    elif origin.status.phase != "Succeeded":
        reason = "RestoreFailed" if origin.status.finished else "BackupUnfinished"
        return Wait(
            reason, f"The backup {wanted.name} is {origin.status.phase or 'Pending'}: {origin.status.message}"
        )
    else:
        lineage = RepositoryPath(view.namespace, kind, origin.spec.cluster.name, origin.status.cluster_id)
        backup = "" if timed(wanted).time else origin.status.id
    store = backup_stores.unlocked(view, backup_stores.restored_from(view))
    if isinstance(store, Wait):
        return store
    return replace(restore, wanted=timed(wanted), place=Place(store, lineage), backup=backup)


def _job(
    engine: BackupPolicy, view: View[Any], restore: Restore, place: Place, version: str
) -> Choose | None:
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
