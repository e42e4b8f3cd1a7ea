"""One node's pilot: look at the server, do what the orders and the volume call for, and report."""

import asyncio
import contextlib
import logging
import time

import msgspec

from pilotage.engines.cassandra import launch, settings
from pilotage.engines.cassandra.launch import Hold, Launch
from pilotage.engines.cassandra.orders import Orders
from pilotage.engines.cassandra.pilot import metrics, reporting, schedule
from pilotage.engines.cassandra.pilot.backup import Backups
from pilotage.engines.cassandra.pilot.coordinator import Coordinator
from pilotage.engines.cassandra.pilot.jolokia import JmxError, Jolokia
from pilotage.engines.cassandra.pilot.process import Process
from pilotage.engines.cassandra.pilot.seeds import Seeds
from pilotage.engines.cassandra.pilot.server import Facts, Server
from pilotage.engines.cassandra.pilot.tasks import Tasks
from pilotage.engines.cassandra.pilot.volume import Disk
from pilotage.pilot.metrics import STARTS
from pilotage.pilot.run import PilotContext
from pilotage.telemetry.figures import Readings

log = logging.getLogger(__name__)

BUSY, IDLE = 0.4, 2.0  # Between two looks.
HUNG = 180.0  # Of silence, from a server that was normal and has no task.
_STREAMING = ("Join", "Replace", "Decommission", "Rebuild")


