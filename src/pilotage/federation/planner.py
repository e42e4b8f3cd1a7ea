"""Dividing replicas among sites, by Webster's method.

Every replica that a site could hold has a rank. A plan holds the best ones: it grows by the best that is free,
and shrinks by the worst that is held. So a larger total takes a replica from no site.
"""

import hashlib
import heapq
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pilotage.api.federation import EVERY, MAX_REPLICAS, Scheduling, Share

_NONE = Share(weight=0, max_replicas=0)


class Plan(NamedTuple):
    replicas: dict[str, int]
    shortfall: int


class _Site(NamedTuple):
    name: str
    weight: int
    least: int
    most: int
    lot: int  # Breaks ties, and not the same way for every resource.

    def rank(self, held: int) -> tuple[bool, float, int]:
        """Of the replica that follows `held` others. Lower is better."""
        return held >= self.least, -self.weight / (2 * held + 1), self.lot

    def wants_more(self, held: int) -> bool:
        return held < (self.most if self.weight else self.least)


def plan(
    scheduling: Scheduling,
    key: str,
    sites: Sequence[str],
    current: Mapping[str, int] = {},
    capacity: Mapping[str, int] = {},
) -> Plan:
    """`key` is the resource's name."""
    every = [_site(scheduling, key, name, capacity.get(name, MAX_REPLICAS)) for name in dict.fromkeys(sites)]
    kept = {} if scheduling.rebalance else current
    held = {each.name: max(each.least, min(kept.get(each.name, 0), each.most)) for each in every}
    missing = scheduling.total_replicas - sum(held.values())
    if missing < 0:
        _shrink(every, held, -missing)
    return Plan(held, _grow(every, held, missing) if missing > 0 else 0)


def _site(scheduling: Scheduling, key: str, name: str, capacity: int) -> _Site:
    share = scheduling.sites.get(name) or scheduling.sites.get(EVERY) or _NONE
    most = capacity if share.max_replicas is None else min(share.max_replicas, capacity)
    lot = int.from_bytes(hashlib.sha256(f"{name}/{key}".encode()).digest()[:8])
    return _Site(name, share.weight, min(share.min_replicas, most), most, lot)


def _grow(sites: Sequence[_Site], held: dict[str, int], count: int) -> int:
    """Returns how many fit nowhere."""
    best = [(each.rank(held[each.name]), each) for each in sites if each.wants_more(held[each.name])]
    heapq.heapify(best)
    while count and best:
        _, site = heapq.heappop(best)
        held[site.name], count = held[site.name] + 1, count - 1
        if site.wants_more(held[site.name]):
            heapq.heappush(best, (site.rank(held[site.name]), site))
    return count


def _shrink(sites: Sequence[_Site], held: dict[str, int], count: int) -> None:
    def last(site: _Site) -> tuple[tuple[float, ...], _Site]:
        return tuple(-part for part in site.rank(held[site.name] - 1)), site

    worst = [last(each) for each in sites if held[each.name]]
    heapq.heapify(worst)
    for _ in range(count):
        _, site = heapq.heappop(worst)
        held[site.name] -= 1
        if held[site.name]:
            heapq.heappush(worst, last(site))
