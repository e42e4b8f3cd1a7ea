"""Carries out the member's task, again and again until it succeeds or is taken back."""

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

# Seconds before a failed task is tried again. The pause doubles with each failure.
FIRST_PAUSE = 2.0
LONGEST_PAUSE = 60.0
_TEXT = "java.lang.String"


class Tasks:
    """Runs one task at a time, in the background.

    A JMX call cannot be cancelled, so the member is `busy` until it returns, even if the task was taken back.
    """

    def __init__(
        self, server: Server, disk: Disk, coordinator: Coordinator, changed: Callable[[], None]
    ) -> None:
        self._server = server
        self._disk = disk
        self._coordinator = coordinator
        self._changed = changed
        self._ordered: Task | None = None
        self._job: asyncio.Task[None] | None = None
        self._pause = 0.0
        self._not_before = 0.0
        # These go into the report, under the same names.
        self.done = 0
        self.began = ""
        self.error = ""
        self.progress = ""

    @property
    def busy(self) -> bool:
        return self._job is not None and not self._job.done()

    def follow(self, task: Task | None, able: bool) -> None:
        """Begin the ordered task, unless it is done or must wait.

        An entry is not run here: starting the server does it.
        """
        if task != self._ordered:
            self._ordered = task
            self.error = ""
            self._pause = 0.0
            self._not_before = 0.0
        if self._job and self._job.done():
            self._job.result()  # Raises an error that `_attempt` did not expect.
        ready = able and not self.busy and time.monotonic() >= self._not_before
        if task and ready and task.kind not in ENTRIES and task.serial != self.done:
            self._job = asyncio.create_task(self._attempt(task))

    async def _attempt(self, task: Task) -> None:
        log.info("Beginning the task %s (%d)", task.kind, task.serial)
        began = schedule.timestamp(schedule.now())
        try:
            await self._run(task)
        except (JmxError, CqlError) as error:
            log.warning("The task %s failed: %s", task.kind, error)
            if task == self._ordered:
                self.error = str(error)
                self._pause = min(max(2 * self._pause, FIRST_PAUSE), LONGEST_PAUSE)
                self._not_before = time.monotonic() + self._pause
        else:
            self.done = task.serial
            self.began = began
            self.error = ""
        self.progress = ""
        self._changed()

    async def _run(self, task: Task) -> None:
        match task.kind:
            case "Decommission":
                await self._decommission(task)
            case "RemoveNode":
                await self._server.execute("removeNode", task.target, timeout=None)
            case "Rebuild":
                await self._server.execute(f"rebuild({_TEXT})", task.target, timeout=None)
            case "Replicate":
                await self._coordinator.replicate(task.factors, await self._server.keyspaces())
            case "CreateKeyspace":
                await self._coordinator.create(task.factors)
            case "Snapshot":
                await self.clear_snapshot(task.target)
                await self._server.snapshot(task.target)
            case "Cleanup":
                async for keyspace in self._keyspaces(task):
                    await self._server.execute(
                        f"forceKeyspaceFlush({_TEXT},{STRINGS})", keyspace, [], timeout=None
                    )
                    await self._compact(f"forceKeyspaceCleanup(int,{_TEXT},{STRINGS})", 1, keyspace, [])
            case "Rewrite":
                async for keyspace in self._keyspaces(task, *names.LOCAL_KEYSPACES):
                    await self._compact(f"upgradeSSTables({_TEXT},boolean,{STRINGS})", keyspace, True, [])
            case "Repair" | "Resync":
                async for keyspace in self._keyspaces(task):
                    await self._repair(task, keyspace, {})
            case "SurvivorRepair":
                async for keyspace in self._keyspaces(task):
                    if ranges := await self._server.ranges_to_repair(keyspace, task.target, task.known):
                        await self._repair(task, keyspace, {"ranges": ",".join(ranges), "forceRepair": True})
            case _:
                raise JmxError(f"this pilot is too old for the task {task.kind}: delete its pod")

    async def clear_snapshot(self, tag: str) -> None:
        assert tag.startswith(names.SNAPSHOT_PREFIX)  # With no tag, the server clears every snapshot.
        await self._server.execute(f"clearSnapshot({_TEXT},{STRINGS})", tag, [])

    async def _decommission(self, task: Task) -> None:
        """Decommission the node.

        The last node of a datacenter goes only by force, since system_auth must name the datacenter to the
        end.
        """
        keyspaces = await self._server.keyspaces()
        volume = self._disk.volume
        assert volume.place
        held = {name for name, factors in keyspaces.items() if factors.get(volume.place.datacenter)}
        if volume.state != "left":
            self._disk.note(state="leaving")
            force = task.last and held <= {*names.SYSTEM_KEYSPACES}
            await self._server.execute("decommission", force, timeout=None)

    async def _keyspaces(self, task: Task, *more: str) -> AsyncIterator[str]:
        """Yield the keyspaces to work on, updating the progress, for as long as the task is still ordered."""
        # Traces expire in a day, and nothing deletes them.
        found = [name for name in (*await self._server.keyspaces(), *more) if name != "system_traces"]
        found = [name for name in found if task.keyspace in ("", name)]
        for index, keyspace in enumerate(found, 1):
            self._raise_if_withdrawn(task)
            self.progress = f"At the keyspace {keyspace}, {index} of {len(found)}."
            yield keyspace

    def _raise_if_withdrawn(self, task: Task) -> None:
        if self._ordered != task:
            raise JmxError("it was taken back")

    async def _compact(self, operation: str, *arguments: object) -> None:
        """Call a compaction, which returns a nonzero status if it did not finish."""
        if await self._server.execute(operation, *arguments, timeout=None):
            raise JmxError("the server gave up on some SSTables; see its log")

    async def _repair(self, task: Task, keyspace: str, more: dict[str, object]) -> None:
        """Run a full repair of one keyspace to its end. End it if the task is taken back."""
        options = {
            "incremental": False,
            "primaryRange": task.kind == "Repair",
            "ignoreUnreplicatedKeyspaces": True,
            **more,
        }
        texts = {name: str(value).lower() for name, value in options.items()} | {"parallelism": "parallel"}
        command = await self._server.execute("repairAsync", keyspace, texts)
        status = ["IN_PROGRESS" if command else "COMPLETED"]  # With a single replica, the command is 0.
        pause = 0.1
        try:
            while status[0] == "IN_PROGRESS":
                pause = min(1.5 * pause, 2)
                await asyncio.sleep(pause)
                self._raise_if_withdrawn(task)
                status = await self._server.execute("getParentRepairStatus", command) or ["IN_PROGRESS"]
        except JmxError:
            with contextlib.suppress(JmxError):
                await self._server.execute("forceTerminateAllRepairSessions")
            raise
        if status[0] != "COMPLETED":
            raise JmxError(f"the repair of {keyspace} failed: {' '.join(status[1:])[:300]}")
