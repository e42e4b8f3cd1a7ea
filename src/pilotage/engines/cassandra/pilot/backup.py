"""Backs a node up, as a snapshot's SSTables and its tokens, and fills a new volume from such a backup."""

import asyncio
import contextlib
from pathlib import Path
from typing import Annotated

import msgspec

from pilotage.api.schema import Model, as_json
from pilotage.backup.pilot.driver import BackupDriver, BackupUpload, Interrupted, PartInfo
from pilotage.backup.pilot.runner import RETRY, BackupRunner
from pilotage.engines.cassandra import names
from pilotage.engines.cassandra.orders import Orders, Restoring
from pilotage.engines.cassandra.pilot.jolokia import JmxError
from pilotage.engines.cassandra.pilot.server import Server
from pilotage.engines.cassandra.pilot.volume import Disk
from pilotage.errors import Refusal
from pilotage.pilot.run import PilotContext
from pilotage.pilot.wakeup import Wakeup

# Keyspaces that are not backed up. They say who a node is, who its peers are and who may log in.
# A restored ring has its own.
LEFT_OUT = ("system", *names.SYSTEM_KEYSPACES)


class Details(Model, frozen=True, kw_only=True):
    """What a backup keeps of a node beside its files."""

    host_id: str
    tokens: Annotated[
        tuple[Annotated[str, msgspec.Meta(pattern=r"^-?\d+$")], ...], msgspec.Meta(min_length=1)
    ]
    tables: dict[str, str] = {}  # The CQL of each folder, for people. A restore reads system_schema's files.


def contents(snapshots: list[Path]) -> tuple[dict[str, Path], dict[str, str]]:
    """Return a snapshot's SSTables, by their paths in the data directory, and each table's CQL.

    An index's folder is left out, since the server builds it anew.
    """
    files = {}
    tables = {}
    for snapshot in snapshots:
        keyspace, table = snapshot.parts[-4:-2]
        if keyspace in LEFT_OUT:
            continue
        for path in sorted(snapshot.iterdir()):
            if path.name == "schema.cql":
                tables[f"{keyspace}/{table}"] = path.read_text()
            elif path.is_file() and path.name != "manifest.json":
                files[f"{keyspace}/{table}/{path.name}"] = path
    if not any(name.startswith("system_schema/") for name in files):
        raise Refusal("The server's snapshot has no schema.")
    return files, tables


class Backups(BackupDriver):
    """Cassandra's `BackupDriver`. It also fetches the member's files in a restore."""

    def __init__(self, context: PilotContext, server: Server, disk: Disk) -> None:
        self._context = context
        self._server = server
        self._disk = disk
        self._wakeup = Wakeup()
        self._backup_runner = BackupRunner(context, names.base(context.environment.cluster), self)
        self._orders = Orders()

    def follow(self, orders: Orders) -> None:
        self._orders = orders
        if orders.restoring:
            self._wakeup.notify()

    async def run(self) -> None:
        await asyncio.to_thread(self._disk.clear_backups)  # Left by a pilot that was killed.
        await asyncio.gather(self._backup_runner.run(), self._restore())

    async def take(self, job: BackupUpload) -> PartInfo:
        """Take a snapshot, upload its SSTables, and clear it whatever happens."""
        tag = f"{names.BACKUP_PREFIX}{job.order.id.partition('-')[0]}"
        volume = self._disk.volume
        snapshot = asyncio.create_task(self._snapshot(tag, len(job.order.members)))
        try:
            version, tokens = await asyncio.shield(snapshot)
            files, tables = await asyncio.to_thread(lambda: contents(self._disk.snapshot(tag)))
            await job.put(files, shared=True)
        finally:
            await asyncio.wait([snapshot])  # The server's snapshot cannot be cancelled.
            await asyncio.to_thread(self._disk.clear_backups)
        details = Details(host_id=volume.host_id, tokens=tokens, tables=tables)
        return PartInfo(version, as_json(volume.place), as_json(details))

    async def _snapshot(self, tag: str, backup_members: int) -> tuple[str, tuple[str, ...]]:
        """Take a snapshot, and return the server's version and tokens.

        `backup_members` is the backup's number of nodes.
        """
        try:
            await self._server.snapshot(tag)
            facts = await self._server.observe()
            tokens = await self._server.tokens()
        except JmxError as error:
            raise Interrupted(f"It cannot take a snapshot: {error}.") from None
        # After a join, it may have dropped rows that only a node outside the backup has.
        if facts.sight.mode != "NORMAL" or self._orders.size != backup_members:
            raise Interrupted("The ring changed before its snapshot was taken.")
        return facts.version, tokens

    async def _restore(self) -> None:
        """Fetch the share that the orders name, whenever the volume is unused and does not have it."""
        while True:
            await self._wakeup.wait()
            order = self._orders.restoring
            volume = self._disk.volume
            if order and order.share not in ("", volume.share) and not volume.place:
                with contextlib.suppress(Refusal):  # It has been reported.
                    await self._fetch(order)
                    self._context.wakeup.notify()
                    continue
                await asyncio.sleep(RETRY)
                self._wakeup.notify()

    async def _fetch(self, order: Restoring) -> None:
        disk = self._disk
        disk.note(share="")
        async with self._backup_runner.restoring(order.restore) as source:
            part = await source.part(
                next(share for share in source.manifest.shares if share.member == order.share)
            )
            try:
                details = msgspec.convert(part.details, Details)
            except msgspec.ValidationError as error:
                raise Refusal(f"The backup's description of {order.share} is damaged: {error}.") from None
            await asyncio.to_thread(disk.empty)
            if part.size > (free := disk.free()):
                raise Refusal(
                    f"The files of {order.share} need {part.size >> 20:,} MiB, and the volume has "
                    f"{free >> 20:,} free: raise storage.size."
                )
            await source.fetch(part, disk.data)
            disk.note_restored(order.share, details.tokens)
