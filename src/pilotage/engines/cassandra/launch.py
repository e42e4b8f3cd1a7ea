"""Decides whether a member's server may start, and with which seeds.

A Cassandra server that finds its own address among its seeds does not bootstrap: it streams nothing, and
serves whatever is on its disk. That is right for a node that has its data, and for the first node of a ring.
On an empty volume it makes a second ring, or a replica with no data. So a fixed list of seeds is not safe,
and the pilot works one out for each start.

Invariant: a server is its own seed only on a volume that has finished joining, or on the one volume that is
ordered to found the ring.

Example: a-0, a-1 and a-2 are the seeds of a ring.

1. a-0 restarts. Its volume has joined, and is the one that its orders name, so it starts at once. Its seeds
   are itself and the peers that say they have joined.
2. a-0 loses its volume. The orders still name the old one, so the server stays down, in the state `Lost`.
3. The operator orders a `Replace` on the new volume. a-0 starts with only a-1 and a-2 as its seeds, once one
   of them has given it the lost node's address, and streams that node's ranges.
"""

from collections.abc import Collection, Mapping, Sequence

from msgspec import Struct

from pilotage.api.schema import Model
from pilotage.engines.cassandra.orders import ENTRIES, Orders, Place, Task, Volume


class PeerMessage(Model, frozen=True, kw_only=True):
    """What a pilot tells the pilots that have it as a seed."""

    joined: bool = False  # Its volume has finished joining.
    owners: dict[str, str] = {}  # Addresses by host ID. Only while its server is a normal node of the ring.
    down: tuple[str, ...] = ()  # Host IDs.


class Launch(Struct, frozen=True):
    """A decision to start the server, with what it needs to find its place in the ring."""

    seeds: tuple[str, ...]
    place: Place
    replace: str = ""  # The address of the node whose tokens it takes.
    tokens: tuple[str, ...] = ()  # Those of its restored files. It enters with them, and streams nothing.


class MemberState(Struct, frozen=True):
    """A member's state and message, as its pilot reports them.

    From `decide`, why the server may not start.
    """

    state: str
    message: str


LEFT = MemberState("Left", "It has left the ring.")
_NO_SEED_UP = MemberState("AwaitingSeeds", "It starts once it reaches a seed that is up.")


def entry_task(orders: Orders, volume: Volume) -> Task | None:
    """Return the task that lets this volume found the ring, join it or replace a node, if there is one."""
    task = orders.task
    return task if task and task.kind in ENTRIES and task.volume == volume.id else None


def may_run(orders: Orders, volume: Volume) -> bool:
    """Say whether the orders let a server run on this volume, as a recorded node or to enter the ring."""
    return orders.volume == volume.id or entry_task(orders, volume) is not None


def decide(
    orders: Orders,
    volume: Volume,
    address: str,
    heard: Mapping[str, PeerMessage],
    external: Sequence[str],
    alone: bool,
) -> Launch | MemberState:
    """Return how to start the server, or the state that says why it may not start.

    `heard` has the seeds' last messages, by address. `external` has the addresses of `externalSeeds`.
    `alone` says that the orders name no seed but this member.
    """
    task = entry_task(orders, volume)
    place = volume.place or (task.place if task else None)
    if volume.state == "left":
        return LEFT
    if orders.restoring and volume.state == "new":
        has_files = volume.share != "" and volume.share == orders.restoring.share
        if not has_files:
            return MemberState("Restoring", "It starts once it has its files from the backup.")
    if not may_run(orders, volume) or not place:
        if volume.state != "new":
            return MemberState(
                "UnknownVolume", "Its volume holds a node that the ring's record does not name."
            )
        if orders.volume:
            return MemberState("Lost", "Its volume is empty, so the node that it ran is lost.")
        return MemberState("AwaitingTurn", "It waits for its turn to join.")
    normal_peers = {at: peer for at, peer in heard.items() if peer.owners}
    rings = [peer.owners for peer in normal_peers.values()]
    if volume.state == "leaving" and not alone:
        # It may have stopped just after the ring let it go. A start would put it back.
        if any(volume.host_id not in owners for owners in rings):
            return LEFT
        # By the time that the seeds see it down, they have all the gossip that it sent.
        if not rings or any(volume.host_id not in peer.down for peer in normal_peers.values()):
            return MemberState(
                "AwaitingSeeds", "It was leaving, and starts once the seeds say that it has not left."
            )
    elif volume.state != "new" or (task and task.kind == "Found"):
        joined_peers = (at for at, peer in heard.items() if peer.joined)
        return Launch(tuple(sorted({address, *joined_peers, *external})), place)
    seeds = tuple(sorted({*normal_peers, *external} - {address}))
    if not seeds:
        return _NO_SEED_UP
    if task and task.kind == "Replace":
        return _replacement(task, volume, Launch(seeds, place), rings)
    return Launch(seeds, place)


def misses_live_node(down: Collection[str], heard: Mapping[str, PeerMessage]) -> bool:
    """Say whether a server sees a node as down that every seed with a view of the ring sees as up.

    That is so for a moment after any start. It lasts for the gossip quarantine, a minute by default, if the other
    node has just changed its address: the server learns the old one first, and so ignores the new one. Clients of
    such a server would fail at QUORUM, and in their logins, while the ring is well.
    """
    views = [peer for peer in heard.values() if peer.owners]
    return bool(views) and any(
        all(host_id in peer.owners and host_id not in peer.down for peer in views) for host_id in down
    )


def _replacement(
    task: Task, volume: Volume, launch: Launch, rings: list[dict[str, str]]
) -> Launch | MemberState:
    """Add to the launch the address of the node to replace, which the seeds know by its host ID."""
    for owners in rings:
        if task.target in owners:
            return Launch(launch.seeds, launch.place, owners[task.target])
    if any(volume.host_id in owners for owners in rings):
        return launch  # It had taken the tokens, and stopped before it could note that.
    return MemberState("AwaitingSeeds", f"It starts once a seed gives the address of {task.target}.")
