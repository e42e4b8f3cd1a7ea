"""A member's report. Nothing in it changes while the ring is at rest."""

from pilotage.api.pilot import PilotStatus
from pilotage.api.pod import Environment
from pilotage.api.schema import as_json
from pilotage.engines.cassandra.launch import LEFT, Hold
from pilotage.engines.cassandra.orders import Orders, Report
from pilotage.engines.cassandra.pilot import schedule
from pilotage.engines.cassandra.pilot.coordinator import Coordinator
from pilotage.engines.cassandra.pilot.process import Process
from pilotage.engines.cassandra.pilot.server import Facts
from pilotage.engines.cassandra.pilot.tasks import Tasks
from pilotage.engines.cassandra.pilot.volume import Disk

UP = Hold("Normal", "It is a normal node of the ring.")
_MODES = {
    "STARTING": Hold("Starting", "The server is starting."),
    "JOINING": Hold("Joining", "It is joining the ring."),
    "LEAVING": Hold("Leaving", "It is handing its data over."),
    "MOVING": Hold("Moving", "It is moving to another token."),
    "DRAINING": Hold("Draining", "It is flushing its tables to shut down."),
    "DRAINED": Hold("Drained", "It was drained by hand: delete its pod to start it again."),
    "DECOMMISSION_FAILED": Hold("Leaving", "It failed to hand its data over."),
}


def of_server(facts: Facts, serve: bool, up: bool) -> Hold:
    """`up` says that this run has been normal before."""
    mode = facts.sight.mode
    if not mode:
        return Hold("Unresponsive", "The server does not answer.") if up else _MODES["STARTING"]
    if mode != "NORMAL":
        return _MODES.get(mode, Hold("NotNormal", f"The server's mode is {mode}."))
    if not facts.gossips:
        return Hold(
            "GossipStopped", "The server has stopped gossiping, as it does when its disk fails: see its log."
        )
    if facts.serves != serve:
        return Hold(
            "PortPending", f"Waiting for the server to {'open' if serve else 'close'} its port for clients."
        )
    return UP


def steady(last: int, now: int) -> int:
    """The last figure, until the true one is a tenth away from it."""
    return last if abs(now - last) <= last // 10 else now


class Reporter:
    def __init__(
        self, me: Environment, disk: Disk, process: Process, tasks: Tasks, coordinator: Coordinator
    ) -> None:
        self._me, self._disk, self._process, self._tasks, self._coordinator = (
            me,
            disk,
            process,
            tasks,
            coordinator,
        )
        self._load = self._free = 0

    def status(
        self, generation: int, orders: Orders, facts: Facts, state: Hold, progress: str
    ) -> PilotStatus:
        if failure := self._process.supervisor.failure:
            state = Hold("StartFailed", f"The server does not start, and is tried again: {failure}")
        return PilotStatus(
            observed_generation=generation,
            role="seed" if self._me.pod in orders.seeds else "node" if orders.volume else "",
            state=state.state,
            message=state.message,
            version=facts.version,
            healthy=state == UP,
            failing=bool(failure),
            report=as_json(self._report(orders, facts, state, progress)),
        )

    def _report(self, orders: Orders, facts: Facts, state: Hold, progress: str) -> Report:
        tasks, process, now = self._tasks, self._process, schedule.now()
        self._load, self._free = steady(self._load, facts.load), steady(self._free, self._disk.free())
        return Report(
            volume=self._disk.volume,
            address=self._me.pod_ip,
            sight=facts.sight,
            revision=process.orders.revision if process.supervisor.running else "",
            load=self._load,
            free=self._free,
            left=state == LEFT,
            address_taken=process.address_taken,
            busy=tasks.busy,
            done=tasks.done,
            began=tasks.began,
            progress=progress,
            error=tasks.error,
            repair_due=schedule.due(orders.schedule, orders.repaired, now),
            repair_warning=schedule.warning(self._coordinator.graces, orders.ring_repaired, now),
            vanished=self._coordinator.vanished,
            accounts=self._coordinator.accounts,
            accounts_error=self._coordinator.error if orders.accounts else "",
        )
