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
from pilotage.backup.repository.bucket import Bucket, Denied
from pilotage.backup.repository.pieces import File
from pilotage.errors import Refusal

FORMAT = 1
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


class _Envelope(msgspec.Struct):
    """The stored form of a document: its format, its checksum and its content."""

    format: int
    sha256: str
    content: msgspec.Raw


def encode_document(value: object) -> bytes:
    """Encode a document for the store, with its format and a checksum. `Repository.read` decodes it."""
    content = msgspec.json.encode(value, order="deterministic")
    return msgspec.json.encode(_Envelope(FORMAT, hashlib.sha256(content).hexdigest(), msgspec.Raw(content)))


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
        """Read and verify a document that was `encode_document`. Return None if it does not exist."""
        if (found := await self.bucket.get(key)) is None:
            return None
        try:
            envelope = stored.decode(bytes(found), _Envelope, FORMAT, key)
            if hashlib.sha256(envelope.content).hexdigest() != envelope.sha256:
                raise ValueError("it does not match its checksum")
            if sha256 and hashlib.sha256(found).hexdigest() != sha256:
                raise ValueError("it is not the one that the manifest names")
            return msgspec.json.decode(envelope.content, type=model)
        except ValueError as error:
            raise Refusal(f"{key} is damaged: {error}.") from None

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
        raise Refusal(f"{key} is missing from the store.")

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