class Node:
    def __init__(self, context: PilotContext, disk: Disk) -> None:
        self._context, self._disk, jolokia = context, disk, Jolokia()
        self._server, self._seeds, self._coordinator = Server(jolokia), Seeds(context), Coordinator(context)
        self._process = Process(context, self._server, jolokia.password)
        self._supervisor = self._process.supervisor
        self._tasks = Tasks(self._server, disk, self._coordinator, context.wakeup.notify)
        self._backups = Backups(context, self._server, disk)
        self._reporter = reporting.Reporter(
            context.environment, disk, self._process, self._tasks, self._coordinator
        )
        self._answered_at = time.monotonic()
        self._serve = self._admitted = False
        self._snapshot: str | None = None
        self._jolokia, self._seen, self._starts = jolokia, (Orders(), Facts()), 0

    async def run(self) -> None:
        await self._seeds.start()
        async with asyncio.TaskGroup() as group:
            beside = [group.create_task(each.run()) for each in (self._coordinator, self._backups)]
            while not self._context.leaving_since:
                await self._context.wakeup.wait(await self._turn())
            for task in beside:
                task.cancel()
            self._context.ready = False
            await self._process.stop(drain=self._supervisor.up)

    async def of_ring(self) -> Readings:
        yield STARTS(self._starts)
        for each in metrics.of_ring(self._seen[0], self._seen[1].sight, self._coordinator.graces):
            yield each

    async def of_server(self) -> Readings:
        if self._seen[1].host_id:  # It is past the start, in which a question can do harm.
            async for each in metrics.of_server(self._jolokia):
                yield each

    async def _turn(self) -> float:
        # The orders first: a report must tell of the ring as it was after they came.
        pilot = self._context.pilot
        orders, facts = msgspec.convert(pilot.spec.orders, Orders), await self._look()
        self._seen = orders, facts
        state = await self._steer(orders, facts)
        await self._process.rekey(facts)
        self._spread(orders, facts)
        progress = await self._progress(orders, facts)
        self._context.resource.report(
            self._reporter.status(pilot.metadata.generation, orders, facts, state, progress)
        )
        calm = state == reporting.UP and not (orders.task or facts.sight.down or facts.sight.changing)
        return IDLE if calm or not self._supervisor.running else BUSY

    async def _look(self) -> Facts:
        try:
            facts = await self._server.look() if self._supervisor.running else Facts()
        except JmxError as error:
            log.debug("No facts: %s", error)
            return Facts()
        self._answered_at = time.monotonic()
        return facts

    async def _steer(self, orders: Orders, facts: Facts) -> Hold:
        self._note(orders, facts)
        volume = self._disk.volume
        decision = await self._seeds.decide(orders, volume)
        if self._supervisor.running and (cause := self._must_stop(orders, facts)):
            log.warning("Stopping the server: %s", cause)
            await self._process.stop(drain=False)
            if self._process.join_failed:
                self._supervisor.fail(cause)
        if not self._supervisor.running:
            return self._start(orders, decision)
        if isinstance(decision, Launch):
            self._process.reseed(decision)
        if orders.volume == volume.id:  # While the record is being made again, a node goes on as it was.
            self._serve = orders.serve
        if facts.sight.mode == "NORMAL":
            await self._tend(orders, facts)
        state = reporting.of_server(facts, self._serve, self._supervisor.up)
        if state == reporting.UP:
            self._supervisor.came_up()
        return state

    def _note(self, orders: Orders, facts: Facts) -> None:
        volume, mode = self._disk.volume, facts.sight.mode
        if volume.state == "new" and facts.host_id:
            self._disk.note(host_id=facts.host_id)
            if mode == "NORMAL":
                self._disk.note(state="joined", since=schedule.stamp(schedule.now()))
        elif mode == "DECOMMISSIONED":
            self._disk.note(state="left")
        elif volume.state == "leaving" and mode == "NORMAL" and not _leaves(orders) and not self._tasks.busy:
            self._disk.note(state="joined")

    def _must_stop(self, orders: Orders, facts: Facts) -> str:
        volume = self._disk.volume
        if volume.state == "left":
            return "it has left the ring"
        if volume.state == "new" and not launch.entitled(orders, volume):
            return "its turn to join was taken back"
        if self._process.join_failed:
            return "streaming failed while it joined"
        if (
            volume.state == "leaving"
            and not _leaves(orders)
            and facts.sight.mode in ("LEAVING", "DECOMMISSION_FAILED")
        ):
            return "its turn to leave was taken back, and only a restart makes it normal"
        if self._supervisor.up and not orders.task and time.monotonic() > self._answered_at + HUNG:
            return f"it has not answered for {HUNG:.0f} s"
        if facts.sight.mode == "NORMAL" and not facts.gossips and self._supervisor.relieved:
            return "it gave up when its volume was full, which has room again"
        return ""

    def _start(self, orders: Orders, decision: Launch | Hold) -> Hold:
        if isinstance(decision, Hold) or orders.revision != self._process.orders.revision:
            self._supervisor.forgive()
        if isinstance(decision, Hold):
            return decision
        if self._supervisor.may_start:
            self._disk.note(
                place=decision.place, compatibility=orders.settings.get(settings.COMPATIBILITY, "")
            )
            self._serve = orders.serve
            tokens = self._disk.tokens if self._disk.volume.state == "new" else ()
            self._starts += 1
            self._process.start(orders, msgspec.structs.replace(decision, tokens=tokens))
        return reporting.of_server(Facts(), self._serve, up=False)

    async def _tend(self, orders: Orders, facts: Facts) -> None:
        try:
            await self._process.tend(facts, self._serve)
            if orders.snapshot != self._snapshot and orders.volume == self._disk.volume.id:
                for tag in await asyncio.to_thread(self._disk.snapshots) - {orders.snapshot}:
                    await self._tasks.clear_snapshot(tag)
                self._snapshot = orders.snapshot
        except JmxError as error:
            log.info("The server is not ready for a change: %s", error)

    def _spread(self, orders: Orders, facts: Facts) -> None:
        volume = self._disk.volume
        self._backups.follow(orders)
        self._tasks.follow(orders.task, able=self._supervisor.up and orders.volume == volume.id)
        self._coordinator.follow(orders, facts)
        self._seeds.tell(volume, facts.sight)
        self._admitted = facts.serves and (orders.admit or self._admitted)
        self._context.ready = self._admitted and facts.gossips

    async def _progress(self, orders: Orders, facts: Facts) -> str:
        if orders.task and orders.task.kind in _STREAMING and facts.host_id:
            with contextlib.suppress(JmxError):
                return await self._server.streaming()
        return self._tasks.progress


def _leaves(orders: Orders) -> bool:
    return orders.task is not None and orders.task.kind == "Decommission"
