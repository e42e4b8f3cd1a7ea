"""A ring in the simulated Kubernetes, with clients that write at QUORUM throughout."""

from functools import partial

from pilotage.engines.cassandra.operator.engine import Cassandra
from pilotage.engines.cassandra.pilot import member
from pilotage.kube import kinds
from pilotage.operator.naming import CLAIM_PREFIX
from tests.sim.cassandra import invariants, standins
from tests.sim.cassandra.gossip import KEYSPACE, Data
from tests.sim.kubernetes.world import NAME, PATIENCE, World

BASE = f"{NAME}-cassandra"


def pool(name, replicas, **more):
    return {"name": name, "replicas": replicas, **more}


def pod(ordinal, pool="a"):
    return f"{BASE}-{pool}-{ordinal}"


class RingWorld(World):
    engine = Cassandra()
    patience, probe_lag = PATIENCE, 2.0

    def __init__(self, seed=0):
        super().__init__(seed)
        self.ring, self.servers = None, []
        self.streaming = 4.0  # The longest that a stream or a chore takes.
        self.free, self.graces = 2**30, {}
        self.done = []  # Each chore that a server began, and its member.
        self.backup = None  # The one that a restore finds.
        self.founding = 0  # The operator's writes until there was data.
        self.once_founded = lambda: None
        self.api.observers.append(partial(invariants.on_write, self))

    async def pilot(self, bridge):
        bridge.volume.data = bridge.volume.data or Data()
        standins.equip(bridge)
        try:
            await member.Member(bridge).run()
        finally:
            if bridge.children.server:
                bridge.children.server.end(-9)

    def patches(self):
        return standins.patches(self)

    def tick(self):
        for server in self.servers:
            if server.gossips and self.soon():
                server.listen()
        if self.backup:
            self.backup.appear(self)
        if self.ring and KEYSPACE in self.ring.keyspaces and self.random.random() < 0.5:
            self.ring.write()
            invariants.durable(self)
        if self.resource and self.resource["spec"].get("stopped"):
            self.disturbed = self.now

    def check(self):
        if self.ring:
            invariants.always(self)

    async def until(self, holds):
        await super().until(holds, self.patience)

    def unsettled(self):
        return invariants.left_behind(self)

    @property
    def disks(self):
        return [volume.data for volume in self.volumes.values() if volume.data]

    @property
    def members(self):
        """Those that the spec asks for."""
        return [
            pod(n, each["name"])
            for each in self.resource["spec"]["nodePools"]
            for n in range(each["replicas"])
        ]

    @property
    def host_ids(self):
        return {each["name"]: each["hostID"] for each in self.resource["status"]["ring"]}

    def server(self, name):
        return next((each for each in self.servers if each.name == name), None)

    def mode(self, name):
        return self.server(name) and self.server(name).mode

    def declare(self, *pools, version="5.0", **more):
        spec = {"version": version, "storage": {"size": "1Gi"}, "nodePools": list(pools), **more}
        self.api.create(self.kind, {"metadata": {"name": NAME}, "spec": spec})

    async def found(self, *pools, factor=3, **more):
        """A ring with rows."""
        self.declare(*pools, **more)
        await self.until(lambda: self.why["status"] == "True")
        self.ring.keyspaces[KEYSPACE] = {"dc1": factor}
        await self.until(lambda: self.ring.acknowledged.bit_count() > 12)
        self.founding = self.writes
        self.once_founded()

    def resize(self, name, replicas):
        pools = self.resource["spec"]["nodePools"]
        self.edit(
            nodePools=[each | {"replicas": replicas} if each["name"] == name else each for each in pools]
        )

    def lose_volume(self, name):
        self.tell(f"fault: {name} loses its volume")
        self.disturbed = self.now
        self.api.delete(kinds.CLAIM, CLAIM_PREFIX + name, by="fault")
        if found := self.api.get(kinds.POD, name):
            self.kubelets.kill(found["metadata"]["uid"])
            self.api.delete(kinds.POD, name, now=True, by="fault")


def played(story):
    def test():
        RingWorld().play(story)

    return test
