"""Which setups are surely the same to a search server. Units are converted only in settings known to have them."""

import re

from msgspec.structs import replace

from pilotage.api import units
from pilotage.engines.search import settings
from pilotage.engines.search.orders import Settings, Setup

_SERVERS_OWN = r"(cluster|discovery|http|indices|search|transport)\..*"
_SIZE = re.compile(rf"{_SERVERS_OWN}(size|\.limit|_length|bytes_per_sec|\.watermark\.\w+)")
_DURATION = re.compile(rf"{_SERVERS_OWN}(timeout|interval|keep_alive)")
_BYTES = {unit: 1024**power for power, unit in enumerate(("b", "kb", "mb", "gb", "tb"))}
_MILLISECONDS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000, "d": 86_400_000}


def as_given(wanted: Setup, given: Setup) -> Setup:
    """Return the setup that a member was `given` if it means the same as the `wanted` one, and otherwise that."""
    return given if given.revision and _meaning(given) == _meaning(wanted) else wanted


def runs_as(started: Setup, overrides: Settings, wanted: Setup) -> bool:
    """Return whether a server that was `started` so, and has these overrides, runs as the `wanted` setup asks."""
    return _meaning(replace(started, settings=started.settings | overrides)) == _meaning(wanted)


def same(key: str, value: str | tuple[str, ...], other: str | tuple[str, ...] | None) -> bool:
    """Return whether two values of a setting mean the same. None is a setting that is left out."""
    return other is not None and _value(key, value) == _value(key, other)


def _meaning(setup: Setup) -> object:
    values = {key: _value(key, value) for key, value in (settings.DEFAULTS | setup.settings).items()}
    return setup.roles, values, setup.plugins


def _value(key: str, value: str | tuple[str, ...]) -> object:
    for pattern, scales in ((_SIZE, _BYTES), (_DURATION, _MILLISECONDS)):
        # An allocation filter may end in the name of any attribute.
        if (
            isinstance(value, str)
            and pattern.fullmatch(key)
            and not re.search(r"include|exclude|require", key)
        ):
            return units.in_smallest_unit(value, scales)
    return value
