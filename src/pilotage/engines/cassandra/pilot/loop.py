"""The loop of a Cassandra pilot: observe the server, do what the orders and the volume call for, and report."""

import asyncio
import contextlib
import logging
import time

import msgspec

from pilotage.engines.cassandra import launch, settings
from pilotage.engines.cassandra.launch import Launch, MemberState
from pilotage.engines.cassandra.orders import Orders
from pilotage.engines.cassandra.pilot import metrics, reporting, schedule
from pilotage.engines.cassandra.pilot.backup import Backups
from pilotage.engines.cassandra.pilot.coordinator import Coordinator
from pilotage.engines.cassandra.pilot.jolokia import JmxError, Jolokia
from pilotage.engines.cassandra.pilot.process import Process
from pilotage.engines.cassandra.pilot.restoring import Restorer
from pilotage.engines.cassandra.pilot.seeds import Seeds
from pilotage.engines.cassandra.pilot.server import Facts, Server
from pilotage.engines.cassandra.pilot.tasks import Tasks
from pilotage.engines.cassandra.pilot.volume import Disk
from pilotage.pilot.metrics import STARTS
from pilotage.pilot.run import PilotContext
from pilotage.telemetry.figures import Readings

log = logging.getLogger(__name__)

# Seconds between two observations.
BUSY_INTERVAL = 0.25
IDLE_INTERVAL = 2.0
HUNG_AFTER = 180.0  # Seconds of silence, from a server that was normal and has no task.
GOSSIP_PATIENCE = 90.0  # Seconds for which a server that misses a live node is kept closed to clients.
_STREAMING_TASKS = ("Join", "Replace", "Decommission", "Rebuild")


