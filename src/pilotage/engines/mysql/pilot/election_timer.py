"""Metrics of how long the elections that this member won took, phase by phase. Nothing here affects them."""

from itertools import pairwise

from pilotage.engines.mysql.protocol import leading, steps
from pilotage.engines.mysql.protocol.facts import Facts
from pilotage.telemetry.figures import Readings, durations, timer

KINDS = ("failover", "switchover", "start")
PHASES = ("vote", "apply", "promote", "open")
# How far an election has come: the number of each phase above, and its end.
_VOTE, _APPLY, _PROMOTE, _OPEN, _SERVING = range(1, 6)

WON = durations("mysql_election", "Elections that this member won, until it let clients in.", "kind")
PHASE = durations("mysql_election_phase", "The phases of those elections.", "phase")


class ElectionTimer:
    """Times elections by watching the pilot's decisions."""

    def __init__(self) -> None:
        self._won, self._phases = timer(WON), timer(PHASE)
        # From zero, or Prometheus would not count the first.
        for kind in KINDS:
            self._won.labels(kind)
        for phase in PHASES:
            self._phases.labels(phase)
        self._epoch = 0
        self._kind = ""
        self._phase_starts: list[float] = []  # When each phase of the open election began.
        self._has_served = False  # This run of the pilot has known a primary to serve.

    def see(self, facts: Facts, step: steps.Step) -> None:
        """Take note of one decision. An election is counted once this member lets clients in."""
        record, server = facts.record, facts.server
        if not record:
            return
        if record.epoch != self._epoch:
            self._epoch = record.epoch
            self._phase_starts = [facts.now]
            if record.prefer:
                self._kind = "switchover"
            else:
                self._kind = "failover" if self._has_served else "start"
        if not (facts.leading and server):
            reached = _APPLY if isinstance(step, steps.Wait) and step.state == "Applying" else _VOTE
        elif not leading.marked(facts, record, server):
            reached = _PROMOTE
        else:
            reached = _OPEN if server.offline else _SERVING
        primary = facts.primary
        if reached == _SERVING or (primary and primary.lead and primary.lead.marked):
            self._has_served = True
        if self._phase_starts:
            self._phase_starts += [facts.now] * (reached - len(self._phase_starts))
            if reached == _SERVING:
                for phase, (began, ended) in zip(PHASES, pairwise(self._phase_starts), strict=True):
                    self._phases.labels(phase).observe(ended - began)
                self._won.labels(self._kind).observe(facts.now - self._phase_starts[0])
                self._phase_starts = []

    async def readings(self) -> Readings:
        for family in (*self._won.collect(), *self._phases.collect()):
            yield family
