"""Founds a ring on a backup: each member fetches one node's files, and enters with that node's tokens.

A backup has one share for each node of the old ring, with just the rows that its tokens gave it. A new node
with the same tokens owns the same ranges, so nothing need be streamed. But that holds only for the whole
ring: until the last node is in, the others answer for ranges of which they have nothing.

Invariant: no server starts before every member has its share, and none takes clients before all are in the
ring. Until then no other task is assigned.

Example: the backup has two nodes in rack a and one in rack b. The pools are x with one member and y with two.

1. The racks are matched by their shape: x-0 gets the share of b-0, and y-0 and y-1 those of a-0 and a-1.
2. All three fetch their files.
3. x-0 founds the ring, and the others join one at a time, with their ports for clients closed.
4. x-0 opens its port on loopback, replaces the default login, and restarts. The rest then open theirs.
"""

from collections import defaultdict
from collections.abc import Mapping

import msgspec

from pilotage.api.reasons import Reason
from pilotage.backup.controller.restores import HOW_TO_START_OVER
from pilotage.cluster.actions import Record
from pilotage.cluster.plan import pools
from pilotage.controller.result import Wait
from pilotage.engines.cassandra.operator import accounts, gates, scale_up
from pilotage.engines.cassandra.operator.state import Ring
from pilotage.engines.cassandra.orders import Place, Restoring


def advance(ring: Ring) -> Record | Wait | None:
    """Return the next step of the restore. Call it only while the record holds no task."""
    if wait := _files_missing(ring):
        return wait
    if not ring.nodes:
        return scale_up.first_node(ring)
    for name, place in ring.wanted.items():
        if name not in ring.nodes:
            return (
                scale_up.adopt(ring)
                or gates.task_blocked(ring)
                or scale_up.assign_entry(ring, "Join", name, place)
            )
    return gates.down_or_stale(ring) or accounts.waiting(ring)


def is_done(ring: Ring) -> bool:
    """Say whether every member is in the ring and up, and the logins are set."""
    return bool(ring.record.accounts) and not ring.record.task and not advance(ring)


def orders_for(ring: Ring, name: str) -> Restoring | None:
    """Return the `restoring` field of a member's orders."""
    if not (restore := ring.view.restore):
        return None
    shares = _shares(ring)
    return Restoring(restore=restore, share=shares.get(name, ""), last=shares.keys() <= {name, *ring.nodes})


def keeps_port_closed(ring: Ring, name: str) -> bool:
    """Say whether a restore keeps a member's port for clients closed.

    The first member's opens once the ring is whole, since its pilot needs CQL to replace the default login.
    """
    if not ring.view.restore:
        return False
    shares = _shares(ring)
    return not shares or name != min(shares) or not shares.keys() <= ring.nodes.keys()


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


def _backup_places(ring: Ring) -> dict[str, Place]:
    chosen = ring.view.restore and ring.view.restore.chosen
    return {share.member: msgspec.convert(share.details, Place) for share in chosen.shares} if chosen else {}


def _shares(ring: Ring) -> dict[str, str]:
    return match_members(_backup_places(ring), ring.wanted)


def _files_missing(ring: Ring) -> Wait | None:
    """Say why not every member has its files from the backup yet."""
    if not (sources := _backup_places(ring)):
        return Wait(Reason.CHOOSING, "Looking for the backup.")
    if not (shares := _shares(ring)):
        message = f"The backup's nodes are {describe_shape(sources)}, and the pools have {describe_shape(ring.wanted)}."
        return Wait(
            Reason.RESTORE_FAILED, f"{message} Give the pools the backup's shape; racks may have other names."
        )
    if ring.lost:
        return Wait(
            Reason.RESTORE_FAILED,
            f"{ring.lost[0]} lost its volume before the ring was whole. {HOW_TO_START_OVER}",
        )
    for name in sorted({*shares, *ring.nodes}):
        volume = ring.report(name).volume
        if not volume.id:
            return pools.why_unhealthy(ring.view.member(name))
        if volume.place and volume.share != shares.get(name):
            message = f"{name} has started on the files of {volume.share}, and the pools have changed since:"
            return Wait(Reason.RESTORE_FAILED, f"{message} set them back.")
        if volume.share != shares[name]:
            return Wait(Reason.FETCHING, f"Waiting for {name} to fetch the files of {shares[name]}.")
    return None
