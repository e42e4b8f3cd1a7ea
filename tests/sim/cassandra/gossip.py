"""The ring as it really is: who owns what, and which rows were acknowledged.

Rows are bits of an integer, and fall into a few ranges. There are no hints and no read repair, and a replica
beyond the quorum often misses a write, so only streaming and repair put things right.
"""

import zlib
from dataclasses import dataclass, field, replace

from pilotage.engines.cassandra import names
from pilotage.engines.cassandra.orders import SIMPLE

RANGES = range(6)
KEYSPACE = "app"
MASKS = [sum(1 << row for row in range(each, 6000, len(RANGES))) for each in RANGES]


@dataclass(eq=False)
class Data:
    """What a volume holds."""

    note: object = None
    noted_tokens: tuple = ()
    host_id: str = ""
    token: str = ""
    bootstrapped: bool = False
    decommissioned: bool = False
    rows: int = 0
    version: tuple = ()
    mode: str = ""
    rewritten: bool = True
    snapshots: set = field(default_factory=set)


@dataclass(frozen=True)
class Owner:
    host_id: str
    datacenter: str
    token: str
    address: str
    status: str = "NORMAL"
    replaces: str = ""


class Gossip:
    def __init__(self, world):
        self._world, self.nodes = world, {}  # By host ID, with those that are joining.
        self.keyspaces = {name: {SIMPLE: 1} for name in names.SYSTEM_KEYSPACES}
        self.acknowledged = self._written = 0
        self.secured = False

    @property
    def owners(self):
        return [each for each in self.nodes.values() if each.status != "JOINING"]

    @property
    def moving(self):
        return [each for each in self.nodes.values() if each.status != "NORMAL"]

    @property
    def future(self):
        """The owners once all that moves has moved."""
        replaced = {each.replaces for each in self.moving}
        return [
            each for each in self.nodes.values() if each.status != "LEAVING" and each.host_id not in replaced
        ]

    def change(self, host_id, **changes):
        self.nodes[host_id] = replace(self.nodes[host_id], **changes)

    def server(self, host_id):
        return next(
            (each for each in self._world.servers if each.data.host_id == host_id and each.gossips), None
        )

    def replicas(self, part, owners=None):
        ranked = sorted(
            owners or self.owners,
            key=lambda each: zlib.crc32(f"{part}{each.token}".encode()) * 2654435761 % 2**32,
        )
        return [
            owner
            for datacenter, factor in self.keyspaces.get(KEYSPACE, {}).items()
            for owner in [each for each in ranked if each.datacenter == datacenter][:factor]
        ]

    def ranges(self, host_id, owners=None):
        return [part for part in RANGES if host_id in (each.host_id for each in self.replicas(part, owners))]

    def write(self):
        """At QUORUM, and to every pending replica too, as the server does."""
        part, chance = self._written % len(RANGES), self._world.random
        replicas = self.replicas(part)
        up = [server for each in replicas if (server := self.server(each.host_id))]
        pending = [
            self.server(each.host_id) for each in self.replicas(part, self.future) if each not in replicas
        ]
        quorum = len(replicas) // 2 + 1
        if len(up) >= quorum and all(pending) and self._written < 6000:
            for server in (*chance.sample(up, chance.randint(quorum, len(up))), *pending):
                server.data.rows |= 1 << self._written
            self.acknowledged |= 1 << self._written
        self._written += 1

    def moves(self):
        """Each stream that the pending change needs: the range, who gives it, and who takes it."""
        for part in RANGES:
            now, then = self.replicas(part), self.replicas(part, self.future)
            for taker in (each for each in then if each not in now):
                losers = [each for each in now if each not in then and each.datacenter == taker.datacenter]
                dead = taker.replaces or any(each.replaces == "removed" for each in losers)
                givers = [each for each in now if self.server(each.host_id)] if dead or not losers else losers
                yield part, self._world.random.choice(givers).host_id if givers else "", taker.host_id

    def stream(self, moves):
        """All of them, or none if a node is down."""
        streams = [(part, self.server(giver), self.server(taker)) for part, giver, taker in moves]
        if not all(giver and taker for _, giver, taker in streams):
            return False
        for part, giver, taker in streams:
            taker.data.rows |= giver.data.rows & MASKS[part]
        return True

    def repair(self, host_id, primary):
        parts = [
            part for part in self.ranges(host_id) if not primary or self.replicas(part)[0].host_id == host_id
        ]
        return self.stream(
            (part, giver.host_id, taker.host_id)
            for part in parts
            for giver in self.replicas(part)
            for taker in self.replicas(part)
        )
