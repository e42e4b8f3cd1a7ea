"""The MySQL pilot's loop: observe, decide, tell the peers, act."""

import asyncio
import contextlib
import logging
import time
from pathlib import Path

import msgspec

from pilotage.api.pilot import PilotStatus
from pilotage.api.schema import as_json
from pilotage.backup.pilot.runner import BackupRunner
from pilotage.engines.mysql import names
from pilotage.engines.mysql.orders import Orders, Report, Settings
from pilotage.engines.mysql.pilot import peer_message, reporting, step_log
from pilotage.engines.mysql.pilot.background import Background
from pilotage.engines.mysql.pilot.backup.archiver import Archiver
from pilotage.engines.mysql.pilot.backup.driver import CloneDriver
from pilotage.engines.mysql.pilot.clients.drain import Drain
from pilotage.engines.mysql.pilot.election_timer import ElectionTimer
from pilotage.engines.mysql.pilot.executor import Executor
from pilotage.engines.mysql.pilot.lease import Lease
from pilotage.engines.mysql.pilot.lifecycle import Lifecycle
from pilotage.engines.mysql.pilot.metrics import MemberMetrics
from pilotage.engines.mysql.pilot.observation import Observation
from pilotage.engines.mysql.pilot.replication.flow_control import FlowControl
from pilotage.engines.mysql.pilot.replication.relay import Relay
from pilotage.engines.mysql.pilot.routing import Router
from pilotage.engines.mysql.pilot.server import options
from pilotage.engines.mysql.pilot.server.slow_log import SlowLog
from pilotage.engines.mysql.pilot.server.unsafe_tables import UnsafeTables
from pilotage.engines.mysql.pilot.upkeep import Goal, Upkeep
from pilotage.engines.mysql.pilot.volume import Volume
from pilotage.engines.mysql.protocol import steps
from pilotage.engines.mysql.protocol.decide import decide
from pilotage.engines.mysql.protocol.facts import Facts
from pilotage.engines.mysql.protocol.state import ProtocolState
from pilotage.errors import Refusal
from pilotage.pilot.peers import Peers
from pilotage.pilot.run import PilotContext
from pilotage.telemetry.figures import Source

log = logging.getLogger(__name__)

BOOT_ID = Path("/proc/sys/kernel/random/boot_id")
STEADY = ("Serving", "Following")  # In these states, a peer's new positions alone do not wake the loop.
SOON = 0.01  # The shortest pause between observations, in seconds.
# A failover passes through many states. Reporting them would slow it, and a role label that moved in the
# middle of it would use up kube-proxy's one sync a second. So a report waits this long for things to be quiet.
QUIET = 0.3


