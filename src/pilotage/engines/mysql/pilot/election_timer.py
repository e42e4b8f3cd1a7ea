"""How long the elections that this member won took, phase by phase. It only watches."""

from itertools import pairwise

from pilotage.engines.mysql.protocol import leading, steps
from pilotage.engines.mysql.protocol.facts import Facts
from pilotage.telemetry.figures import Readings, durations, timer

KINDS = ("failover", "switchover", "start")
PHASES = ("vote", "apply", "promote", "open")

WON = durations("mysql_election", "Elections that this member won, until it let clients in.", "kind")
PHASE = durations("mysql_election_phase", "The phases of those elections.", "phase")


class Elections:
    def __init__(self) -> None:
        self._won, self._phases = timer(WON), timer(PHASE)
        # From zero, or Prometheus would not count the first.
        for kind in KINDS:
            self._won.labels(kind)
        for phase in PHASES:
            self._phases.labels(phase)
        self._epoch, self._kind = 0, ""
        self._began: list[float] = []  # Each phase so far, of the election under way.
        self._served = False  # This run of the pilot has known a primary to serve.

    def see(self, facts: Facts, step: steps.Step) -> None:
        record, server = facts.record, facts.server
        if not record:
            return
        if record.epoch != self._epoch:
            self._epoch, self._began = record.epoch, [facts.now]
            self._kind = "switchover" if record.prefer else "failover" if self._served else "start"
        reached = 2 if isinstance(step, steps.Wait) and step.state == "Applying" else 1
        if facts.leading and server:
            reached = 3 if not leading.marked(facts, record, server) else 4 if server.offline else 5
        primary = facts.primary
        self._served |= reached == 5 or bool(primary and primary.lead and primary.lead.marked)
        if self._began:
            self._began += [facts.now] * (reached - len(self._began))
            if reached == 5:
                for phase, (began, ended) in zip(PHASES, pairwise(self._began), strict=True):
                    self._phases.labels(phase).observe(ended - began)
                self._won.labels(self._kind).observe(facts.now - self._began[0])
                self._began = []

    async def readings(self) -> Readings:
        for family in (*self._won.collect(), *self._phases.collect()):
            yield family
