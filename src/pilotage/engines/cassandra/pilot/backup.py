"""A node's part of a backup: the SSTables of a snapshot, with its tokens. And a new volume made from one."""

import asyncio
import contextlib
from pathlib import Path
from typing import Annotated

import msgspec

from pilotage.api.schema import Model, as_json
from pilotage.backup.pilot.driver import BackupDriver, Copy, Interrupted, Job
from pilotage.backup.pilot.runner import RETRY, BackupRunner
from pilotage.engines.cassandra import names
from pilotage.engines.cassandra.orders import Orders, Restoring
from pilotage.engines.cassandra.pilot.jolokia import JmxError
from pilotage.engines.cassandra.pilot.server import Server
from pilotage.engines.cassandra.pilot.volume import Disk
from pilotage.errors import Refusal
from pilotage.pilot.run import PilotContext
from pilotage.pilot.wakeup import Wakeup

# They say who a node is, who its peers are and who may log in. A restored ring has its own.
LEFT_OUT = ("system", *names.SYSTEM_KEYSPACES)


class Details(Model, frozen=True, kw_only=True):
    host_id: str
    tokens: Annotated[
        tuple[Annotated[str, msgspec.Meta(pattern=r"^-?\d+$")], ...], msgspec.Meta(min_length=1)
    ]
    tables: dict[str, str] = {}  # The CQL of each folder, for people. A restore reads system_schema's files.


def contents(snapshots: list[Path]) -> tuple[dict[str, Path], dict[str, str]]:
    """The SSTables by their paths in the data directory, and the CQL. An index's folder is built anew."""
    files, tables = {}, {}
    for snapshot in snapshots:
        keyspace, table = snapshot.parts[-4:-2]
        for path in sorted(snapshot.iterdir()) if keyspace not in LEFT_OUT else ():
            if path.name == "schema.cql":
                tables[f"{keyspace}/{table}"] = path.read_text()
            elif path.is_file() and path.name != "manifest.json":
                files[f"{keyspace}/{table}/{path.name}"] = path
    if not any(name.startswith("system_schema/") for name in files):
        raise Refusal("The server's snapshot has no schema.")
    return files, tables


class Backups(BackupDriver):
    def __init__(self, context: PilotContext, server: Server, disk: Disk) -> None:
        self._context, self._server, self._disk, self._wakeup = context, server, disk, Wakeup()
        self._backup_runner = BackupRunner(context, names.base(context.environment.cluster), self)
        self._orders = Orders()

    def follow(self, orders: Orders) -> None:
        self._orders = orders
        if orders.restoring:
            self._wakeup.notify()

    async def run(self) -> None:
        await asyncio.to_thread(self._disk.clear_backups)  # Of a pilot that was killed.
        await asyncio.gather(self._backup_runner.run(), self._restore())

    async def take(self, job: Job) -> Copy:
        tag, volume = f"{names.BACKUP_PREFIX}{job.order.id.partition('-')[0]}", self._disk.volume
        snapshot = asyncio.create_task(self._snapshot(tag, len(job.order.members)))
        try:
            version, tokens = await asyncio.shield(snapshot)
            files, tables = await asyncio.to_thread(lambda: contents(self._disk.snapshot(tag)))
            await job.put(files, shared=True)
        finally:
            await asyncio.wait([snapshot])  # The server cannot be called back.
            await asyncio.to_thread(self._disk.clear_backups)
        details = Details(host_id=volume.host_id, tokens=tokens, tables=tables)
        return Copy(version, as_json(volume.place), as_json(details))

    async def _snapshot(self, tag: str, takers: int) -> tuple[str, tuple[str, ...]]:
        try:
            await self._server.snapshot(tag)
            facts, tokens = await self._server.look(), await self._server.tokens()
        except JmxError as error:
            raise Interrupted(f"It cannot take a snapshot: {error}.") from None
        # After a join, it may have dropped rows that only a node outside the backup has.
        if facts.sight.mode != "NORMAL" or self._orders.size != takers:
            raise Interrupted("The ring changed before its snapshot was taken.")
        return facts.version, tokens

    async def _restore(self) -> None:
        while True:
            await self._wakeup.wait()
            order, volume = self._orders.restoring, self._disk.volume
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
                next(each for each in source.manifest.shares if each.member == order.share)
            )
            try:
                details = msgspec.convert(part.details, Details)
            except msgspec.ValidationError as error:
                raise Refusal(f"The backup's account of {order.share} is damaged: {error}.") from None
            await asyncio.to_thread(disk.empty)
            if part.size > (free := disk.free()):
                raise Refusal(
                    f"The files of {order.share} need {part.size >> 20:,} MiB, and the volume has "
                    f"{free >> 20:,} free: raise storage.size."
                )
            await source.fetch(part, disk.data)
            disk.note_restored(order.share, details.tokens)
