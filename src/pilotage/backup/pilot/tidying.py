"""Deleting backups, and what none needs.

Invariant: a manifest goes before its files, and a file stays while any manifest may name it.
"""

from pilotage.api.restore import Manifest
from pilotage.backup.orders import Tidy
from pilotage.backup.pilot.copier import Copier
from pilotage.errors import Refusal
from pilotage.store import pieces
from pilotage.store.shelf import Shelf


async def tidy(copier: Copier, shelf: Shelf, order: Tidy) -> dict[str, str]:
    """Returns the backups that were spared, each with the reason."""
    spared, unwanted = {}, {*order.drop, *order.expire}
    if order.expire and not [each for each in order.kept if await shelf.manifest(each)]:
        spared = dict.fromkeys(order.expire, "no later backup is in the store")
    for backup in unwanted - spared.keys():
        if not await _withdraw(shelf, backup):
            spared[backup] = "it is being restored"
    kept: list[Manifest] = []
    certain = True
    for backup in await shelf.ids():
        if await shelf.bucket.get(shelf.manifest_key(backup)) is not None:
            kept += filter(None, [found := await _readable(shelf, backup)])
            certain &= found is not None
        elif backup < order.id or backup in unwanted:
            await _clear(shelf, shelf.folder(backup), set())
        else:  # Begun since the order, which must be stale.
            certain = False
    if certain:
        await _clear_shared(shelf, kept)
        await copier.tidy(shelf, kept)
    return spared


async def _withdraw(shelf: Shelf, backup: str) -> bool:
    """A restore writes its hold and then reads the manifest, and this does the reverse: one sees the other."""
    key = shelf.manifest_key(backup)
    if (manifest := await shelf.bucket.get(key)) is None:
        return True
    if backup in await shelf.held():
        return False
    await shelf.bucket.delete([key])
    if backup in await shelf.held():
        await shelf.bucket.put(key, bytes(manifest))
        return False
    return True


async def _readable(shelf: Shelf, backup: str) -> Manifest | None:
    try:
        return await shelf.manifest(backup)
    except Refusal:
        return None


async def _clear_shared(shelf: Shelf, kept: list[Manifest]) -> None:
    folder, needed = shelf.pieces("", shared=True), set[str]()
    if await shelf.bucket.files(folder):
        for manifest in kept:
            for share in manifest.shares:
                files = (await shelf.part(manifest.id, share)).files
                needed.update(pieces.name(each) for file in files for each in file.pieces)
        await _clear(shelf, folder, needed)


async def _clear(shelf: Shelf, folder: str, needed: set[str]) -> None:
    found = (await shelf.bucket.files(folder)).keys() - needed
    await pieces.each_of(found, lambda key: shelf.bucket.delete([f"{folder}/{key}"]))
