"""Whether a member's server may start, and with which seeds.

Invariant: a server is its own seed only on a volume that has finished joining, or on the one volume that is
ordered to found the ring. Any other would make a second ring, or a replica with no data.
"""

from collections.abc import Mapping, Sequence

from msgspec import Struct

from pilotage.api.schema import Model
from pilotage.engines.cassandra.orders import ENTRIES, Orders, Place, Task, Volume


class PeerMessage(Model, frozen=True, kw_only=True):
    """What a pilot tells those that have it as a seed."""

    joined: bool = False
    owners: dict[str, str] = {}  # Only while its server is a normal node of the ring.
    down: tuple[str, ...] = ()


class Launch(Struct, frozen=True):
    seeds: tuple[str, ...]
    place: Place
    replace: str = ""  # The address of the node whose tokens it takes.
    tokens: tuple[str, ...] = ()  # Those of its restored files. It enters with them, and streams nothing.


class Hold(Struct, frozen=True):
    state: str
    message: str


LEFT = Hold("Left", "It has left the ring.")
_ALONE = Hold("AwaitingSeeds", "It starts once it reaches a seed that is up.")


def entry(orders: Orders, volume: Volume) -> Task | None:
    task = orders.task
    return task if task and task.kind in ENTRIES and task.volume == volume.id else None


def entitled(orders: Orders, volume: Volume) -> bool:
    return orders.volume == volume.id or entry(orders, volume) is not None


def decide(
    orders: Orders,
    volume: Volume,
    address: str,
    heard: Mapping[str, PeerMessage],
    external: Sequence[str],
    alone: bool,
) -> Launch | Hold:
    """`heard` is by address. `alone` says that the orders name no seed but this member."""
    task = entry(orders, volume)
    place = volume.place or (task.place if task else None)
    if volume.state == "left":
        return LEFT
    if orders.restoring and volume.state == "new" and not (volume.share == orders.restoring.share != ""):
        return Hold("Restoring", "It starts once it has its files from the backup.")
    if not entitled(orders, volume) or not place:
        if volume.state != "new":
            return Hold("UnknownVolume", "Its volume holds a node that the record does not name.")
        return (
            Hold("Lost", "Its volume is empty.")
            if orders.volume
            else Hold("AwaitingTurn", "It waits for its turn to join.")
        )
    rings = [hail.owners for hail in heard.values() if hail.owners]
    if volume.state == "leaving" and not alone:
        # It may have stopped just after the ring let it go. A start would put it back.
        if any(volume.host_id not in owners for owners in rings):
            return LEFT
        # By the time that the seeds see it down, they have heard its last words.
        if not rings or any(hail.owners and volume.host_id not in hail.down for hail in heard.values()):
            return Hold(
                "AwaitingSeeds", "It was leaving, and starts once the seeds say that it has not left."
            )
    elif volume.state != "new" or (task and task.kind == "Found"):
        members = (each for each, hail in heard.items() if hail.joined)
        return Launch(tuple(sorted({address, *members, *external})), place)
    seeds = tuple(sorted({*(each for each, hail in heard.items() if hail.owners), *external} - {address}))
    if not seeds:
        return _ALONE
    if task and task.kind == "Replace":
        return _replacement(task, volume, Launch(seeds, place), rings)
    return Launch(seeds, place)


def _replacement(task: Task, volume: Volume, launch: Launch, rings: list[dict[str, str]]) -> Launch | Hold:
    for owners in rings:
        if task.target in owners:
            return Launch(launch.seeds, launch.place, owners[task.target])
    if any(volume.host_id in owners for owners in rings):
        return launch  # It had taken the tokens, and stopped before it could note that.
    return Hold("AwaitingSeeds", f"It starts once a seed gives the address of {task.target}.")
