"""Compares the backup that is being restored with the pools, and says which member takes which share of it."""

from collections import defaultdict
from collections.abc import Mapping

import msgspec

from pilotage.engines.cassandra.operator.state import Ring
from pilotage.engines.cassandra.orders import STREAMED, Place, Summary


def summaries(ring: Ring) -> dict[str, Summary]:
    """Return what the chosen backup says of each of its nodes. It is empty until one is chosen."""
    chosen = ring.view.restore and ring.view.restore.chosen
    return (
        {share.member: msgspec.convert(share.details, Summary) for share in chosen.shares} if chosen else {}
    )


def is_described(ring: Ring) -> bool:
    """Say whether the backup has the schema as CQL, and the roles. One that an earlier release took has neither."""
    return any(summary.described for summary in summaries(ring).values())


def is_streamed(ring: Ring) -> bool:
    """Say whether the rows are streamed into a new ring, and not put on the volumes as files.

    The pools decide that until a server has started. The files of a shared ring name datacenters that are not
    restored, so its rows are always streamed.
    """
    if not is_described(ring):
        return False
    volumes = (ring.report(name).volume for name in ring.view.members)
    started = [node.share for node in ring.nodes.values()] or [one.share for one in volumes if one.place]
    if started:
        return STREAMED in started
    nodes = summaries(ring)
    return any(summary.shared for summary in nodes.values()) or not match_members(nodes, ring.wanted)


def shares(ring: Ring) -> dict[str, str]:
    """Return the share of each member. It is empty if the backup cannot be restored into the pools."""
    if is_streamed(ring):
        return dict.fromkeys(ring.wanted, STREAMED)
    return match_members(summaries(ring), ring.wanted)


def first_member(ring: Ring) -> str:
    """Return the member that speaks CQL in a restore, on loopback. It is the coordinator while all are up."""
    return min(ring.nodes if ring.nodes and is_streamed(ring) else ring.wanted, default="")


def match_members(old: Mapping[str, Place], new: Mapping[str, Place]) -> dict[str, str]:
    """Map each new member to the old one whose place it takes.

    The map is empty unless the shapes are the same. Datacenters must keep their names, since keyspaces name
    them. Racks need not: only which nodes share one decides where replicas lie.
    """
    theirs = _racks(old)
    ours = _racks(new)
    if [_rack_shape(rack, old) for rack in theirs] != [_rack_shape(rack, new) for rack in ours]:
        return {}
    return {
        name: share
        for rack, source in zip(ours, theirs, strict=True)
        for name, share in zip(rack, source, strict=True)
    }


def describe_shape(places: Mapping[str, Place]) -> str:
    """Describe a ring's racks, for a message."""

    def describe(rack: list[str]) -> str:
        place = places[rack[0]]
        tokens = sorted({places[name].tokens for name in rack})
        return f"{len(rack)} in {place.datacenter}/{place.rack} (num_tokens {', '.join(map(str, tokens))})"

    return ", ".join(map(describe, _racks(places)))


def _racks(places: Mapping[str, Place]) -> list[list[str]]:
    """Group the members by rack, in an order that is the same for any two rings of one shape."""
    racks = defaultdict(list)
    for name in sorted(places, key=lambda member: (places[member].rack, places[member].tokens, member)):
        racks[places[name].datacenter, places[name].rack].append(name)
    return sorted(racks.values(), key=lambda rack: _rack_shape(rack, places))


def _rack_shape(rack: list[str], places: Mapping[str, Place]) -> tuple[str, list[int]]:
    return places[rack[0]].datacenter, [places[name].tokens for name in rack]
