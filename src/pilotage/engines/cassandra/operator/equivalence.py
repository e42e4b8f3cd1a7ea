"""Which settings are surely the same to Cassandra.

Each setting has a smallest unit, and the server refuses any below it, so that `1024KiB` cannot always stand for
`1MiB`. Units are converted only where all of them are accepted.
"""

import re

from pilotage.api import units
from pilotage.api.schema import Json
from pilotage.controller.applied_hash import digest
from pilotage.engines.cassandra import settings

_SIZE = re.compile(r"\w+_(size|space|threshold)")
_DURATION = re.compile(r"(\w+_)?request_timeout|max_hint_window")
_MEBIBYTES = {"MiB": 1, "GiB": 1024}
_MILLISECONDS = {"ms": 1, "s": 1000, "m": 60_000, "h": 3_600_000}


def same(wanted: Json, given: Json) -> bool:
    """Return whether a server that was `given` these settings already runs as the `wanted` ones ask."""
    return _meaning(wanted) == _meaning(given)


def _meaning(config: Json) -> str:
    return digest({name: _value(name, value) for name, value in (settings.DEFAULTS | config).items()})


def _value(name: str, value: object) -> object:
    # The server reads a top-level scalar by the setting's type, with quotes or without.
    if isinstance(value, int) and "." not in name:
        return str(value).lower()
    for pattern, scales in ((_SIZE, _MEBIBYTES), (_DURATION, _MILLISECONDS)):
        if isinstance(value, str) and pattern.fullmatch(name):
            return units.in_smallest_unit(value, scales)
    return value