class MemberLoop:
    """Runs one Cassandra server, and the pilot's work beside it: tasks, backups and CQL."""

    def __init__(self, context: PilotContext, disk: Disk) -> None:
        self._context = context
        self._disk = disk
        self._jolokia = Jolokia()
        self._server = Server(self._jolokia)
        self._seeds = Seeds(context)
        self._coordinator = Coordinator(context)
        self._process = Process(context, self._server, self._jolokia.password)
        self._supervisor = self._process.supervisor
        self._tasks = Tasks(self._server, disk, self._coordinator, context.wakeup.notify)
        self._backups = Backups(context, self._server, disk, self._coordinator)
        self._restorer = Restorer(
            self._backups.runner, self._server, disk, self._coordinator, context.wakeup.notify
        )
        self._reporter = reporting.Reporter(
            context.environment, disk, self._process, self._tasks, self._coordinator, self._restorer
        )
        self._answered_at = time.monotonic()
        self._serve = False  # The port for clients is to be open.
        self._admitted = False  # The pod is to be in the Service.
        self._behind_since = 0.0  # When this run of the server first missed a node that its peers see.
        self._kept_snapshot: str | None = None
        # For the metrics.
        self._last_orders = Orders()
        self._last_facts = Facts()
        self._starts = 0

    async def run(self) -> None:
        """Loop until the pod is told to stop, and then drain and stop the server."""
        await self._seeds.start()
        async with asyncio.TaskGroup() as group:
            workers = (self._coordinator, self._backups, self._restorer)
            background = [group.create_task(worker.run()) for worker in workers]
            while not self._context.leaving_since:
                await self._context.wakeup.wait(await self._step())
            for task in background:
                task.cancel()
            await self._drain_and_stop()

    async def _drain_and_stop(self) -> None:
        await self._context.leave_service()
        await self._process.stop(drain=self._supervisor.up)

    async def of_ring(self) -> Readings:
        yield STARTS(self._starts)
        for reading in metrics.of_ring(self._last_orders, self._last_facts.sight, self._coordinator.graces):
            yield reading

    async def of_server(self) -> Readings:
        if self._last_facts.host_id:  # It is past its start, during which a JMX read can do harm.
            async for reading in metrics.of_server(self._jolokia):
                yield reading

    async def _step(self) -> float:
        """Observe, act and report once. Return the seconds until the next step."""
        # The orders first: a report must tell of the ring as it was after they came.
        pilot = self._context.pilot
        orders = msgspec.convert(pilot.spec.orders, Orders)
        facts = await self._observe()
        self._last_orders = orders
        self._last_facts = facts
        state = await self._manage_server(orders, facts)
        await self._process.reload_certificates(facts)
        self._share_state(orders, facts)
        progress = await self._progress(orders, facts)
        self._context.resource.report(
            self._reporter.status(pilot.metadata.generation, orders, facts, state, progress)
        )
        if state == reporting.RESTARTING:
            log.info("Restarting the server for its new settings")
            await self._drain_and_stop()
            return 0.0
        calm = state == reporting.UP and not (orders.task or facts.sight.down or facts.sight.changing)
        return IDLE_INTERVAL if calm or not self._supervisor.running else BUSY_INTERVAL

    async def _observe(self) -> Facts:
        """Return the server's facts, which are empty if it is down or does not answer."""
        try:
            facts = await self._server.observe() if self._supervisor.running else Facts()
        except JmxError as error:
            log.debug("No facts: %s", error)
            return Facts()
        self._answered_at = time.monotonic()
        return facts

    async def _manage_server(self, orders: Orders, facts: Facts) -> MemberState:
        """Stop, start or update the server, and return the state to report."""
        self._update_volume_note(orders, facts)
        volume = self._disk.volume
        decision = await self._seeds.decide(orders, volume)
        if self._supervisor.running and (cause := self._cause_to_stop(orders, facts)):
            log.warning("Stopping the server: %s", cause)
            await self._process.stop(drain=False)
            if self._process.join_failed:
                self._supervisor.fail(cause)
        if not self._supervisor.running:
            return self._start(orders, decision)
        if isinstance(decision, Launch):
            self._process.update_seeds(decision)
        if orders.volume == volume.id:  # While the record is being made again, a node goes on as it was.
            exposed = orders.restoring and orders.loopback and not self._process.orders.loopback
            self._serve = orders.serve and not exposed
        if facts.sight.mode == "NORMAL":
            await self._update_running_server(orders, facts)
        state = reporting.server_state(facts, self._serve, self._supervisor.up)
        if state == reporting.UP:
            self._supervisor.came_up()
        return reporting.RESTARTING if self._must_restart(orders, facts) else state

    def _must_restart(self, orders: Orders, facts: Facts) -> bool:
        """Say whether the server must restart for its settings, or to listen for clients on other addresses.

        One that is open to the network goes back to loopback only in a restore, where it has had no client.
        """
        running = self._process.orders
        if orders.restart and orders.revision != running.revision:
            return True
        rebinds = orders.loopback != running.loopback and (running.loopback or orders.restoring)
        return bool(rebinds and facts.sight.mode == "NORMAL" and orders.volume == self._disk.volume.id)

    def _update_volume_note(self, orders: Orders, facts: Facts) -> None:
        """Note on the volume that its node has joined, has left, or is no longer leaving."""
        volume = self._disk.volume
        mode = facts.sight.mode
        if volume.state == "new" and facts.host_id:
            self._disk.note(host_id=facts.host_id)
            if mode == "NORMAL":
                self._disk.note(state="joined", since=schedule.timestamp(schedule.now()))
        elif mode == "DECOMMISSIONED":
            self._disk.note(state="left")
        elif (
            volume.state == "leaving"
            and mode == "NORMAL"
            and not _is_ordered_to_leave(orders)
            and not self._tasks.busy
        ):
            self._disk.note(state="joined")

    def _cause_to_stop(self, orders: Orders, facts: Facts) -> str:
        """Say why the running server must be stopped, if it must."""
        volume = self._disk.volume
        if volume.state == "left":
            return "it has left the ring"
        if volume.state == "new" and not launch.may_run(orders, volume):
            return "its turn to join was taken back"
        if self._process.join_failed:
            return "streaming failed while it joined"
        if (
            volume.state == "leaving"
            and not _is_ordered_to_leave(orders)
            and facts.sight.mode in ("LEAVING", "DECOMMISSION_FAILED")
        ):
            return "its turn to leave was taken back, and only a restart makes it normal"
        if self._supervisor.up and not orders.task and time.monotonic() > self._answered_at + HUNG_AFTER:
            return f"it has not answered for {HUNG_AFTER:.0f} s"
        if facts.sight.mode == "NORMAL" and not facts.gossips and self._supervisor.disk_recovered:
            return "it gave up when its volume was full, which has room again"
        return ""

    def _start(self, orders: Orders, decision: Launch | MemberState) -> MemberState:
        """Start the server if the decision and the back-off allow it, and return the state to report."""
        if isinstance(decision, MemberState) or orders.revision != self._process.orders.revision:
            self._supervisor.reset_failures()
        if isinstance(decision, MemberState):
            return decision
        if self._supervisor.may_start:
            self._disk.note(
                place=decision.place, compatibility=orders.settings.get(settings.COMPATIBILITY, "")
            )
            self._serve = orders.serve
            tokens = self._disk.tokens if self._disk.volume.state == "new" else ()
            self._starts += 1
            self._behind_since = 0.0
            self._process.start(orders, msgspec.structs.replace(decision, tokens=tokens))
        return reporting.server_state(Facts(), self._serve, up=False)

    async def _update_running_server(self, orders: Orders, facts: Facts) -> None:
        """Bring a normal server's settings, seeds and port up to date, and clear unwanted upgrade snapshots."""
        await self._process.take_settings(orders)
        try:
            await self._process.apply_changes(self._serve and self._may_open_port(facts))
            if orders.snapshot != self._kept_snapshot and orders.volume == self._disk.volume.id:
                for tag in await asyncio.to_thread(self._disk.snapshots) - {orders.snapshot}:
                    await self._tasks.clear_snapshot(tag)
                self._kept_snapshot = orders.snapshot
        except JmxError as error:
            log.info("The server is not ready for a change: %s", error)

    def _may_open_port(self, facts: Facts) -> bool:
        """Say whether the server sees enough of the ring to take clients. One that has had clients keeps them."""
        if self._supervisor.up or facts.serves or not self._seeds.misses_live_node(facts.sight):
            return True
        self._behind_since = self._behind_since or time.monotonic()
        return time.monotonic() > self._behind_since + GOSSIP_PATIENCE

    def _share_state(self, orders: Orders, facts: Facts) -> None:
        """Hand the orders and facts to the background work, the peers and the readiness probe."""
        volume = self._disk.volume
        self._backups.follow(orders)
        self._tasks.follow(orders.task, able=self._supervisor.up and orders.volume == volume.id)
        self._coordinator.follow(orders, facts, self._process.orders.loopback)
        self._restorer.follow(orders, facts)
        self._seeds.publish(volume, facts.sight)
        self._admitted = facts.serves and (orders.admit or self._admitted)
        self._context.ready = self._admitted and facts.gossips and not self._process.orders.loopback

    async def _progress(self, orders: Orders, facts: Facts) -> str:
        if orders.task and orders.task.kind in _STREAMING_TASKS and facts.host_id:
            with contextlib.suppress(JmxError):
                return await self._server.streaming()
        return self._tasks.progress


def _is_ordered_to_leave(orders: Orders) -> bool:
    return orders.task is not None and orders.task.kind == "Decommission"
