"""Checks a cluster's binlog archive in a store, for `pilotage verify`."""

from collections.abc import AsyncIterator, Sequence

from pilotage.api.restore import Damage, Manifest
from pilotage.backup import verification
from pilotage.backup.repository import frames
from pilotage.backup.repository.repository import Repository
from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.pilot.backup.archive import Archive, point


async def verify(repository: Repository, manifests: Sequence[Manifest], whole: bool) -> AsyncIterator[Damage]:
    """Yield the damage in the archive, with the backups that need it to reach a later moment.

    A backup by itself needs none of the archive, so it is read only when the `whole` store is.
    """
    if not whole:
        return
    archive = Archive(repository)
    starts = {manifest.id: GtidSet.parse(point(manifest).before) for manifest in manifests}
    try:
        head = await archive.sound_head()
    except verification.UNREADABLE as refusal:
        yield verification.unreadable(archive.head_key, refusal, tuple(starts))
        head = None
    covered = GtidSet()
    needed: dict[str, tuple[str, ...]] = {}
    for name in await archive.names():
        backups = tuple(backup for backup, start in starts.items() if start.count() < name.position)
        try:
            segment = await archive.segment(name) if backups else None
        except verification.UNREADABLE as refusal:
            yield verification.unreadable(archive.index_key(name), refusal, backups)
            head = None  # What it holds is unknown, so no gap can be told.
            continue
        if segment:
            covered |= GtidSet.parse(segment.gtids)
            needed |= {
                f"{archive.folder(name)}/{frames.name(digest)}": backups for digest in segment.file.pieces
            }
    for damage in await verification.bad_pieces(repository.bucket, needed):
        yield damage
    absent = GtidSet.parse(head.gtids) - GtidSet.parse(head.missing) - covered if head else GtidSet()
    if gaps := {backup: gap for backup, start in starts.items() if (gap := absent - start)}:
        widest = max(gaps.values(), key=GtidSet.count)
        problem = f"no segment has {widest.count()} of its transaction(s), {str(widest)[:200]}"
        yield Damage(archive.head_key, problem, tuple(gaps))
