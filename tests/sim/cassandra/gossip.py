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
MASKS = [sum(1 << row for row in range(part, 6000, len(RANGES))) for part in RANGES]  # Each range's rows.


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
    """A node as gossip knows it.

    `replaces` is the host ID that it takes over, or "removed" in a removenode.
    """

    host_id: str
    datacenter: str
    token: str
    address: str
    status: str = "NORMAL"
    replaces: str = ""


class Gossip:
    """The true state of the ring. Each server sees it with some delay."""

    def __init__(self, world):
        self._world = world
        self.nodes = {}  # By host ID, with those that are joining.
        self.keyspaces = {name: {SIMPLE: 1} for name in names.SYSTEM_KEYSPACES}
        self.acknowledged = self._written = 0
        self.secured = False  # The default login has been replaced.

    @property
    def owners(self):
        return [node for node in self.nodes.values() if node.status != "JOINING"]

    @property
    def moving(self):
        return [node for node in self.nodes.values() if node.status != "NORMAL"]

    @property
    def future(self):
        """The owners once all that moves has moved."""
        replaced = {node.replaces for node in self.moving}
        return [
            node for node in self.nodes.values() if node.status != "LEAVING" and node.host_id not in replaced
        ]

    def change(self, host_id, **changes):
        self.nodes[host_id] = replace(self.nodes[host_id], **changes)

    def server(self, host_id):
        """Return the node's server, if it is up."""
        return next(
            (server for server in self._world.servers if server.data.host_id == host_id and server.gossips),
            None,
        )

    def replicas(self, part, owners=None):
        """Return the nodes that hold a range, among the present owners or the given ones."""
        ranked = sorted(
            owners or self.owners,
            key=lambda node: zlib.crc32(f"{part}{node.token}".encode()) * 2654435761 % 2**32,
        )
        return [
            owner
            for datacenter, factor in self.keyspaces.get(KEYSPACE, {}).items()
            for owner in [node for node in ranked if node.datacenter == datacenter][:factor]
        ]

    def ranges(self, host_id, owners=None):
        return [part for part in RANGES if host_id in (node.host_id for node in self.replicas(part, owners))]

    def write(self):
        """Write the next row at QUORUM, and to every pending replica too, as the server does."""
        part = self._written % len(RANGES)
        chance = self._world.random
        replicas = self.replicas(part)
        up = [server for node in replicas if (server := self.server(node.host_id))]
        pending = [
            self.server(node.host_id) for node in self.replicas(part, self.future) if node not in replicas
        ]
        quorum = len(replicas) // 2 + 1
        if len(up) >= quorum and all(pending) and self._written < 6000:
            for server in (*chance.sample(up, chance.randint(quorum, len(up))), *pending):
                server.data.rows |= 1 << self._written
            self.acknowledged |= 1 << self._written
        self._written += 1

    def moves(self):
        """Yield each stream that the pending change needs: the range, who gives it, and who takes it."""
        for part in RANGES:
            now = self.replicas(part)
            then = self.replicas(part, self.future)
            for taker in (node for node in then if node not in now):
                losers = [node for node in now if node not in then and node.datacenter == taker.datacenter]
                dead = taker.replaces or any(node.replaces == "removed" for node in losers)
                live = [node for node in now if self.server(node.host_id)]
                givers = live if dead or not losers else losers
                yield part, self._world.random.choice(givers).host_id if givers else "", taker.host_id

    def stream(self, moves):
        """Run all the streams, or none if a node is down. Return whether they ran."""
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

    def repair_survivors(self, parts):
        """Repair these ranges among the replicas that are up."""
        up = {
            part: [node.host_id for node in self.replicas(part) if self.server(node.host_id)]
            for part in parts
        }
        return self.stream((part, giver, taker) for part in parts for giver in up[part] for taker in up[part])
