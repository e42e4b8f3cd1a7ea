"""Timestamps, as they are written in resources."""

from datetime import UTC, datetime


def text(moment: datetime) -> str:
    """Format a time as RFC 3339 in UTC, so that the strings sort in the order of time."""
    return moment.astimezone(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def parse(written: str) -> datetime:
    """Parse an ISO 8601 time that has a zone, or raise a ValueError whose message suits a user."""
    try:
        moment = datetime.fromisoformat(written)
    except ValueError:
        raise ValueError(f"{written!r} is not a time such as 2030-01-31T14:05:00Z") from None
    if not moment.tzinfo:
        raise ValueError(f"{written!r} is ambiguous: add Z for UTC, or an offset such as +01:00")
    return moment
