"""How far a following cluster is behind its source, by this pilot's clock alone."""

from pilotage.engines.mysql.gtid import GtidSet

MAX_SAMPLES = 64
STALE = 5.0


class Lag:
    """Measures lag as the age of the oldest sample of the source's GTIDs that is not applied here yet."""

    def __init__(self) -> None:
        self._samples: list[tuple[float, GtidSet]] = []  # When the source first showed what is still awaited.
        self._sampled_at: float | None = None

    def note(self, now: float, theirs: GtidSet, mine: GtidSet) -> None:
        """Take a sample of what the source and this server have executed."""
        samples = self._samples
        if not samples or samples[-1][1] != theirs:
            samples.append((now, theirs))
        # What the source has dropped since, in a failover, will never come.
        while samples and (samples[0][1] & theirs) <= mine:
            del samples[0]
        if len(samples) > MAX_SAMPLES:
            del samples[
                min(range(1, len(samples) - 1), key=lambda at: samples[at + 1][0] - samples[at - 1][0])
            ]
        self._sampled_at = now

    def seconds(self, now: float) -> float | None:
        """Return the lag, or None while the source does not answer."""
        if self._sampled_at is None or now - self._sampled_at > STALE:
            return None
        return self._sampled_at - self._samples[0][0] if self._samples else 0.0
