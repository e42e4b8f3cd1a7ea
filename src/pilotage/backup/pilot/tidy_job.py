"""Deleting backups, and what none needs.

Invariant: a manifest goes before its files, and a file stays while any manifest may name it.
"""

from pilotage.api.restore import Manifest
from pilotage.backup.orders import Tidy
from pilotage.backup.pilot.driver import BackupDriver
from pilotage.backup.repository import pieces
from pilotage.backup.repository.repository import Repository
from pilotage.errors import Refusal


async def tidy(driver: BackupDriver, repository: Repository, order: Tidy) -> dict[str, str]:
    """Returns the backups that were spared, each with the reason."""
    spared, unwanted = {}, {*order.drop, *order.expire}
    if order.expire and not [backup_id for backup_id in order.kept if await repository.manifest(backup_id)]:
        spared = dict.fromkeys(order.expire, "no later backup is in the store")
    for backup in unwanted - spared.keys():
        if not await _withdraw(repository, backup):
            spared[backup] = "it is being restored"
    kept: list[Manifest] = []
    certain = True
    for backup in await repository.ids():
        if await repository.bucket.get(repository.manifest_key(backup)) is not None:
            kept += filter(None, [found := await _readable(repository, backup)])
            certain &= found is not None
        elif backup < order.id or backup in unwanted:
            await _clear(repository, repository.folder(backup), set())
        else:  # Begun since the order, which must be stale.
            certain = False
    if certain:
        await _clear_shared(repository, kept)
        await driver.tidy(repository, kept)
    return spared


async def _withdraw(repository: Repository, backup: str) -> bool:
    """A restore writes its hold and then reads the manifest, and this does the reverse: one sees the other."""
    key = repository.manifest_key(backup)
    if (manifest := await repository.bucket.get(key)) is None:
        return True
    if backup in await repository.held():
        return False
    await repository.bucket.delete([key])
    if backup in await repository.held():
        await repository.bucket.put(key, bytes(manifest))
        return False
    return True


async def _readable(repository: Repository, backup: str) -> Manifest | None:
    try:
        return await repository.manifest(backup)
    except Refusal:
        return None


async def _clear_shared(repository: Repository, kept: list[Manifest]) -> None:
    folder, needed = repository.pieces("", shared=True), set[str]()
    if await repository.bucket.files(folder):
        for manifest in kept:
            for share in manifest.shares:
                files = (await repository.part(manifest.id, share)).files
                needed.update(pieces.name(digest) for file in files for digest in file.pieces)
        await _clear(repository, folder, needed)


async def _clear(repository: Repository, folder: str, needed: set[str]) -> None:
    found = (await repository.bucket.files(folder)).keys() - needed
    await pieces.each_of(found, lambda key: repository.bucket.delete([f"{folder}/{key}"]))
