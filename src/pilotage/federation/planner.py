"""Dividing replicas among sites, by Webster's method.

Every replica that a site could hold has a rank. A plan holds the best ones: it grows by the best that is free,
and shrinks by the worst that is held. So a larger total takes a replica from no site.
"""

import hashlib
import heapq
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pilotage.api.federation import EVERY, MAX_REPLICAS, Scheduling, Share

_NO_SHARE = Share(weight=0, max_replicas=0)


class Plan(NamedTuple):
    """The replicas of each site, and how many fit on none."""

    replicas: dict[str, int]
    shortfall: int


class _Site(NamedTuple):
    """One site's weight and bounds."""

    name: str
    weight: int
    minimum: int
    maximum: int
    tiebreak: int  # A hash, so that ties do not favour the same site for every resource.

    def rank(self, held: int) -> tuple[bool, float, int]:
        """Return the rank of the site's next replica when it has `held`.

        Lower is better, and minimums come first.
        """
        return held >= self.minimum, -self.weight / (2 * held + 1), self.tiebreak

    def wants_more(self, held: int) -> bool:
        return held < (self.maximum if self.weight else self.minimum)


def plan(
    scheduling: Scheduling,
    key: str,
    sites: Sequence[str],
    current: Mapping[str, int] = {},
    capacity: Mapping[str, int] = {},
) -> Plan:
    """Divide the total among `sites`, starting from the `current` counts unless the spec asks to rebalance.

    `key` is the resource's name, which seeds the tiebreak. `capacity` is the most that each site can fit.
    """
    bounded = [
        _site(scheduling, key, name, capacity.get(name, MAX_REPLICAS)) for name in dict.fromkeys(sites)
    ]
    kept = {} if scheduling.rebalance else current
    held = {site.name: max(site.minimum, min(kept.get(site.name, 0), site.maximum)) for site in bounded}
    missing = scheduling.total_replicas - sum(held.values())
    if missing < 0:
        _shrink(bounded, held, -missing)
    shortfall = _grow(bounded, held, missing) if missing > 0 else 0
    return Plan(held, shortfall)


def _site(scheduling: Scheduling, key: str, name: str, capacity: int) -> _Site:
    share = scheduling.sites.get(name) or scheduling.sites.get(EVERY) or _NO_SHARE
    maximum = capacity if share.max_replicas is None else min(share.max_replicas, capacity)
    tiebreak = int.from_bytes(hashlib.sha256(f"{name}/{key}".encode()).digest()[:8])
    return _Site(name, share.weight, min(share.min_replicas, maximum), maximum, tiebreak)


def _grow(sites: Sequence[_Site], held: dict[str, int], count: int) -> int:
    """Add `count` replicas to `held`, the best-ranked first. Returns how many fit nowhere."""
    best = [(site.rank(held[site.name]), site) for site in sites if site.wants_more(held[site.name])]
    heapq.heapify(best)
    while count and best:
        _, site = heapq.heappop(best)
        held[site.name] += 1
        count -= 1
        if site.wants_more(held[site.name]):
            heapq.heappush(best, (site.rank(held[site.name]), site))
    return count


def _shrink(sites: Sequence[_Site], held: dict[str, int], count: int) -> None:
    """Take `count` replicas from `held`, the worst-ranked first."""

    def last(site: _Site) -> tuple[tuple[float, ...], _Site]:
        return tuple(-part for part in site.rank(held[site.name] - 1)), site

    worst = [last(site) for site in sites if held[site.name]]
    heapq.heapify(worst)
    for _ in range(count):
        _, site = heapq.heappop(worst)
        held[site.name] -= 1
        if held[site.name]:
            heapq.heappush(worst, last(site))