class MySQLPilot:
    """The pilot of one MySQL pod. It runs the protocol's loop, and every other task beside it."""

    def __init__(self, context: PilotContext) -> None:
        self._context, self._environment = context, context.environment
        context.resource.quiet = QUIET
        self._lease = Lease(context.kube, context.environment, context.wakeup.notify)
        self._router = Router(context.kube, context.environment, self._lease, context.wakeup.notify)
        self._peers = Peers(context.environment, peer_message.decode, self._on_peer_message)
        self._upkeep = Upkeep(context)
        self._observation = Observation()
        self._drain = Drain(self._observation, context.wakeup.notify)
        self._relay = Relay(context, self._observation)
        self._background = Background(context, self._observation)
        self._flow_control = FlowControl(self._observation)
        self._metrics = MemberMetrics(self._observation, self._flow_control)
        self._elections = ElectionTimer()
        self._unsafe_tables = UnsafeTables(context, self._observation)
        self._state = ProtocolState()
        self._wait = steps.Wait("Starting", "The pilot is starting.")
        self._pause = SOON
        self._spec: object = None
        self._orders = Orders()
        self._tunable: Settings = {}
        self._observed_generation = 0  # The generation of the Pilot whose orders have been carried out.

    def metrics(self) -> list[Source]:
        return [self._metrics.of_member, self._metrics.of_server, self._elections.readings]

    @property
    def _last_report(self) -> Report:
        return msgspec.convert(self._context.pilot.status.report, Report)

    async def run(self) -> None:
        """Open the volume, and run the loop until the protocol decides to exit."""
        try:
            self._volume = await asyncio.to_thread(
                Volume,
                Path(names.DATA),
                self._environment.cluster_id,
                BOOT_ID.read_text().strip(),
                self._environment.pod_uid,
                self._last_report.starts,
            )
        except (Refusal, OSError) as error:
            return await self._stand_by(str(error))
        backup_runner = BackupRunner(
            self._context, names.base(self._environment.cluster), CloneDriver(self._observation, self._volume)
        )
        self._archiver = Archiver(backup_runner, self._observation, self._volume.data)
        self._metrics.relay_and_archiver = self._relay, self._archiver
        self._lifecycle = Lifecycle(self._context, self._volume, backup_runner)
        self._executor = Executor(self._lifecycle, self._volume, self._peers)
        await self._peers.start(self._context.certificates.accepting, self._context.certificates.dialling)
        async with asyncio.TaskGroup() as group:
            helpers = [
                group.create_task(helper.run())
                for helper in (
                    self._lease.cache,
                    self._router,
                    self._drain,
                    self._upkeep,
                    backup_runner,
                    self._archiver,
                    self._relay,
                    self._background,
                    self._flow_control,
                    self._unsafe_tables,
                    SlowLog(self._observation),
                )
            ]
            while not self._lease.cache.synced.is_set() and not self._context.leaving_since:
                await self._context.wakeup.wait(0.02)
            try:
                while await self._decide_and_act():
                    pass
            except OSError as error:  # Most likely a full disk. With no notes, it cannot take part.
                await self._lifecycle.kill()
                await self._peers.stop()
                await self._stand_by(f"The volume cannot be written: {error}")
            for helper in helpers:
                helper.cancel()

    async def _stand_by(self, cause: str) -> None:
        """Report that the volume is unusable, and wait until the container should restart and try again."""
        log.error("Not running mysqld: %s", cause)
        self._context.ready = False
        report = as_json(Report(starts=self._last_report.starts))
        self._context.resource.report(
            PilotStatus(state="VolumeUnusable", message=cause, failing=True, report=report)
        )
        # On a full volume, restarts would only pile up the kubelet's back-off.
        if await self._context.resource.problems.full(names.DATA):
            while not self._context.leaving_since and await self._context.resource.problems.full(names.DATA):
                await self._context.wakeup.wait(1)
            return
        deadline = time.monotonic() + 30  # Then the container restarts, and looks again.
        while not self._context.leaving_since and time.monotonic() < deadline:
            await self._context.wakeup.wait(1)

    async def _decide_and_act(self) -> bool:
        """Run the loop once, and return whether to go on."""
        self._read_orders()
        version, facts = await self._observe()
        decision = decide(self._state, facts)
        self._state = decision.state
        step = decision.step
        client = self._lifecycle.client
        password = client.mysqld.peer_password if client else ""
        self._peers.publish(
            peer_message.encode(
                peer_message.PeerMessage(decision.signal, password, self._observation.events_to_send)
            )
        )
        self._router.want(decision.route)
        self._report(facts, step)
        self._drain.want(decision.watch)
        self._elections.see(facts, step)
        if isinstance(step, steps.Start):
            self._metrics.starts += 1
        match step:
            case steps.Exit():
                with contextlib.suppress(OSError):  # On a full disk, the next pod finds it not intact.
                    await self._volume.note(pod="")
                return False
            case steps.Write(record):
                self._lease.swap(version, record)
            case steps.Wait(state, urgent=urgent):
                if state == "Empty":
                    self._lifecycle.recipient.prepare(self._tunable)
                # mysqld sends no events: look soon after anything happened, then less and less often.
                longest = facts.tick if facts.leaving is None else 0.1
                self._pause = SOON if urgent else min(self._pause * 1.5, longest)
                await self._context.wakeup.wait(self._pause)
            case _:
                if failure := await self._executor.take(step, facts, self._tunable):
                    self._report(facts, steps.Wait("StepFailed", failure))
        return True

    def _read_orders(self) -> None:
        spec = self._context.pilot.spec
        if spec is not self._spec:
            old = self._orders
            self._orders = msgspec.convert(spec.orders, Orders)
            self._tunable = options.tunable(self._environment, self._orders.settings)
            self._spec = spec
            self._peers.timeout = self._orders.timeout
            if old.settings != self._orders.settings:
                self._lifecycle.failures = 0  # The new ones deserve a start at once.

    async def _observe(self) -> tuple[str, Facts]:
        """Return the Lease's resource version, and the facts. A newer record is noted on the volume first."""
        version, stored = self._lease.stored
        may_write = self._lease.idle
        seen = self._volume.notes.seen
        if stored and stored.epoch and (not seen or stored.order > seen.order):
            log.info("%s", stored.summary)
            await self._volume.note(seen=stored)
        process, server = await self._lifecycle.observe(min(0.5, self._orders.timeout / 3))
        seen = self._volume.notes.seen
        self._peers.keep((*self._orders.members, *(seen.voters if seen else ())))
        now = time.monotonic()
        leaving = self._context.leaving_since
        return version, Facts(
            now=now,
            me=self._environment.pod,
            cluster_id=self._environment.cluster_id,
            orders=self._orders,
            stored=stored,
            may_write=may_write,
            notes=self._volume.notes,
            process=process,
            server=server,
            peers={name: message.signal for name, message in self._peers.heard.items()},
            leaving=None if leaving is None else now - leaving,
            unrouted=self._router.unrouted(now),
            clients=self._drain.clients,
        )

    def _report(self, facts: Facts, step: steps.Step) -> None:
        """Pass the decision on to the log, the other tasks, the readiness probe and the Pilot's status."""
        if isinstance(step, steps.Wait):
            if step != self._wait:
                log.info("%s: %s", step.state, step.message)
                self._wait = step
                self._pause = SOON
        elif not isinstance(step, steps.Beat):
            log.info("%s", step_log.line(step))
            self._pause = SOON
        client, server, term = self._lifecycle.client, facts.server, self._state.term
        self._observation.update(facts, client.mysqld if client else None, term.closing)
        writable = facts.leading and bool(server and server.writable and not server.offline)
        self._upkeep.set_goal(
            Goal(client.mysqld, self._orders, self._context.certificates.loaded, writable) if client else None
        )
        self._context.ready = reporting.ready(term, facts, self._wait)
        pilot = self._context.pilot
        if (
            self._upkeep.current
            and pilot.spec is self._spec
            and pilot.spec.tls == self._context.certificates.loaded
        ):
            self._observed_generation = pilot.metadata.generation
        if isinstance(step, steps.Wait):
            version = client.mysqld.version if client else ""
            status = reporting.status(
                term,
                facts,
                step,
                self._router,
                self._upkeep,
                self._observed_generation,
                version,
                self._archiver.report,
                self._relay.report,
                self._background.problem,
                self._unsafe_tables.found,
            )
            self._context.resource.report(status)

    def _on_peer_message(
        self, old: peer_message.PeerMessage | None, new: peer_message.PeerMessage | None
    ) -> None:
        theirs = new.signal.seen if new else None
        ours = self._volume.notes.seen
        if theirs and (not ours or theirs.order > ours.order) and theirs != self._lease.stored[1]:
            self._lease.catch_up()
        if (old.events if old else ()) != (new.events if new else ()):
            heard = self._peers.heard.values()
            self._observation.heard_events = tuple(sorted({state for peer in heard for state in peer.events}))
        changed = peer_message.without_positions(old) != peer_message.without_positions(new)
        if changed or self._wait.state not in STEADY:
            self._context.wakeup.notify()
