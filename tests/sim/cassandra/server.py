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
    def __init__(self, context, conf, say):
        self.world, self.data, self.conf, self._say = context.world, context.volume.data, conf, say
        self.name, self.address = context.environment.pod, context.environment.pod_ip
        self.number = context.image.rpartition(":")[2]
        self.version, self.format = (
            units.version(self.number),
            conf.orders.settings.get(settings.COMPATIBILITY, ""),
        )
        self.mode, self.status, self.gossips, self.serves, self.chores = "STARTING", None, False, False, []
        self.seen = {}, set(), {}  # Nodes, live addresses and keyspaces: gossip lags.
        self.world.servers.append(self)
        self._life = self.world.spawn(self._start(conf.orders.serve))

    async def pause(self, most=3.0):
        await asyncio.sleep(self.world.random.uniform(0.3, most))

    def listen(self):
        ring = self.world.ring
        live = {each.address for each in self.world.servers if each.gossips}
        self.seen = dict(ring.nodes), live, dict(ring.keyspaces)

    async def _start(self, serve):
        await self.pause()
        if refusal := self._refusal():
            self._say(f"Exception encountered during startup: {refusal}")
            return self.end(3)
        self._check_formats()
        self.data.version, self.data.mode = self.version, self.format
        self.data.host_id = self.data.host_id or f"{self.name}@{self.world.now:.2f}"
        if not self.data.bootstrapped and not await self._enter():
            return self._say("Some data streaming failed.")
        ring, place = self.world.ring, self.conf.launch.place
        if self.data.host_id not in ring.nodes:
            raise Violation(f"{self.name} comes back into a ring that has let it go")
        ring.nodes[self.data.host_id] = Owner(
            self.data.host_id, place.datacenter, self.data.token, self.address
        )
        self.mode, self.gossips, self.serves = "NORMAL", True, serve
        self.listen()

    def _refusal(self):
        seeds, ring = self.conf.launch.seeds, self.world.ring
        if BAD_SETTING in self.conf.orders.settings or (self.format and self.version < (5,)):
            return f"Invalid yaml. Please remove properties [{BAD_SETTING}]"
        if self.version < self.data.version or self.data.decommissioned:
            return "This node cannot start on its data"
        if self.address not in seeds and not any(
            each.gossips and each.address in seeds for each in self.world.servers
        ):
            return "Unable to gossip with any peers"
        others = [each for each in ring.owners if each.host_id != self.data.host_id] if ring else []
        replaced = [each for each in others if each.address == self.conf.launch.replace]
        if (
            self.conf.launch.replace
            and not self.data.bootstrapped
            and (not replaced or ring.server(replaced[0].host_id))
        ):
            return "Cannot replace a live or an unknown node"
        if any(each.address == self.address for each in others):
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
        world, data, launch = self.world, self.data, self.conf.launch
        data.token = launch.tokens[0] if launch.tokens else data.host_id
        if self.address in launch.seeds:
            if world.ring and world.ring.nodes:
                raise Violation(f"{self.name} seeds itself beside the ring")
            world.ring = Gossip(world)
            world.ring.keyspaces |= world.source.system_keyspaces if launch.tokens else {}
        old = next((each for each in world.ring.owners if each.address == launch.replace), None)
        data.token = old.token if old else data.token
        me = Owner(
            data.host_id, launch.place.datacenter, data.token, self.address, "JOINING", old and old.host_id
        )
        if world.ring.nodes and not launch.tokens:
            world.ring.nodes[data.host_id], self.mode, self.gossips = me, "JOINING", True
            self.listen()
            await self.pause(world.streaming)
            if not world.ring.stream(list(world.ring.moves())):
                return False
        world.ring.nodes.pop(me.replaces, None)
        world.ring.nodes[data.host_id], data.bootstrapped = me, True
        return True

    def end(self, status):
        if self.status is not None:
            return
        self.status, self.gossips, self.serves = status, False, False
        self.world.servers.remove(self)
        self._life.cancel()
        if self.mode == "JOINING":
            asyncio.get_running_loop().call_later(
                QUARANTINE, self._be_forgotten, self.world.ring.nodes[self.data.host_id]
            )

    def _be_forgotten(self, me):
        if self.world.ring.nodes.get(me.host_id) is me:
            del self.world.ring.nodes[me.host_id]
