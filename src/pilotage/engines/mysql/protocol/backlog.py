"""How much the primary should delay commits, so that its replicas' relay logs stay short.

A replica acknowledges what it has received, long before it may have applied it. A failover has to wait until
the winner has applied all of that backlog.

Invariant: commits are never delayed while one acknowledging replica keeps up, nor by more than `MAX_DELAY`.

Example: the best replica has 2,000 transactions left and applies 1,000 a second, so it needs 2 s. That is 1 s
more than is tolerated, and each group of commits is delayed by 20 ms.
"""

from collections import deque

from pilotage.engines.mysql.protocol import voters
from pilotage.engines.mysql.protocol.facts import Facts

TOLERATED = 1.0  # Seconds of backlog that cause no delay.
GAIN = 0.02  # Seconds of delay for each further second.
MAX_DELAY = 0.05
# Transactions. Fewer are a large one or a schema change, which a delay does not speed up.
MIN_BACKLOG = 100
WINDOW = 3  # Samples over which a replica's rate is taken.


class BacklogMeter:
    """Measures how fast each acknowledging replica applies its relay log."""

    def __init__(self) -> None:
        self._applied: dict[str, deque[tuple[float, int]]] = {}

    def delay(self, facts: Facts, now: float) -> float:
        """Take a sample, and return the seconds that each group of commits should wait."""
        names = voters.acking(facts, facts.record) if facts.leading and facts.record else []
        self._applied = {name: self._applied.get(name, deque(maxlen=WINDOW)) for name in names}
        seconds_needed = []
        for name, samples in self._applied.items():
            replica = facts.peers[name]
            samples.append((now, replica.executed.count()))
            (first_time, first_count), (_, last_count) = samples[0], samples[-1]
            applied = last_count - first_count
            left = (replica.holds - replica.executed).count()
            if left < MIN_BACKLOG:
                seconds_needed.append(0.0)
            elif applied > 0:  # One that stands still waits for something else, however slow the primary is.
                seconds_needed.append(left * (now - first_time) / applied)
        excess = max(0.0, min(seconds_needed, default=0.0) - TOLERATED)
        return round(min(MAX_DELAY, excess * GAIN), 3)
