"""Finding the backup that a new cluster asks for."""

from pilotage.api import units
from pilotage.api.restore import Manifest
from pilotage.backup.orders import Choose
from pilotage.backup.pilot.copier import Copier
from pilotage.errors import Refusal
from pilotage.store.bucket import Bucket
from pilotage.store.shelf import Shelf, shelves


async def choose(copier: Copier, bucket: Bucket, order: Choose) -> Manifest:
    shelf, candidates = await _candidates(bucket, order)
    chosen = await copier.choose(shelf, candidates, order.restore.time)
    if units.version(chosen.version) > units.version(order.version):
        raise Refusal(
            f"The backup {chosen.id} is from version {chosen.version}, which is newer than {order.version}: "
            "raise spec.version."
        )
    return chosen


async def _candidates(bucket: Bucket, order: Choose) -> tuple[Shelf, list[Manifest]]:
    wanted, name = order.place.lineage, order.restore.backup
    title = f"{wanted.namespace}/{wanted.name}"
    every = await shelves(bucket, wanted.namespace, "", wanted.name, wanted.id)
    found = {shelf: matching for shelf in every if (matching := await _matching(shelf, name))}
    ours = [shelf for shelf in found if shelf.lineage.kind == order.kind]
    if found and not ours:
        raise Refusal(
            f"The backups of {title} are of a {next(iter(found)).lineage.kind}, not a {order.kind}."
        )
    if not ours:
        which = " ".join(filter(None, ("backup", name, "of", title, wanted.id)))
        raise Refusal(f"The store {bucket.name} has no {which}: see `pilotage backups`.")
    if len(ours) > 1:
        ids = ", ".join(shelf.lineage.id for shelf in ours)
        raise Refusal(f"Several clusters were named {title}: set fromBackup.cluster.id to one of {ids}.")
    [shelf] = ours
    # An older backup is never taken in silence for one that cannot be read.
    if isinstance(newest := found[shelf][0], Refusal):
        raise newest
    return shelf, [each for each in found[shelf] if isinstance(each, Manifest)]


async def _matching(shelf: Shelf, name: str) -> list[Manifest | Refusal]:
    found: list[Manifest | Refusal] = []
    for backup in reversed(await shelf.ids()):
        if name in ("", backup, backup.partition("-")[2]):
            try:
                found += filter(None, [await shelf.manifest(backup)])
            except Refusal as refusal:
                found.append(refusal)
    return found
