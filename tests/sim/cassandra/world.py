"""A ring in the simulated Kubernetes, with clients that write at QUORUM throughout."""

from functools import partial

from pilotage.engines.cassandra.operator.engine import Cassandra
from pilotage.engines.cassandra.pilot import member
from tests.sim.cassandra import invariants, standins
from tests.sim.cassandra.gossip import KEYSPACE, Data
from tests.sim.kubernetes.pooled import PooledWorld
from tests.sim.kubernetes.world import NAME

BASE = f"{NAME}-cassandra"


def pool(name, replicas, **more):
    return {"name": name, "replicas": replicas, **more}


def pod(ordinal, pool="a"):
    return f"{BASE}-{pool}-{ordinal}"


class RingWorld(PooledWorld):
    """The simulated Kubernetes, with Cassandra's engine, pilots and servers."""

    engine = Cassandra()
    version = "5.0"
    probe_lag = 2.0

    def __init__(self, seed=0):
        super().__init__(seed)
        self.ring = None
        self.servers = []
        self.streaming = 4.0  # The longest that a stream or another job takes.
        self.free = 2**30
        self.graces = {}
        self.jobs_begun = []  # Each job that a server began, and its member.
        self.restarts_ordered = set()  # The members whose orders say to restart the server.
        self.source = None  # The ring that `backup` was taken of.
        self.answer = (1,)  # The first row of a restore's check.
        self.once_founded = lambda: None
        self.api.observers.append(partial(invariants.on_write, self))

    async def pilot(self, context):
        context.volume.data = context.volume.data or Data()
        context.children = standins.Children(context)
        try:
            await member.CassandraPilot(context).run()
        finally:
            if context.children.server:
                context.children.server.end(-9)

    def patches(self):
        return standins.patches(self)

    def tick(self):
        for server in self.servers:
            if server.gossips and self.soon():
                server.listen()
        if self.source:
            self.source.appear(self)
        if self.ring and KEYSPACE in self.ring.keyspaces and self.random.random() < 0.5:
            self.ring.write()
            invariants.durable(self)
        self.excuse_a_stop()

    def check(self):
        if self.ring:
            invariants.always(self)

    def unsettled(self):
        return invariants.left_behind(self)

    @property
    def host_ids(self):
        return {node["name"]: node["hostID"] for node in self.resource["status"]["ring"]}

    def server(self, name):
        return next((server for server in self.servers if server.name == name), None)

    def mode(self, name):
        return self.server(name) and self.server(name).mode

    async def found(self, *pools, factor=3, **more):
        """Create a ring, and wait until it has a keyspace with some rows."""
        self.declare(*pools, **more)
        await self.until(lambda: self.why["status"] == "True")
        self.ring.keyspaces[KEYSPACE] = {"dc1": factor}
        await self.until(lambda: self.ring.acknowledged.bit_count() > 12)
        self.founding = self.writes
        self.once_founded()

    def resize(self, name, replicas):
        self.change(name, replicas=replicas)


played = RingWorld.played
