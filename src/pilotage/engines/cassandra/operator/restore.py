"""Founding a ring on a backup: each member fetches one node's files, and enters with that node's tokens.

Invariant: no server starts before every member has its share, and none takes clients before all are in the
ring. Until then a node answers for ranges of which it has nothing, so no other work is given out.
"""

from collections import defaultdict
from collections.abc import Mapping

import msgspec

from pilotage.backup.controller.restores import AGAIN
from pilotage.cluster.actions import Record
from pilotage.cluster.plan import pools
from pilotage.controller.result import Wait
from pilotage.engines.cassandra.operator import accounts, gates, scale_up
from pilotage.engines.cassandra.operator.state import Ring
from pilotage.engines.cassandra.orders import Place, Restoring


def advance(ring: Ring) -> Record | Wait | None:
    """Asked only while the record holds no task."""
    if wait := _unfilled(ring):
        return wait
    if not ring.nodes:
        return scale_up.first(ring)
    for name, place in ring.wanted.items():
        if name not in ring.nodes:
            return scale_up.adopt(ring) or gates.settled(ring) or scale_up.enter(ring, "Join", name, place)
    return gates.whole(ring) or accounts.waiting(ring)


def done(ring: Ring) -> bool:
    return bool(ring.memory.accounts) and not ring.memory.task and not advance(ring)


def order(ring: Ring, name: str) -> Restoring | None:
    if not (restore := ring.view.restore):
        return None
    shares = _shares(ring)
    return Restoring(restore=restore, share=shares.get(name, ""), last=shares.keys() <= {name, *ring.nodes})


def bars(ring: Ring, name: str) -> bool:
    """Whether its port stays shut. The coordinator needs its own to replace the default login."""
    if not ring.view.restore:
        return False
    shares = _shares(ring)
    return name != ring.coordinator or not shares or not shares.keys() <= ring.nodes.keys()


def pair(old: Mapping[str, Place], new: Mapping[str, Place]) -> dict[str, str]:
    """The node whose place each new one takes; nothing, unless the shapes are the same.

    Keyspaces name datacenters. Of racks, only which nodes share one decides where replicas lie.
    """
    theirs, ours = _racks(old), _racks(new)
    if [_measure(rack, old) for rack in theirs] != [_measure(rack, new) for rack in ours]:
        return {}
    return {
        name: share
        for rack, source in zip(ours, theirs, strict=True)
        for name, share in zip(rack, source, strict=True)
    }


def shape(places: Mapping[str, Place]) -> str:
    def words(rack: list[str]) -> str:
        place, tokens = places[rack[0]], sorted({places[name].tokens for name in rack})
        return f"{len(rack)} in {place.datacenter}/{place.rack} (num_tokens {', '.join(map(str, tokens))})"

    return ", ".join(map(words, _racks(places)))


def _racks(places: Mapping[str, Place]) -> list[list[str]]:
    racks = defaultdict(list)
    for name in sorted(places, key=lambda each: (places[each].rack, places[each].tokens, each)):
        racks[places[name].datacenter, places[name].rack].append(name)
    return sorted(racks.values(), key=lambda rack: _measure(rack, places))


def _measure(rack: list[str], places: Mapping[str, Place]) -> tuple[str, list[int]]:
    return places[rack[0]].datacenter, [places[name].tokens for name in rack]


def _sources(ring: Ring) -> dict[str, Place]:
    chosen = ring.view.restore and ring.view.restore.chosen
    return {each.member: msgspec.convert(each.details, Place) for each in chosen.shares} if chosen else {}


def _shares(ring: Ring) -> dict[str, str]:
    return pair(_sources(ring), ring.wanted)


def _unfilled(ring: Ring) -> Wait | None:
    if not (sources := _sources(ring)):
        return Wait("Choosing", "Looking for the backup.")
    if not (shares := _shares(ring)):
        message = f"The backup's nodes are {shape(sources)}, and the pools have {shape(ring.wanted)}."
        return Wait(
            "RestoreFailed", f"{message} Give the pools the backup's shape; racks may have other names."
        )
    if ring.lost:
        return Wait("RestoreFailed", f"{ring.lost[0]} lost its volume before the ring was whole. {AGAIN}")
    for name in sorted({*shares, *ring.nodes}):
        volume = ring.report(name).volume
        if not volume.id:
            return pools.trouble(ring.view.member(name))
        if volume.place and volume.share != shares.get(name):
            message = f"{name} has started on the files of {volume.share}, and the pools have changed since:"
            return Wait("RestoreFailed", f"{message} set them back.")
        if volume.share != shares[name]:
            return Wait("Fetching", f"Waiting for {name} to fetch the files of {shares[name]}.")
    return None
