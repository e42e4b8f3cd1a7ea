"""Which upgrades the servers' makers allow.

Elastic releases several series side by side, and a server cannot go to a release that was made before its own,
whatever the numbers say. The new server would not start, or could not join.
"""

from pilotage.api import units
from pilotage.engines.search.flavours import Flavour


def obstacle(flavour: Flavour, running: str, wanted: str) -> str:
    """Return why a node cannot go from the `running` release to the `wanted` one, with what to do, or ""."""
    old, new = units.version(running), units.version(wanted)
    if old[0] < new[0]:
        known = [series for series in flavour.gateways if series[0] == new[0] and series <= new[:2]]
        gateway = flavour.gateways[max(known)] if known else (new[0] - 1, 0)
        if old[:2] < gateway:
            return f"all must be on {_text(gateway)} or later first"
        later = [
            series for series, first in flavour.gateways.items() if series > new[:2] and first <= old[:2]
        ]
        if later:
            return f"from there the way is to {_text(min(later))} or later"
    rounds = flavour.release_rounds
    if old[:2] != new[:2] and old[:2] in rounds and new[:2] in rounds:
        least = rounds[old[:2]] + old[2] - rounds[new[:2]]
        if new[2] < least:
            return f"that was released later. Give {_text((*new[:2], least))} or, if there is none, a later series"
    return ""


def _text(version: tuple[int, ...]) -> str:
    return ".".join(map(str, version))
