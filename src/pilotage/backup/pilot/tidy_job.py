"""The Tidy job: deletes backups, and the files that no backup needs.

Invariant: a manifest goes before its files, and a file stays while any manifest may name it.
"""

from pilotage.api.restore import Manifest
from pilotage.backup.orders import Tidy
from pilotage.backup.pilot.driver import BackupDriver
from pilotage.backup.repository import pieces
from pilotage.backup.repository.repository import Repository
from pilotage.errors import Refusal


async def tidy(driver: BackupDriver, repository: Repository, order: Tidy) -> dict[str, str]:
    """Delete the order's backups, and what unfinished ones left. Return those that were spared, with why."""
    unwanted = {*order.drop, *order.expire}
    newest = await _newest_present(repository, order.kept) if order.expire else ""
    spared = {backup: "no later backup is in the store" for backup in order.expire if backup > newest}
    for backup in unwanted - spared.keys():
        if not await _delete_manifest(repository, backup):
            spared[backup] = "it is being restored"
    kept: list[Manifest] = []
    all_known = True  # Shared files may go only if every backup that could need them is known.
    for backup in await repository.ids():
        if await repository.bucket.get(repository.manifest_key(backup)) is not None:
            if manifest := await _readable_manifest(repository, backup):
                kept.append(manifest)
            else:
                all_known = False
        elif backup < order.id or backup in unwanted:
            await _delete_files(repository, repository.folder(backup), set())
        else:  # Begun since the order, which must be stale.
            all_known = False
    if all_known:
        await _delete_shared_pieces(repository, kept)
        await driver.tidy(repository, kept)
    return spared


async def _newest_present(repository: Repository, backups: tuple[str, ...]) -> str:
    """Return the latest of these IDs that has a manifest in the store, or "". IDs sort by time."""
    for backup in sorted(backups, reverse=True):
        if await repository.manifest(backup):
            return backup
    return ""


async def _delete_manifest(repository: Repository, backup: str) -> bool:
    """Delete a backup's manifest unless a restore holds it, and return whether it is gone.

    A restore writes its hold and then reads the manifest. This does the reverse, so one sees the other.
    """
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


async def _readable_manifest(repository: Repository, backup: str) -> Manifest | None:
    try:
        return await repository.manifest(backup)
    except Refusal:
        return None


async def _delete_shared_pieces(repository: Repository, kept: list[Manifest]) -> None:
    folder = repository.pieces("", shared=True)
    needed: set[str] = set()
    if await repository.bucket.files(folder):
        for manifest in kept:
            for share in manifest.shares:
                files = (await repository.part(manifest.id, share)).files
                needed.update(pieces.name(digest) for file in files for digest in file.pieces)
        await _delete_files(repository, folder, needed)


async def _delete_files(repository: Repository, folder: str, needed: set[str]) -> None:
    found = (await repository.bucket.files(folder)).keys() - needed
    await pieces.run_concurrently(found, lambda key: repository.bucket.delete([f"{folder}/{key}"]))
