"""Reads the backups of a repository, and finds each object that is missing or damaged."""

from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Mapping, Sequence

from msgspec.structs import replace

from pilotage.api.restore import Damage, Manifest
from pilotage.api.stored import Damaged, TooNew
from pilotage.backup.repository import frames, pieces, threads
from pilotage.backup.repository.bucket import Bucket
from pilotage.backup.repository.encryption import MissingKey
from pilotage.backup.repository.repository import Repository
from pilotage.errors import Refusal

# Checks what an engine keeps outside `backups/` and `pieces/`, for these backups, or with True, for all there are.
EngineCheck = Callable[[Repository, Sequence[Manifest], bool], AsyncIterator[Damage]]
MISSING = "it is missing"
UNREADABLE = (Damaged, TooNew, MissingKey)  # Any other refusal is about the store, and ends the check.


async def verify(
    repository: Repository, backups: Sequence[str], whole: bool, engine: EngineCheck | None
) -> tuple[list[str], list[Damage]]:
    """Check the finished ones of these backups. Return their IDs, and the damage.

    A piece is read once, however many backups share it.
    """
    manifests: list[Manifest] = []
    damage: list[Damage] = []
    needed: dict[str, list[str]] = defaultdict(list)
    for backup in backups:
        key = repository.manifest_key(backup)
        try:
            if not (manifest := await repository.manifest(backup)):
                continue
            manifests.append(manifest)
            for share in manifest.shares:
                key = repository.part_key(backup, share.member)
                part = await repository.part(backup, share)
                for name in part.piece_names:
                    needed[f"{repository.pieces(backup, part.shared)}/{name}"].append(backup)
        except UNREADABLE as refusal:
            damage.append(unreadable(key, refusal, (backup,)))
    damage += await bad_pieces(repository.bucket, needed)
    if engine and manifests:
        damage += [found async for found in engine(repository, manifests, whole)]
    found = {manifest.id for manifest in manifests} | {backup for entry in damage for backup in entry.backups}
    return sorted(found), await _still_needed(repository, damage)


async def bad_pieces(bucket: Bucket, needed: Mapping[str, Sequence[str]]) -> list[Damage]:
    """Read these pieces, each given with the backups that need it, and return those that are missing or damaged."""
    damage = []

    async def check(key: str) -> None:
        digest = key.rpartition("/")[2].removesuffix(".zst")
        backups = tuple(dict.fromkeys(needed[key]))
        try:
            if (stored := await bucket.get(key)) is None:
                damage.append(Damage(key, MISSING, backups))
            elif await threads.run(frames.verified, stored, digest, bucket.keys) is None:
                damage.append(Damage(key, "it does not match its checksum", backups))
        except MissingKey as refusal:
            damage.append(unreadable(key, refusal, backups))

    await pieces.run_concurrently(needed, check)
    return sorted(damage, key=lambda found: found.key)


def unreadable(key: str, refusal: Refusal, backups: tuple[str, ...]) -> Damage:
    """Describe an object that could not be read, though the store answered."""
    problem = str(refusal).replace(key, "it").rstrip(".")
    return Damage(key, problem, backups, sound=not isinstance(refusal, Damaged))


async def mark(repository: Repository, damage: Sequence[Damage], whole: bool) -> None:
    """Mark the damaged objects, so that no new backup counts on them.

    After a check of the `whole` repository, any other mark is of an object that has been put right.
    """
    bad = {found.key for found in damage if not found.sound and not found.key.endswith(".json")}
    marked = await repository.damaged()
    await pieces.run_concurrently(bad - marked, repository.mark_damaged)
    if whole and not any(found.key.endswith(".json") for found in damage):
        await repository.unmark_damaged(marked - bad)


async def _still_needed(repository: Repository, damage: Sequence[Damage]) -> list[Damage]:
    """Leave out the backups that have expired during the check, whose pieces are rightly gone."""
    named = {backup for found in damage for backup in found.backups}
    gone = {
        backup for backup in named if await repository.bucket.get(repository.manifest_key(backup)) is None
    }
    return [
        replace(found, backups=tuple(backup for backup in found.backups if backup not in gone))
        for found in damage
        if not found.backups or {*found.backups} - gone
    ]
