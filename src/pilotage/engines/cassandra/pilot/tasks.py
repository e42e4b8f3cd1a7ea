"""Carrying out the member's task, again and again until it succeeds or is taken back."""

import asyncio
import contextlib
import logging
import time
from collections.abc import AsyncIterator, Callable

from pilotage.engines.cassandra import names
from pilotage.engines.cassandra.orders import ENTRIES, Task
from pilotage.engines.cassandra.pilot import schedule
from pilotage.engines.cassandra.pilot.coordinator import Coordinator, CqlError
from pilotage.engines.cassandra.pilot.jolokia import STRINGS, JmxError
from pilotage.engines.cassandra.pilot.server import Server
from pilotage.engines.cassandra.pilot.volume import Disk

log = logging.getLogger(__name__)

LONGEST_PAUSE = 60.0
_TEXT = "java.lang.String"


class Tasks:
    """A call that blocks cannot be called back, so the member is `busy` until it returns."""

    def __init__(
        self, server: Server, disk: Disk, coordinator: Coordinator, changed: Callable[[], None]
    ) -> None:
        self._server, self._disk, self._coordinator, self._changed = server, disk, coordinator, changed
        self._ordered: Task | None = None
        self._job: asyncio.Task[None] | None = None
        self._pause = self._not_before = 0.0
        self.done, self.began, self.error, self.progress = 0, "", "", ""

    @property
    def busy(self) -> bool:
        return self._job is not None and not self._job.done()

    def follow(self, task: Task | None, able: bool) -> None:
        if task != self._ordered:
            self._ordered, self.error, self._pause, self._not_before = task, "", 0.0, 0.0
        if self._job and self._job.done():
            self._job.result()
        ready = able and not self.busy and time.monotonic() >= self._not_before
        if task and ready and task.kind not in ENTRIES and task.serial != self.done:
            self._job = asyncio.create_task(self._attempt(task))

    async def _attempt(self, task: Task) -> None:
        log.info("Beginning the task %s (%d)", task.kind, task.serial)
        began = schedule.stamp(schedule.now())
        try:
            await self._run(task)
        except (JmxError, CqlError) as error:
            log.warning("The task %s failed: %s", task.kind, error)
            if task == self._ordered:
                self.error, self._pause = str(error), min(2 * self._pause or 2.0, LONGEST_PAUSE)
                self._not_before = time.monotonic() + self._pause
        else:
            self.done, self.began, self.error = task.serial, began, ""
        self.progress = ""
        self._changed()

    async def _run(self, task: Task) -> None:
        match task.kind:
            case "Decommission":
                await self._decommission(task)
            case "RemoveNode":
                await self._server.do("removeNode", task.target, timeout=None)
            case "Rebuild":
                await self._server.do(f"rebuild({_TEXT})", task.target, timeout=None)
            case "Replicate":
                await self._coordinator.replicate(task.factors, await self._server.keyspaces())
            case "Snapshot":
                await self.clear_snapshot(task.target)
                await self._server.snapshot(task.target)
            case "Cleanup":
                async for keyspace in self._keyspaces(task):
                    await self._server.do(
                        f"forceKeyspaceFlush({_TEXT},{STRINGS})", keyspace, [], timeout=None
                    )
                    await self._compact(f"forceKeyspaceCleanup(int,{_TEXT},{STRINGS})", 1, keyspace, [])
            case "Rewrite":
                async for keyspace in self._keyspaces(task, *names.LOCAL_KEYSPACES):
                    await self._compact(f"upgradeSSTables({_TEXT},boolean,{STRINGS})", keyspace, True, [])
            case "Repair" | "Resync":
                async for keyspace in self._keyspaces(task):
                    await self._repair(task, keyspace)
            case _:
                raise JmxError(f"this pilot is too old for the task {task.kind}: delete its pod")

    async def clear_snapshot(self, tag: str) -> None:
        assert tag.startswith(names.SNAPSHOT_PREFIX)  # With no tag, the server clears every snapshot.
        await self._server.do(f"clearSnapshot({_TEXT},{STRINGS})", tag, [])

    async def _decommission(self, task: Task) -> None:
        """The last node of a datacenter goes only by force, since system_auth must name it to the end."""
        keyspaces, volume = await self._server.keyspaces(), self._disk.volume
        assert volume.place
        held = {name for name, factors in keyspaces.items() if factors.get(volume.place.datacenter)}
        if volume.state != "left":
            self._disk.note(state="leaving")
            await self._server.do(
                "decommission", task.last and held <= {*names.SYSTEM_KEYSPACES}, timeout=None
            )

    async def _keyspaces(self, task: Task, *more: str) -> AsyncIterator[str]:
        # Traces expire in a day, and nothing deletes them.
        found = [name for name in (*await self._server.keyspaces(), *more) if name != "system_traces"]
        for index, keyspace in enumerate(found, 1):
            self._check(task)
            self.progress = f"At the keyspace {keyspace}, {index} of {len(found)}."
            yield keyspace

    def _check(self, task: Task) -> None:
        if self._ordered != task:
            raise JmxError("it was taken back")

    async def _compact(self, operation: str, *arguments: object) -> None:
        if await self._server.do(operation, *arguments, timeout=None):
            raise JmxError("the server gave up on some SSTables; see its log")

    async def _repair(self, task: Task, keyspace: str) -> None:
        options = {
            "incremental": False,
            "primaryRange": task.kind == "Repair",
            "ignoreUnreplicatedKeyspaces": True,
        }
        texts = {name: str(value).lower() for name, value in options.items()} | {"parallelism": "parallel"}
        command = await self._server.do("repairAsync", keyspace, texts)
        status, pause = ["IN_PROGRESS" if command else "COMPLETED"], 0.1  # 0 is for a single replica.
        try:
            while status[0] == "IN_PROGRESS":
                await asyncio.sleep(pause := min(1.5 * pause, 2))
                self._check(task)
                status = await self._server.do("getParentRepairStatus", command) or ["IN_PROGRESS"]
        except JmxError:
            with contextlib.suppress(JmxError):
                await self._server.do("forceTerminateAllRepairSessions")
            raise
        if status[0] != "COMPLETED":
            raise JmxError(f"the repair of {keyspace} failed: {' '.join(status[1:])[:300]}")
