"""The pilot's part in growing a volume: it measures the use, and keeps a new member off a volume that is too small."""

import os
from collections import deque
from pathlib import Path

from pilotage.api.pilot import VolumeOrders, VolumeUse

STEP = 0.01  # The share of the volume by which a figure must move before it is reported again.
SAMPLE_INTERVAL = 60.0  # Seconds.
MOST_SAMPLES = 61
FEWEST_SAMPLES = 11  # With fewer, the rate is reported as 0.


class VolumeMeter:
    """Turns frequent looks at the file system into a report that seldom changes."""

    def __init__(self) -> None:
        self.use: VolumeUse | None = None
        self._samples: deque[tuple[float, int]] = deque(maxlen=MOST_SAMPLES)  # Time, and bytes used.

    def update(self, usage: os.statvfs_result, now: float) -> None:
        """Take in one look. `use` is replaced only if the size or the use has moved by `STEP`."""
        size = usage.f_blocks * usage.f_frsize
        used = size - usage.f_bavail * usage.f_frsize  # The server cannot have the blocks reserved for root.
        if not self._samples or now - self._samples[-1][0] >= SAMPLE_INTERVAL:
            self._samples.append((now, used))
        last = self.use
        if size and (not last or max(abs(size - last.size), abs(used - last.used)) >= STEP * last.size):
            self.use = VolumeUse(size=size, used=used, hourly=self._hourly())

    def _hourly(self) -> int:
        """Return the bytes added in an hour, by the slower half of the samples.

        One burst, such as a clone or a backup's copy, then does not pass for a trend.
        """
        samples = self._samples
        if len(samples) < FEWEST_SAMPLES:
            return 0
        first, middle, last = samples[0], samples[len(samples) // 2], samples[-1]
        rates = (
            (end[1] - start[1]) / (end[0] - start[0]) for start, end in ((first, middle), (middle, last))
        )
        return max(0, round(min(rates) * 3600))


def is_empty(volume: str) -> bool:
    """Return whether no server has used the volume. One that cannot be read is left for the engine to report."""
    try:
        return all(entry.name == "lost+found" for entry in Path(volume).iterdir())
    except OSError:
        return False


def awaits_admission(orders: VolumeOrders | None, pod_uid: str) -> bool:
    """Return whether this pod must leave an empty volume alone, as the operator may have yet to enlarge it.

    A StatefulSet makes a missing claim from its template, which keeps the size that the pool began with.
    """
    return bool(orders and orders.grown and orders.admitted != pod_uid)
