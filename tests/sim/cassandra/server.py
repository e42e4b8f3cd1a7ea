"""One run of a server, as the child of its pilot.

It does not refuse to move beside another node, as a real one mostly does: the operator must not rely on that.
"""

import asyncio

from pilotage.api import units
from pilotage.engines.cassandra import settings
from tests.sim.cassandra.gossip import Gossip, Owner
from tests.sim.kubernetes.pooled import Process
from tests.sim.kubernetes.world import Violation

BAD_SETTING = "no_such_setting"
QUARANTINE = 15.0  # Until the ring forgets a node that died while it joined.


class Server(Process):
    """A simulated Cassandra process.

    It starts, enters the ring if its volume is new, and gossips until it ends.
    """

    def __init__(self, context, conf, say):
        self.world = context.world
        self.data = context.volume.data
        self.conf = conf
        self._say = say
        self.name = context.environment.pod
        self.address = context.environment.pod_ip
        self.number = context.image.rpartition(":")[2]
        self.version = units.version(self.number)
        self.format = conf.orders.settings.get(settings.COMPATIBILITY, "")
        self.mode = "STARTING"
        self.status = None
        self.gossips = False
        self.serves = False
        self.loopback = conf.orders.loopback  # Its port for clients is closed to the network.
        self.jobs = []
        self.written = {}  # The JMX attributes that its pilot has set.
        self.seen = {}, set(), {}  # Nodes, live addresses and keyspaces: gossip lags.
        self.world.servers.append(self)
        self._life = self.world.spawn(self._start())

    async def pause(self, most=3.0):
        await asyncio.sleep(self.world.random.uniform(0.3, most))

    def listen(self):
        """Catch up with the true state of the ring."""
        ring = self.world.ring
        live = {server.address for server in self.world.servers if server.gossips}
        self.seen = dict(ring.nodes), live, dict(ring.keyspaces)

    async def _start(self):
        await self.pause()
        if refusal := self._refusal():
            self._say(f"Exception encountered during startup: {refusal}")
            return self.end(3)
        self._check_formats()
        self.data.version = self.version
        self.data.mode = self.format
        self.data.host_id = self.data.host_id or f"{self.name}@{self.world.now:.2f}"
        if not self.data.bootstrapped and not await self._enter():
            return self._say("Some data streaming failed.")
        ring = self.world.ring
        place = self.conf.launch.place
        if self.data.host_id not in ring.nodes:
            raise Violation(f"{self.name} comes back into a ring that has let it go")
        ring.nodes[self.data.host_id] = Owner(
            self.data.host_id, place.datacenter, self.data.token, self.address
        )
        self.mode = "NORMAL"
        self.gossips = True
        self.listen()

    def _refusal(self):
        """Return the error with which a real server would refuse to start, if any."""
        seeds = self.conf.launch.seeds
        ring = self.world.ring
        if BAD_SETTING in self.conf.orders.settings or (self.format and self.version < (5,)):
            return f"Invalid yaml. Please remove properties [{BAD_SETTING}]"
        if self.version < self.data.version or self.data.decommissioned:
            return "This node cannot start on its data"
        if self.address not in seeds and not any(
            server.gossips and server.address in seeds for server in self.world.servers
        ):
            return "Unable to gossip with any peers"
        others = [owner for owner in ring.owners if owner.host_id != self.data.host_id] if ring else []
        replaced = [owner for owner in others if owner.address == self.conf.launch.replace]
        if (
            self.conf.launch.replace
            and not self.data.bootstrapped
            and (not replaced or ring.server(replaced[0].host_id))
        ):
            return "Cannot replace a live or an unknown node"
        if any(owner.address == self.address for owner in others):
            return f"A node with address {self.address} already exists, cancelling join."
        return ""

    def _check_formats(self):
        if self.version[0] > (self.data.version or self.version)[0]:
            self.data.rewritten = False
            if not self.data.snapshots:
                raise Violation(f"{self.name} is upgraded with no snapshot")
        for other in self.world.servers:
            too_far = {"UPGRADING": other.version < (5,), "NONE": not other.format}.get(self.format)
            if too_far and other.gossips:
                raise Violation(f"{self.name} runs with {self.format}, which {other.name} cannot talk to")

    async def _enter(self):
        """Found the ring, join it or replace a node. Return whether the streaming succeeded."""
        world = self.world
        data = self.data
        launch = self.conf.launch
        data.token = launch.tokens[0] if launch.tokens else data.host_id
        if self.address in launch.seeds:
            if world.ring and world.ring.nodes:
                raise Violation(f"{self.name} seeds itself beside the ring")
            world.ring = Gossip(world)
            world.ring.keyspaces |= world.source.system_keyspaces if launch.tokens else {}
        old = next((owner for owner in world.ring.owners if owner.address == launch.replace), None)
        data.token = old.token if old else data.token
        me = Owner(
            data.host_id, launch.place.datacenter, data.token, self.address, "JOINING", old and old.host_id
        )
        if world.ring.nodes and not launch.tokens:
            world.ring.nodes[data.host_id] = me
            self.mode = "JOINING"
            self.gossips = True
            self.listen()
            await self.pause(world.streaming)
            if not world.ring.stream(list(world.ring.moves())):
                return False
        world.ring.nodes.pop(me.replaces, None)
        world.ring.nodes[data.host_id] = me
        data.bootstrapped = True
        return True

    def end(self, status):
        if self.status is not None:
            return
        self.status = status
        self.gossips = False
        self.serves = False
        self.world.servers.remove(self)
        self._life.cancel()
        if self.mode == "JOINING":
            asyncio.get_running_loop().call_later(
                QUARANTINE, self._be_forgotten, self.world.ring.nodes[self.data.host_id]
            )

    def _be_forgotten(self, me):
        if self.world.ring.nodes.get(me.host_id) is me:
            del self.world.ring.nodes[me.host_id]
