"""Quantities, durations and versions, as they are written in resources."""

import re
from collections.abc import Mapping
from datetime import timedelta
from decimal import Decimal

QUANTITY = r"^([0-9]+(?:\.[0-9]+)?)([eE][0-9]{1,2}|[KMGTPE]i|[mkMGTPE])?$"
DURATION = r"^([0-9]+(?:\.[0-9]+)?)(ms|s|m)$"
PERIOD = r"^[0-9]{1,6}(s|m|h)$"
VERSION = r"^[0-9]+\.[0-9]+(\.[0-9]+)?$"

_SCALES = (
    {"": Decimal(1), "m": Decimal("0.001")}
    | {unit: Decimal(1000) ** power for power, unit in enumerate("kMGTPE", 1)}
    | {f"{unit}i": Decimal(1024) ** power for power, unit in enumerate("KMGTPE", 1)}
)


def quantity(text: str | float) -> Decimal:
    """Parse a Kubernetes quantity that matches QUANTITY, exactly, or raise ValueError.

    lightkube's parser is no substitute: it refuses some that the CRDs admit, such as `1E3`, and it rounds.
    """
    match = re.fullmatch(QUANTITY, str(text))
    if not match:
        raise ValueError(f"{text!r} is not a quantity such as 512Mi or 10Gi")
    number, unit = match.groups("")
    return Decimal(number) * _SCALES[unit] if unit in _SCALES else Decimal(number + unit)


def seconds(text: str) -> float:
    """Parse a short duration that matches DURATION, such as `1500ms`, or raise ValueError."""
    match = re.fullmatch(DURATION, text)
    if not match:
        raise ValueError(f"{text!r} is not a duration such as 3s or 1500ms")
    return float(match[1]) * {"ms": 0.001, "s": 1, "m": 60}[match[2]]


def period(text: str) -> timedelta:
    """Parse a long duration that matches PERIOD, such as `2160h`, or a number of days."""
    return timedelta(seconds=int(text[:-1]) * {"s": 1, "m": 60, "h": 3600, "d": 86400}[text[-1]])


def version(text: str) -> tuple[int, ...]:
    """Return the numbers of a version, for ordering: (8, 4, 10) for `8.4.10-log`.

    The empty string, which stands for "nothing has run yet", sorts first. PEP 440 parsers refuse both of
    these.
    """
    return tuple(int(part) for part in text.partition("-")[0].split(".") if part)


def in_smallest_unit(text: str, scales: Mapping[str, int]) -> str:
    """Return a whole amount in the first unit of `scales`: `2000ms` for `2s`. Other text is returned as it is."""
    match = re.fullmatch(r"(0|[1-9][0-9]{0,17})([A-Za-z]*)", text)
    if not match or match[2] not in scales:
        return text
    return f"{int(match[1]) * scales[match[2]]}{next(iter(scales))}"
