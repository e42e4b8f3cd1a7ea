"""A member's work in a restore: it prepares its volume, and then takes each step that it is ordered to.

`operator/restore.py` has the order of the steps. Each can be repeated from its beginning.
"""

import asyncio
import contextlib
from collections.abc import Callable

from pilotage.api.restore import Restore
from pilotage.backup.pilot.driver import RestoreSource
from pilotage.backup.pilot.runner import RETRY, BackupRunner
from pilotage.engines.cassandra import names
from pilotage.engines.cassandra.orders import STREAMED, Orders, OtherBackup, RestoreStep, Restoring
from pilotage.engines.cassandra.pilot import description, sites
from pilotage.engines.cassandra.pilot.coordinator import Coordinator, CqlError
from pilotage.engines.cassandra.pilot.description import Description
from pilotage.engines.cassandra.pilot.jolokia import JmxError
from pilotage.engines.cassandra.pilot.loading import Loader
from pilotage.engines.cassandra.pilot.server import Facts, Server
from pilotage.engines.cassandra.pilot.volume import Disk
from pilotage.errors import Refusal
from pilotage.pilot.wakeup import Wakeup

BUILD_POLL = 1.0  # Seconds.
_FAILURES = {
    "Schema": "The schema cannot be created",
    "Load": "The SSTables cannot be loaded",
    "Derive": "The indexes and views cannot be created",
    "Roles": "The roles cannot be restored",
    "Build": "The indexes and views cannot be built",
    "Verify": "The verification of the SSTables failed",
    "Query": "The check's query failed",
}


class Restorer:
    """Does what the `restoring` of the orders asks, again and again until it succeeds."""

    def __init__(
        self,
        runner: BackupRunner,
        server: Server,
        disk: Disk,
        coordinator: Coordinator,
        changed: Callable[[], None],
    ) -> None:
        self._runner = runner
        self._server = server
        self._disk = disk
        self._coordinator = coordinator
        self._changed = changed
        self._wakeup = Wakeup()
        self._order: Restoring | None = None
        self._facts = Facts()
        self._staged = True  # The volume may have what a load has left.
        # These go into the report.
        self.busy = False
        self.done = ""  # The kind of the step that is ordered, once it has succeeded.
        self.others: tuple[OtherBackup, ...] = ()

    def follow(self, orders: Orders, facts: Facts) -> None:
        if _step(orders.restoring) != _step(self._order):
            self.done = ""
        self._order = orders.restoring
        self._facts = facts
        if orders.restoring or self._staged:
            self._wakeup.notify()

    async def run(self) -> None:
        while True:
            await self._wakeup.wait()
            self._staged = self._order is not None
            if not self._order:
                await asyncio.to_thread(self._disk.clear_staging)
                continue
            with contextlib.suppress(Refusal):  # It has been reported.
                await self._work(self._order)
                continue
            await asyncio.sleep(RETRY)
            self._wakeup.notify()

    async def _work(self, order: Restoring) -> None:
        volume = self._disk.volume
        if order.share not in ("", volume.share) and not volume.place:
            await self._prepare_volume(order)
            self._changed()
        elif (step := order.step) and not self.done and self._is_able(step):
            self.busy = True
            try:
                await self._attempt(order.restore, step)
                self.done = step.kind if step == _step(self._order) else ""
            finally:
                self.busy = False
                self._changed()

    def _is_able(self, step: RestoreStep) -> bool:
        """Say whether the servers that a step needs are up. One that restarts is no failure of the restore."""
        facts = self._facts
        return facts.sight.mode == "NORMAL" and not facts.sight.down and (facts.serves or not step.needs_cql)

    async def _prepare_volume(self, order: Restoring) -> None:
        """Fill the volume with the files of its share, or empty it if the rows are to be streamed."""
        disk = self._disk
        disk.note(share="")
        async with self._runner.restoring(order.restore) as source:
            await asyncio.to_thread(disk.empty)
            if order.share == STREAMED:
                disk.note_restored(STREAMED, ())
                return
            part = await source.part(
                next(share for share in source.manifest.shares if share.member == order.share)
            )
            tokens = description.details(order.share, part).tokens
            if part.size > (free := disk.free()):
                raise Refusal(
                    f"The files of {order.share} need {part.size >> 20:,} MiB, and the volume has "
                    f"{free >> 20:,} free: raise storage.size."
                )
            await source.fetch(part, disk.data)
            disk.note_restored(order.share, tokens)

    async def _attempt(self, restore: Restore, step: RestoreStep) -> None:
        async with self._runner.restoring(restore) as source:
            try:
                await self._take(restore, step, source)
            except (JmxError, CqlError) as error:
                raise Refusal(f"{_FAILURES[step.kind]}: {str(error).rstrip('.')}.") from None

    async def _take(self, restore: Restore, step: RestoreStep, source: RestoreSource) -> None:
        match step.kind:
            case "Schema":
                ring = await description.read(source)
                supplies = await sites.supplies(source, ring, self._facts.version)
                self.others = tuple(sites.address(supply.source) for supply in supplies[1:])
                await self._coordinator.create_tables(ring, step.sizes)
            case "Load":
                ring = await description.read(source)
                supplies = await sites.supplies(source, ring, self._facts.version, step.others)
                await Loader(self._server, self._disk).load(supplies, step.index, sum(step.sizes.values()))
            case "Derive":
                await self._coordinator.create_derived(await description.read(source))
            case "Roles":
                await self._coordinator.restore_roles(await description.read(source))
            case "Build":
                await self._await_builds(await description.read(source))
            case "Verify":
                for keyspace in (await self._server.keyspaces()).keys() - {*names.SYSTEM_KEYSPACES}:
                    await self._server.verify(keyspace)
            case "Query":
                assert restore.check
                await self._coordinator.check(restore.check.query)
            case _:
                raise Refusal(f"This pilot is too old for the step {step.kind}: delete its pod.")

    async def _await_builds(self, ring: Description) -> None:
        """Wait until the server has built its indexes, and the views that were not restored as files."""
        for keyspace in ring.keyspaces:
            for table in keyspace.tables:
                while table.indexes and {*table.indexes} - await self._server.built(
                    keyspace.name, table.name
                ):
                    await asyncio.sleep(BUILD_POLL)
            for view in keyspace.views if self._disk.volume.share == STREAMED else ():
                while not await self._server.has_built_view(keyspace.name, view):
                    await asyncio.sleep(BUILD_POLL)


def _step(order: Restoring | None) -> RestoreStep | None:
    return order.step if order else None
