"""How much the primary should delay commits, from how long its best replica needs to apply its backlog."""

from collections import deque

from pilotage.engines.mysql.protocol import voters
from pilotage.engines.mysql.protocol.facts import Facts

TOLERATED = 1.0  # Seconds of backlog that cause no delay.
GAIN = 0.02  # Seconds of delay for each further second.
MOST = 0.05
LEAST_BACKLOG = (
    100  # Transactions. Fewer are a large one or a schema change, which a delay does not speed up.
)
WINDOW = 3  # Samples over which a replica's rate is taken.


class Meter:
    def __init__(self) -> None:
        self._applied: dict[str, deque[tuple[float, int]]] = {}

    def delay(self, facts: Facts, now: float) -> float:
        """Take a sample, and return the seconds that each group of commits should wait."""
        names = voters.acking(facts, facts.record) if facts.leading and facts.record else []
        self._applied = {name: self._applied.get(name, deque(maxlen=WINDOW)) for name in names}
        needed = []
        for name, samples in self._applied.items():
            replica = facts.peers[name]
            samples.append((now, replica.executed.count()))
            left, applied = (replica.holds - replica.executed).count(), samples[-1][1] - samples[0][1]
            if left < LEAST_BACKLOG:
                needed.append(0.0)
            elif applied > 0:  # One that stands still waits for something else, however slow the primary is.
                needed.append(left * (now - samples[0][0]) / applied)
        return round(min(MOST, max(0.0, min(needed, default=0.0) - TOLERATED) * GAIN), 3)
