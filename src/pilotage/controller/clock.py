"""The wall clock of the controllers, in one place so that a simulation can replace it."""

from datetime import UTC, datetime

from pilotage.api import times


def now() -> datetime:
    return datetime.now(UTC)


def timestamp() -> str:
    """Return the present time as Kubernetes writes it."""
    return times.text(now())
