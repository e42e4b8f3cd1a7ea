"""Finds the missing and damaged objects of a search cluster's backups, with no server.

It follows the references in a snapshot repository, one shard at a time:

| Object | Names |
|---|---|
| `index-N`, with the highest N | Each snapshot's UUID, and its indices with their IDs |
| `snap-UUID.dat`, `meta-UUID.dat` | A snapshot's indices; and its templates, pipelines and settings |
| `indices/ID/meta-BLOB.dat` | An index's number of shards |
| `indices/ID/SHARD/snap-UUID.dat` | The shard's blobs, each with its length and checksum |
| `indices/ID/SHARD/index-GENERATION` | The blobs of all snapshots, for the next one. No restore needs it. |
"""

import re
from collections import defaultdict
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from typing import TypeVar

import msgspec
from msgspec import Struct

from pilotage.api.restore import Damage, Manifest
from pilotage.backup.repository import pieces
from pilotage.backup.repository.bucket import Bucket, Entry
from pilotage.backup.repository.repository import Repository
from pilotage.engines.search import lucene, snapshot_names

T = TypeVar("T")
MISSING = "it is missing"
RANGE = 8 * 2**20
_INLINE = "v__"  # Such a file lies within the shard's list.
_NO_GENERATION = (None, "_new", "_deleted")


class _Snapshot(Struct):
    name: str
    uuid: str
    index_metadata_lookup: dict[str, str] = {}


class _Index(Struct):
    id: str
    snapshots: list[str]
    shard_generations: list[str | None] = []


class _Catalog(Struct):
    """The content of `index-N`."""

    snapshots: list[_Snapshot]
    indices: dict[str, _Index]
    index_metadata_identifiers: dict[str, str] = {}


class _Blob(Struct, frozen=True):
    """A Lucene file of a shard, which is stored as one object or in parts."""

    name: str
    length: int
    checksum: str  # In base 36.
    part_size: int = 2**63

    def parts(self) -> dict[str, int]:
        """Return the size of each of its objects, by name and in order."""
        if self.length <= self.part_size:
            return {self.name: self.length}
        starts = enumerate(range(0, self.length, self.part_size))
        return {f"{self.name}.part{n}": min(self.part_size, self.length - start) for n, start in starts}


async def verify(repository: Repository, manifests: Sequence[Manifest], whole: bool) -> AsyncIterator[Damage]:
    """Yield each missing or damaged object, with the IDs of those of the given backups that need it.

    With `whole`, also read what only the next backup needs.
    """
    by_folder: dict[str, list[str]] = defaultdict(list)
    for manifest in manifests:
        by_folder[snapshot_names.folder(manifest)].append(manifest.id)
    for folder, backups in by_folder.items():
        async for damage in _Folder(repository.bucket, f"{repository.root}/{folder}", whole).walk(backups):
            yield damage


