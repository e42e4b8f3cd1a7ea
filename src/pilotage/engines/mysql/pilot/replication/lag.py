"""How far a following cluster is behind its source, by this pilot's clock alone."""

from pilotage.engines.mysql.gtid import GtidSet

MOST_MARKS = 64
STALE = 5.0


class Lag:
    def __init__(self) -> None:
        self._marks: list[tuple[float, GtidSet]] = []  # When the source first showed what is still awaited.
        self._noted: float | None = None

    def note(self, now: float, theirs: GtidSet, mine: GtidSet) -> None:
        marks = self._marks
        if not marks or marks[-1][1] != theirs:
            marks.append((now, theirs))
        # What the source has dropped since, in a failover, will never come.
        while marks and (marks[0][1] & theirs) <= mine:
            del marks[0]
        if len(marks) > MOST_MARKS:
            del marks[min(range(1, len(marks) - 1), key=lambda at: marks[at + 1][0] - marks[at - 1][0])]
        self._noted = now

    def seconds(self, now: float) -> float | None:
        """None while the source does not answer."""
        if self._noted is None or now - self._noted > STALE:
            return None
        return self._noted - self._marks[0][0] if self._marks else 0.0
