"""Builds a member's report.

Nothing in it changes while the ring is at rest, so an idle pilot writes nothing.
"""

from pilotage.api.pilot import PilotStatus
from pilotage.api.pod import Environment
from pilotage.api.schema import as_json
from pilotage.engines.cassandra.launch import LEFT, MemberState
from pilotage.engines.cassandra.orders import Orders, Report
from pilotage.engines.cassandra.pilot import schedule
from pilotage.engines.cassandra.pilot.coordinator import Coordinator
from pilotage.engines.cassandra.pilot.process import Process
from pilotage.engines.cassandra.pilot.restoring import Restorer
from pilotage.engines.cassandra.pilot.server import Facts
from pilotage.engines.cassandra.pilot.tasks import Tasks
from pilotage.engines.cassandra.pilot.volume import Disk

UP = MemberState("Normal", "It is a normal node of the ring.")
RESTARTING = MemberState("Restarting", "The server is restarting for its new settings.")
_MODES = {
    "STARTING": MemberState("Starting", "The server is starting."),
    "JOINING": MemberState("Joining", "It is joining the ring."),
    "LEAVING": MemberState("Leaving", "It is handing its data over."),
    "MOVING": MemberState("Moving", "It is moving to another token."),
    "DRAINING": MemberState("Draining", "It is flushing its tables to shut down."),
    "DRAINED": MemberState("Drained", "It was drained by hand: delete its pod to start it again."),
    "DECOMMISSION_FAILED": MemberState("Leaving", "It failed to hand its data over."),
}


def server_state(facts: Facts, serve: bool, up: bool) -> MemberState:
    """Return the state of a server that was started. `up` says that this run of it has been normal before."""
    mode = facts.sight.mode
    if not mode:
        return MemberState("Unresponsive", "The server does not answer.") if up else _MODES["STARTING"]
    if mode != "NORMAL":
        return _MODES.get(mode, MemberState("NotNormal", f"The server's mode is {mode}."))
    if not facts.gossips:
        return MemberState(
            "GossipStopped", "The server has stopped gossiping, as it does when its disk fails: see its log."
        )
    if serve and not facts.serves and facts.sight.down:
        return MemberState(
            "PortPending", "It takes clients once it sees the nodes that the others see as up."
        )
    if facts.serves != serve:
        return MemberState(
            "PortPending", f"Waiting for the server to {'open' if serve else 'close'} its port for clients."
        )
    return UP


def damped(last: int, now: int) -> int:
    """Return the last figure until the true one is a tenth away from it, so that the report seldom changes."""
    return last if abs(now - last) <= last // 10 else now


class Reporter:
    """Gathers the Pilot's status from the parts of the pilot."""

    def __init__(
        self,
        environment: Environment,
        disk: Disk,
        process: Process,
        tasks: Tasks,
        coordinator: Coordinator,
        restorer: Restorer,
    ) -> None:
        self._environment = environment
        self._disk = disk
        self._process = process
        self._tasks = tasks
        self._coordinator = coordinator
        self._restorer = restorer
        self._load = self._free = 0

    def status(
        self, generation: int, orders: Orders, facts: Facts, state: MemberState, progress: str
    ) -> PilotStatus:
        if failure := self._process.supervisor.failure:
            state = MemberState("StartFailed", f"The server does not start, and is tried again: {failure}")
        return PilotStatus(
            observed_generation=generation,
            role=self._role(orders),
            state=state.state,
            message=state.message,
            version=facts.version,
            healthy=state == UP,
            failing=bool(failure),
            report=as_json(self._report(orders, facts, state, progress)),
        )

    def _role(self, orders: Orders) -> str:
        if self._environment.pod in orders.seeds:
            return "seed"
        return "node" if orders.volume else ""

    def _report(self, orders: Orders, facts: Facts, state: MemberState, progress: str) -> Report:
        tasks = self._tasks
        process = self._process
        now = schedule.now()
        self._load = damped(self._load, facts.load)
        self._free = damped(self._free, self._disk.free())
        return Report(
            volume=self._disk.volume,
            address=self._environment.pod_ip,
            sight=facts.sight,
            revision=process.orders.revision if process.supervisor.running else "",
            load=self._load,
            free=self._free,
            left=state == LEFT,
            address_taken=process.address_taken,
            busy=tasks.busy or self._restorer.busy,
            done=tasks.done,
            began=tasks.began,
            progress=progress,
            error=tasks.error,
            repair_due=schedule.is_due(orders.schedule, orders.repaired, now),
            repair_warning=schedule.warning(self._coordinator.graces, orders.ring_repaired, now),
            vanished=self._coordinator.vanished,
            accounts=self._coordinator.accounts,
            accounts_error=self._coordinator.error if orders.accounts else "",
            describes=True,
            restore_step=self._restorer.done,
            other_backups=self._restorer.others if orders.restoring else (),
        )