class _Folder:
    """One reading of one snapshot repository. Keys are relative to it, until they are reported."""

    def __init__(self, bucket: Bucket, root: str, whole: bool) -> None:
        self._bucket = bucket
        self._root = root
        self._whole = whole
        self._latest = ""  # The `index-N` that was read.
        self._found: dict[str, Damage] = {}

    async def walk(self, backups: Sequence[str]) -> AsyncIterator[Damage]:
        if catalog := await self._catalog(backups):
            snapshots = await self._snapshots(catalog, backups)
            for index in catalog.indices.values():
                await self._index(catalog, index, snapshots)
                while self._found:
                    yield self._found.popitem()[1]
        for damage in self._found.values():
            yield damage

    async def _catalog(self, backups: Sequence[str]) -> _Catalog | None:
        """Read the newest `index-N`. The server replaces it with every snapshot and deletion."""
        content = None
        while content is None and (name := await self._catalog_name()) != self._latest:
            self._latest = name
            content = await self._bucket.get(f"{self._root}/{name}")
        return self._decode(self._latest, content, _decode_catalog, backups)

    async def _catalog_name(self) -> str:
        """Return the name of the newest `index-N`: by the listing, or by `index.latest` if it has none."""
        names = await self._bucket.children(self._root)
        numbers = [int(found[1]) for name in names if (found := re.fullmatch(r"index-([0-9]+)", name))]
        if not numbers and (pointer := await self._bucket.get(f"{self._root}/index.latest")):
            numbers = [int.from_bytes(pointer[:8])]
        return f"index-{max(numbers, default=0)}"

    async def _snapshots(self, catalog: _Catalog, backups: Sequence[str]) -> dict[str, _Snapshot]:
        """Check the files of each snapshot as a whole. Return the snapshots by their backups' IDs."""
        by_name = {snapshot.name: snapshot for snapshot in catalog.snapshots}
        found = {}
        for backup in backups:
            if not (snapshot := by_name.get(snapshot_names.snapshot(backup))):
                self._report(self._latest, "it does not list the backup's snapshot", [backup])
                continue
            found[backup] = snapshot
            await self._read(f"meta-{snapshot.uuid}.dat", lucene.check, [backup])
            # `index-N` has no checksum, so it is compared with a file that has one.
            names = await self._read(f"snap-{snapshot.uuid}.dat", _index_names, [backup])
            listed = {name for name, index in catalog.indices.items() if snapshot.uuid in index.snapshots}
            if names is not None and names != listed:
                self._report(self._latest, "it does not list the snapshot's indices", [backup])
        return found

    async def _index(self, catalog: _Catalog, index: _Index, snapshots: Mapping[str, _Snapshot]) -> None:
        by_metadata: dict[str, list[str]] = defaultdict(list)
        for backup, snapshot in snapshots.items():
            if snapshot.uuid in index.snapshots:
                identifier = snapshot.index_metadata_lookup.get(index.id, "")
                by_metadata[catalog.index_metadata_identifiers.get(identifier, snapshot.uuid)].append(backup)
        by_shard: dict[int, dict[str, str]] = defaultdict(dict)
        for blob, backups in by_metadata.items():
            count = await self._read(f"indices/{index.id}/meta-{blob}.dat", _shard_count, backups)
            for shard in range(count or len(index.shard_generations)):
                by_shard[shard] |= {backup: snapshots[backup].uuid for backup in backups}
        for shard, uuids in by_shard.items():
            await self._shard(f"indices/{index.id}/{shard}", uuids)
        for shard, generation in enumerate(index.shard_generations if self._whole else ()):
            if generation not in _NO_GENERATION:
                await self._generation(f"indices/{index.id}/{shard}/index-{generation}")

    async def _shard(self, folder: str, uuids: Mapping[str, str]) -> None:
        """Check a shard's blobs, each once however many of the backups share it."""
        needed: dict[_Blob, list[str]] = defaultdict(list)
        for backup, uuid in uuids.items():
            for blob in await self._read(f"{folder}/snap-{uuid}.dat", _blobs, [backup]) or ():
                needed[blob].append(backup)
        present = await self._bucket.files(f"{self._root}/{folder}")
        await pieces.run_concurrently(needed, lambda blob: self._blob(folder, blob, present, needed[blob]))

    async def _blob(
        self, folder: str, blob: _Blob, present: Mapping[str, Entry], backups: Sequence[str]
    ) -> None:
        parts = blob.parts()
        wrong = {
            name: size for name, size in parts.items() if name not in present or present[name].size != size
        }
        for name, size in wrong.items():
            problem = f"it has {present[name].size} bytes, not {size}" if name in present else MISSING
            self._report(f"{folder}/{name}", problem, backups)
        if wrong:
            return
        checksum = lucene.Checksum()
        for name, size in parts.items():
            for start in range(0, size, RANGE):
                key = f"{self._root}/{folder}/{name}"
                checksum.add(await self._bucket.get_range(key, start, min(start + RANGE, size)) or b"")
        if checksum.confirmed() != int(blob.checksum, 36):
            several = f"the {len(parts)} parts of its file do not match their checksum"
            self._report(
                f"{folder}/{next(iter(parts))}", several if len(parts) > 1 else lucene.MISMATCH, backups
            )

    async def _generation(self, key: str) -> None:
        content = await self._bucket.get(f"{self._root}/{key}")
        if (
            content is not None or await self._catalog_name() == self._latest
        ):  # Or a later one has replaced it.
            self._decode(key, content, lucene.check, ())

    async def _read(self, key: str, decode: Callable[[memoryview], T], backups: Sequence[str]) -> T | None:
        return self._decode(key, await self._bucket.get(f"{self._root}/{key}"), decode, backups)

    def _decode(
        self, key: str, content: memoryview | None, decode: Callable[[memoryview], T], backups: Sequence[str]
    ) -> T | None:
        """Return what `decode` makes of an object's content, or report why it cannot and return None."""
        problem = MISSING
        try:
            if content is not None:
                return decode(content)
        except (msgspec.DecodeError, ValueError, LookupError, TypeError) as error:
            problem = lucene.MISMATCH if str(error) == lucene.MISMATCH else f"it cannot be read: {error}"
        self._report(key, problem, backups)
        return None

    def _report(self, key: str, problem: str, backups: Sequence[str]) -> None:
        earlier = self._found[key].backups if key in self._found else ()
        self._found[key] = Damage(f"{self._root}/{key}", problem, tuple(sorted({*earlier, *backups})))


def _decode_catalog(content: memoryview) -> _Catalog:
    return msgspec.json.decode(str(content, "utf-8"), type=_Catalog)  # msgspec checks no text that it skips.


def _index_names(content: memoryview) -> set[str]:
    return {*lucene.document(content)["snapshot"]["indices"]}


def _shard_count(content: memoryview) -> int:
    [metadata] = lucene.document(content).values()
    return int(metadata["settings"]["index.number_of_shards"])


def _blobs(content: memoryview) -> list[_Blob]:
    listed = msgspec.convert(lucene.document(content)["files"], list[_Blob])
    return [blob for blob in listed if not blob.name.startswith(_INLINE)]
