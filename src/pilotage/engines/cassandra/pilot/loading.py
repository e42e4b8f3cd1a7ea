"""Streams a backup's SSTables into a ring of any shape, through the server's bulk load.

A member fetches a batch of one table's SSTables to its volume. Its server sends each row to the nodes that now
own it. Loading an SSTable twice changes nothing, even in a table of counters.
"""

import asyncio
import shutil
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence

import msgspec

from pilotage.backup.pilot.driver import RestoreSource
from pilotage.backup.repository.pieces import File
from pilotage.backup.repository.repository import Part
from pilotage.engines.cassandra.orders import SIMPLE
from pilotage.engines.cassandra.pilot import description
from pilotage.engines.cassandra.pilot.description import Keyspace
from pilotage.engines.cassandra.pilot.server import Server
from pilotage.engines.cassandra.pilot.sites import Supply
from pilotage.engines.cassandra.pilot.volume import Disk
from pilotage.errors import Refusal
from pilotage.pilot import durable

BATCH_BYTES = 2**30  # A larger SSTable is a batch by itself.
BATCH_SSTABLES = 64  # The server has all those of a batch open.
SSTables = Mapping[str, Sequence[File]]  # The components of each, by the path that they begin with.


def sstables(files: Iterable[File], tables: Collection[str]) -> SSTables:
    """Group the files of the tables with these IDs. Those of views and attached indexes are left out."""
    found = defaultdict(list)
    for file in files:
        sstable, _, component = file.path.rpartition("-")
        if _folder(file.path).rpartition("-")[2] in tables and not component.startswith(("SAI+", "SI_")):
            found[sstable].append(file)
    return found


def batches(found: SSTables, most: int) -> Iterator[list[str]]:
    """Cut the SSTables into batches, each of one table, and of `most` bytes unless it is a single SSTable."""
    batch: list[str] = []
    size = 0
    for name in sorted(found):
        more = sum(file.size for file in found[name])
        if batch and (
            size + more > most or len(batch) == BATCH_SSTABLES or _folder(name) != _folder(batch[0])
        ):
            yield batch
            batch, size = [], 0
        batch.append(name)
        size += more
    if batch:
        yield batch


def _tables_held(keyspaces: Iterable[Keyspace], datacenter: str) -> set[str]:
    """Return the IDs of the tables with replicas in a datacenter. Files that it has of any other are stale."""
    held = (
        keyspace for keyspace in keyspaces if keyspace.factors.get(datacenter) or SIMPLE in keyspace.factors
    )
    return {table.id for keyspace in held for table in keyspace.tables}


def _folder(path: str) -> str:
    return path.rpartition("/")[0]


class Loader:
    """Loads one member's part. It notes on the volume what it has loaded, so that a new pilot goes on from there."""

    def __init__(self, server: Server, disk: Disk) -> None:
        self._server = server
        self._disk = disk
        self._files = disk.staging / "files"
        self._note = disk.staging / "loaded.json"

    async def load(self, supplies: Sequence[Supply], index: int, count: int) -> None:
        """Load the shares that fall to the member with this index, when they are dealt out among `count`."""
        self._disk.staging.mkdir(exist_ok=True)
        loaded = msgspec.json.decode(self._note.read_bytes(), type=set[str]) if self._note.exists() else set()
        shares = [(supply, share) for supply in supplies for share in supply.source.manifest.shares]
        work = []
        for (source, keyspaces), share in shares[index::count]:
            part = await source.part(share)
            tables = _tables_held(keyspaces, description.summary(share).datacenter)
            found = {
                name: files
                for name, files in sstables(part.files, tables).items()
                if f"{share.sha256}/{name}" not in loaded
            }
            source.progress.add(total=sum(file.size for files in found.values() for file in files))
            work.append((source, share, part, found))
        for source, share, part, found in work:
            for batch in batches(found, min(BATCH_BYTES, self._disk.free() // 8)):
                files = tuple(file for name in batch for file in found[name])
                await self._load_batch(source, msgspec.structs.replace(part, files=files))
                loaded |= {f"{share.sha256}/{name}" for name in batch}
                await asyncio.to_thread(durable.write, self._note, msgspec.json.encode(loaded))
        await self._clear()

    async def _load_batch(self, source: RestoreSource, batch: Part) -> None:
        folder = _folder(batch.files[0].path)
        size = sum(file.size for file in batch.files)
        await self._clear()
        self._require_table_and_room(folder, size)
        source.progress.add(total=-size)  # The fetch counts it again.
        await source.fetch(batch, self._files)
        await self._server.execute("bulkLoad", str(self._files / folder), timeout=None)

    async def _clear(self) -> None:
        await asyncio.to_thread(shutil.rmtree, self._files, ignore_errors=True)

    def _require_table_and_room(self, folder: str, size: int) -> None:
        # The server skips the SSTables of a table that it does not know, and reports success.
        if not (self._disk.data / folder).is_dir():
            raise Refusal(f"The server does not have the table {folder}.")
        if 2 * size > (free := self._disk.free()):  # It may own every row of the batch.
            raise Refusal(
                f"Loading {folder} needs {2 * size >> 20:,} MiB, and the volume has {free >> 20:,} free: "
                "raise storage.size."
            )
