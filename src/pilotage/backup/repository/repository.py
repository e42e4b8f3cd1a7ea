"""The layout of one cluster's backups in a bucket.

A backup exists once its manifest does, and that is written last.
"""

import hashlib
import re
from collections.abc import AsyncIterator, Iterable
from datetime import UTC, datetime, timedelta
from typing import TypeVar

import msgspec

from pilotage.api import stored
from pilotage.api.restore import BackupPart, Manifest, RepositoryPath
from pilotage.api.schema import Json, Model
from pilotage.backup.repository import claim, documents, frames, pieces, threads
from pilotage.backup.repository.bucket import Bucket, Denied, with_claim_timeout
from pilotage.backup.repository.pieces import File
from pilotage.errors import Refusal

HOLD = timedelta(hours=1)  # A hold that is not renewed lapses.
DAMAGED = "damaged"
T = TypeVar("T")


class Part(Model, frozen=True, kw_only=True):
    """One member's part of a backup: its files, and what the engine says about them."""

    version: str
    files: tuple[File, ...] = ()
    shared: bool = False  # Its pieces lie with those of the cluster's other backups.
    size: int = 0
    uploaded: int = 0
    summary: Json = {}  # The engine's; also in the manifest, so it must be small.
    details: Json = {}  # The engine's.

    @property
    def format(self) -> int:
        """The earliest format whose readers understand it."""
        return 2 if any(file.graded for file in self.files) else 1

    @property
    def piece_names(self) -> set[str]:
        return {frames.name(digest) for file in self.files for digest in file.pieces}


class Repository:
    """One cluster's folder in a bucket. An argument called `backup` is a backup's ID."""

    def __init__(self, bucket: Bucket, lineage: RepositoryPath) -> None:
        self.bucket = bucket
        self.lineage = lineage
        self.root = lineage.path

    def folder(self, backup: str) -> str:
        return f"{self.root}/backups/{backup}"

    def pieces(self, backup: str, shared: bool) -> str:
        """Return the folder of a backup's own pieces, or of those that all backups share."""
        return f"{self.root if shared else self.folder(backup)}/pieces"

    def manifest_key(self, backup: str) -> str:
        return f"{self.folder(backup)}/manifest.json"

    def part_key(self, backup: str, member: str) -> str:
        return f"{self.folder(backup)}/parts/{member}.json"

    async def read(self, key: str, model: type[T], sha256: str = "") -> T | None:
        """Read and verify a document. Return None if it does not exist."""
        if (found := await self.bucket.get(key)) is None:
            return None
        document: T = await threads.run(documents.decode, bytes(found), model, self.bucket.keys, key)
        if sha256 and hashlib.sha256(found).hexdigest() != sha256:
            raise stored.Damaged(f"{key} is damaged: it is not the one that the manifest names.")
        return document

    async def write(self, key: str, value: object, least_format: int = 1) -> None:
        """Write a document, encrypted if the store has a key."""
        await self.bucket.put(key, await threads.run(documents.encode, value, self.bucket.keys, least_format))

    async def begin(self, backup: str) -> None:
        """Write a backup's first object, at which a removal of shared pieces stops."""
        await self.bucket.put(f"{self.folder(backup)}/begun", b"")
        if self.bucket.folder:  # `pilotage verify` runs as another user than the server.
            marks = self.bucket.folder / self.root / DAMAGED
            await with_claim_timeout(self.bucket.spec, threads.on_claim(claim.make_open_folder, marks))

    async def ids(self) -> list[str]:
        """Return the IDs of the backups, oldest first, including unfinished and half-deleted ones."""
        return await self.bucket.children(f"{self.root}/backups")

    async def manifest(self, backup: str) -> Manifest | None:
        """Return a backup's manifest, or None if the backup is unfinished or deleted."""
        found = await self.read(self.manifest_key(backup), Manifest)
        if found is None:
            return None
        # Its location overrides what it says, so that a cluster's folder can be moved.
        return msgspec.structs.replace(found, id=backup, lineage=self.lineage)

    async def manifests(self) -> AsyncIterator[Manifest | Refusal]:
        """Yield the manifests, newest first, with a Refusal in place of one that cannot be read."""
        for backup in reversed(await self.ids()):
            try:
                if found := await self.manifest(backup):
                    yield found
            except Refusal as refusal:
                yield refusal

    async def part(self, backup: str, share: BackupPart) -> Part:
        """Read a member's part of a backup, and verify it against the manifest's share."""
        key = self.part_key(backup, share.member)
        if part := await self.read(key, Part, share.sha256):
            return part
        raise stored.Damaged(f"{key} is missing from the store.")

    async def usable_pieces(self, folder: str) -> set[str]:
        """Return the names of the pieces in a folder that are whole, and not marked as damaged."""
        marked = {key.removeprefix(f"{folder}/") for key in await self.damaged()}
        return await pieces.whole(self.bucket, folder) - marked

    def hold_key(self, backup: str, holder: str) -> str:
        """Return the key of a hold: an object that keeps a backup from being deleted during a restore."""
        return f"{self.root}/holds/{backup}/{holder}"

    async def held(self) -> set[str]:
        """Return the IDs of the backups that are being restored."""
        holds = await self.bucket.files(f"{self.root}/holds")
        return {
            key.partition("/")[0] for key, entry in holds.items() if datetime.now(UTC) - entry.modified < HOLD
        }

    async def damaged(self) -> set[str]:
        """Return the keys of the objects that are marked as damaged. No new backup may count on them."""
        marks = await self.bucket.files(f"{self.root}/{DAMAGED}")
        return {f"{self.root}/{name.replace(',', '/')}" for name in marks}

    async def mark_damaged(self, key: str) -> None:
        await self.bucket.put(self._mark_key(key), b"")

    async def unmark_damaged(self, keys: Iterable[str]) -> None:
        await self.bucket.delete(map(self._mark_key, keys))

    def _mark_key(self, key: str) -> str:
        """Return the key of an object's mark. Marks lie in one folder, so that any user of a claim can add one."""
        return f"{self.root}/{DAMAGED}/{key.removeprefix(f'{self.root}/').replace('/', ',')}"


async def repositories(bucket: Bucket, *path: str, denied: list[Refusal] | None = None) -> list[Repository]:
    """Return the repositories under a namespace, kind, name and ID. An empty or omitted one matches all.

    Folders with names that no cluster has are not opened. Any other may hold backups, so it is an error if
    it cannot be read. With `denied`, the error of a folder that was not asked for by name is put there instead.
    """
    asked = (*path, "", "", "", "")[:4]
    found: list[tuple[str, ...]] = [()]
    for wanted, pattern in zip(asked, ("[-a-z0-9]+", r"[A-Z]\w*Cluster", "[-.a-z0-9]+", ".+"), strict=True):
        parents, found = found, []
        for parent in parents:
            try:
                names = [wanted] if wanted else await bucket.children("/".join(parent))
            except Denied as refusal:
                if denied is None or parent == asked[: len(parent)]:
                    raise
                denied.append(refusal)
                continue
            found += [(*parent, name) for name in names if wanted or re.fullmatch(pattern, name)]
    return [Repository(bucket, RepositoryPath(*parts)) for parts in found]
