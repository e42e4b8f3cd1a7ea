"""Declarations of metrics, and their readings. Metric names are a public contract: add, and never rename."""

from collections.abc import AsyncIterator, Callable, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from prometheus_client import Histogram, Metric, Summary

from pilotage.api import times


@dataclass(frozen=True)
class Figure:
    """The declaration of one metric. Call it with a value and label values to get a Reading."""

    name: str
    type: str
    help: str
    labels: tuple[str, ...]

    def __call__(self, value: float | None, *labels: str) -> "Reading":
        return Reading(self, value, labels)


class Reading(NamedTuple):
    """One sample of a metric."""

    figure: Figure
    value: float | None  # None is unknown, and is left out.
    labels: tuple[str, ...]


Readings = AsyncIterator[Reading | Metric]
Source = Callable[[], Readings]  # Called at every scrape.


def gauge(name: str, help: str, *labels: str) -> Figure:
    return Figure(f"pilotage_{name}", "gauge", help, labels)


def counter(name: str, help: str, *labels: str) -> Figure:
    return Figure(f"pilotage_{name}_total", "counter", help, labels)


def durations(name: str, help: str, *labels: str, type: str = "summary") -> Figure:
    """Declare a summary or histogram of seconds. `timer` makes its collector."""
    return Figure(f"pilotage_{name}_duration_seconds", type, help, labels)


def timer(figure: Figure, buckets: Sequence[float] = ()) -> Histogram | Summary:
    """Return a collector that accumulates observations of a metric declared with `durations`."""
    if figure.type == "histogram":
        return Histogram(figure.name, figure.help, figure.labels, registry=None, buckets=buckets)
    return Summary(figure.name, figure.help, figure.labels, registry=None)


def timestamp(written: str | None) -> float | None:
    """Convert a resource's timestamp to Unix seconds, or to None if it is empty or malformed."""
    try:
        return times.parse(written).timestamp() if written else None
    except ValueError:
        return None
