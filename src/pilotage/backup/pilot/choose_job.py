"""The Choose job: finds the backup that a new cluster asks to be restored from."""

from pilotage.api import units
from pilotage.api.restore import Manifest
from pilotage.backup.orders import Choose
from pilotage.backup.pilot.driver import BackupDriver
from pilotage.backup.repository.bucket import Bucket
from pilotage.backup.repository.repository import Repository, repositories
from pilotage.errors import Refusal


async def choose(driver: BackupDriver, bucket: Bucket, order: Choose) -> Manifest | None:
    """Return the manifest of the backup to restore, or raise a Refusal that says why there is none.

    Under `orCreate` it returns None if the store answers, and has no backup of a cluster of that kind and name.
    """
    if not (found := await (_latest if order.restore.wanted.or_create else _candidates)(bucket, order)):
        return None
    chosen = await driver.choose(*found, order.restore.goal)
    if units.version(chosen.version) > units.version(order.version):
        raise Refusal(
            f"The backup {chosen.id} is from version {chosen.version}, which is newer than {order.version}: "
            "raise spec.version."
        )
    return chosen


async def _latest(bucket: Bucket, order: Choose) -> tuple[Repository, list[Manifest]] | None:
    """Return the newest backup of any cluster that has had this name, since each restore makes a new cluster ID."""
    wanted = order.place.lineage
    searched = await repositories(bucket, wanted.namespace, order.kind, wanted.name)
    listed = [(backup, repository) for repository in searched for backup in await repository.ids()]
    for backup, repository in sorted(listed, key=lambda pair: pair[0], reverse=True):
        if manifest := await repository.manifest(
            backup
        ):  # One that cannot be read is an error, and not absent.
            return repository, [manifest]
    return None


async def _candidates(bucket: Bucket, order: Choose) -> tuple[Repository, list[Manifest]]:
    """Return the one repository that fits the order, and its matching backups, newest first."""
    wanted = order.place.lineage
    name = order.restore.backup
    title = f"{wanted.namespace}/{wanted.name}"
    searched = await repositories(bucket, wanted.namespace, "", wanted.name, wanted.id)
    found = {
        repository: matching for repository in searched if (matching := await _matching(repository, name))
    }
    ours = [repository for repository in found if repository.lineage.kind == order.kind]
    if found and not ours:
        raise Refusal(
            f"The backups of {title} are of a {next(iter(found)).lineage.kind}, not a {order.kind}."
        )
    if not ours:
        which = " ".join(filter(None, ("backup", name, "of", title, wanted.id)))
        raise Refusal(f"The store {bucket.name} has no {which}: see `pilotage backups`.")
    if len(ours) > 1:
        ids = ", ".join(repository.lineage.id for repository in ours)
        raise Refusal(f"Several clusters were named {title}: set fromBackup.cluster.id to one of {ids}.")
    [repository] = ours
    # If the newest cannot be read, say so rather than restore an older one in silence.
    if isinstance(newest := found[repository][0], Refusal):
        raise newest
    return repository, [entry for entry in found[repository] if isinstance(entry, Manifest)]


async def _matching(repository: Repository, name: str) -> list[Manifest | Refusal]:
    """Return the backups with this ID or name, or all if it is empty, newest first.

    One whose manifest cannot be read is returned as a Refusal.
    """
    found: list[Manifest | Refusal] = []
    for backup in reversed(await repository.ids()):
        if name in ("", backup, backup.partition("-")[2]):
            try:
                if manifest := await repository.manifest(backup):
                    found.append(manifest)
            except Refusal as refusal:
                found.append(refusal)
    return found
