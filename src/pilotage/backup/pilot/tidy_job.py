"""The Tidy job: deletes backups, and the files that no backup needs.

Invariant: a manifest goes before its files, and a file stays while any manifest may name it.

The operator never orders this beside a backup. But a pilot that is cut off from the API goes on with an order that
was withdrawn, so it also looks for a new backup before each request that deletes shared pieces.
"""

import contextlib
import logging

from pilotage.api.restore import Manifest
from pilotage.api.stored import Damaged
from pilotage.backup.orders import Tidy
from pilotage.backup.pilot.driver import BackupDriver
from pilotage.backup.repository import frames
from pilotage.backup.repository.repository import Repository
from pilotage.errors import Refusal

log = logging.getLogger(__name__)

BATCH = 1000  # Objects in one request.


async def tidy(driver: BackupDriver, repository: Repository, order: Tidy) -> dict[str, str]:
    """Delete the order's backups, and what unfinished ones left. Return those that were spared, with why."""
    unwanted = {*order.drop, *order.expire}
    newest = await _newest_sound(repository, order.kept) if order.expire else ""
    spared = {backup: "no later backup is whole in the store" for backup in order.expire if backup > newest}
    for backup in unwanted - spared.keys():
        if not await _delete_manifest(repository, backup):
            spared[backup] = "it is being restored"
    kept: list[Manifest] = []
    all_known = True  # Shared files may go only if every backup that could need them is known.
    for backup in (known := await repository.ids()):
        if await repository.bucket.get(repository.manifest_key(backup)) is not None:
            if manifest := await _readable_manifest(repository, backup):
                kept.append(manifest)
            else:
                all_known = False
        elif backup < order.id or backup in unwanted:
            folder = repository.folder(backup)
            await repository.bucket.delete(f"{folder}/{key}" for key in await repository.bucket.files(folder))
        else:  # Begun since the order, which must be stale.
            all_known = False
    if all_known and await _delete_shared_pieces(repository, kept, known):
        await driver.tidy(repository, kept)
        await _delete_stale_marks(repository)
    return spared


async def _newest_sound(repository: Repository, backups: tuple[str, ...]) -> str:
    """Return the latest of these IDs that lacks no piece and needs none that is known to be bad, or "".

    IDs sort by time.
    """
    shared = await repository.usable_pieces(repository.pieces("", shared=True))
    for backup in sorted(backups, reverse=True):
        with contextlib.suppress(Damaged):
            if not (manifest := await repository.manifest(backup)):
                continue
            own = await repository.usable_pieces(repository.pieces(backup, shared=False))
            for share in manifest.shares:
                part = await repository.part(backup, share)
                if not part.piece_names <= (shared if part.shared else own):
                    break
            else:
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
    except Refusal as refusal:
        log.warning("No shared piece is deleted while a manifest cannot be read: %s", refusal)
        return None


async def _delete_shared_pieces(repository: Repository, kept: list[Manifest], known: list[str]) -> bool:
    """Delete the shared pieces that no kept backup needs. Return False if a backup beyond the `known` has begun."""
    folder = repository.pieces("", shared=True)
    unneeded = set(await repository.bucket.files(folder))
    for manifest in kept if unneeded else ():
        for share in manifest.shares:
            unneeded -= (await repository.part(manifest.id, share)).piece_names
    keys = [f"{folder}/{name}" for name in sorted(unneeded)]
    for start in range(0, len(keys), BATCH):
        if {*await repository.ids()} - {*known}:
            return False
        await repository.bucket.delete(keys[start : start + BATCH])
    return True


async def _delete_stale_marks(repository: Repository) -> None:
    """Delete the marks of damaged pieces that are gone. A piece that is missing is sent again with no mark."""
    marked = [key for key in await repository.damaged() if frames.is_piece(key.rpartition("/")[2])]
    await repository.unmark_damaged([key for key in marked if await repository.bucket.get(key) is None])
