"""Backs a node up, as a snapshot's SSTables and its tokens. The first member adds a description of the ring."""

import asyncio
from pathlib import Path

from msgspec import structs

from pilotage.api.schema import as_json
from pilotage.backup.pilot.driver import BackupDriver, BackupUpload, Interrupted, PartInfo
from pilotage.backup.pilot.runner import BackupRunner
from pilotage.engines.cassandra import names
from pilotage.engines.cassandra.orders import Orders, Summary
from pilotage.engines.cassandra.pilot.coordinator import Coordinator, CqlError
from pilotage.engines.cassandra.pilot.description import Description, Details
from pilotage.engines.cassandra.pilot.jolokia import JmxError
from pilotage.engines.cassandra.pilot.server import Server
from pilotage.engines.cassandra.pilot.volume import Disk
from pilotage.errors import Refusal
from pilotage.pilot.run import PilotContext

# Keyspaces whose files are not backed up. They say who a node is, who its peers are and who may log in.
# A restored ring has its own, and takes the roles from the description.
LEFT_OUT = ("system", *names.SYSTEM_KEYSPACES)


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
    """Cassandra's `BackupDriver`."""

    def __init__(self, context: PilotContext, server: Server, disk: Disk, coordinator: Coordinator) -> None:
        self._server = server
        self._disk = disk
        self._coordinator = coordinator
        self.runner = BackupRunner(context, names.base(context.environment.cluster), self)
        self._orders = Orders()

    def follow(self, orders: Orders) -> None:
        self._orders = orders

    async def run(self) -> None:
        await asyncio.to_thread(self._disk.clear_backups)  # Left by a pilot that was killed.
        await self.runner.run()

    async def take(self, job: BackupUpload) -> PartInfo:
        """Take a snapshot, upload its SSTables, and clear it whatever happens."""
        tag = f"{names.BACKUP_PREFIX}{job.order.id.partition('-')[0]}"
        volume = self._disk.volume
        snapshot = asyncio.create_task(self._snapshot(tag, len(job.order.members)))
        try:
            version, tokens = await asyncio.shield(snapshot)
            ring = await self._describe() if job.member == min(job.order.members) else None
            files, tables = await asyncio.to_thread(lambda: contents(self._disk.snapshot(tag)))
            await job.put(files, shared=True)
        finally:
            await asyncio.wait([snapshot])  # The server's snapshot cannot be cancelled.
            await asyncio.to_thread(self._disk.clear_backups)
        details = Details(host_id=volume.host_id, tokens=tokens, tables=tables, ring=ring)
        assert volume.place
        summary = Summary(
            **structs.asdict(volume.place),
            described=ring is not None,
            shared=ring is not None and {*ring.nodes.values()} != {*ring.datacenters},
        )
        return PartInfo(version, as_json(summary), as_json(details))

    async def _describe(self) -> Description:
        """Describe the ring. A backup begins with all nodes up, when the first member is the coordinator."""
        try:
            return await self._coordinator.describe()
        except CqlError as error:
            raise Interrupted(f"It cannot describe the ring: {error}.") from None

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
