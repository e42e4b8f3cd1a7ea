"""A simulated server's attributes and operations, behind the pilot's own requests."""

import contextlib

from pilotage.engines.cassandra.orders import SIMPLE
from pilotage.engines.cassandra.pilot.jolokia import JmxError
from tests.sim.cassandra.gossip import KEYSPACE, MASKS, RANGES
from tests.sim.kubernetes.context import current
from tests.sim.kubernetes.world import Violation

# The real server has several of each, and takes none without its signature.
OVERLOADED = {
    "stopNativeTransport",
    "rebuild",
    "takeSnapshot",
    "clearSnapshot",
    "forceKeyspaceCleanup",
    "forceKeyspaceFlush",
    "upgradeSSTables",
    "verify",
}


class Jolokia:
    """Answers the pilot's JMX requests from its simulated server."""

    password = ""

    def __init__(self):
        self._children = current.get().children

    async def ask(self, *requests, timeout=None):
        server = self._children.server
        answers = []
        for request in requests:
            _require_running(server)
            if request["type"] == "read":
                answers.append(attributes(server))
            elif request["type"] == "write":
                server.written[request["attribute"]] = request["value"]
                answers.append(None)
            else:
                if request["operation"] in OVERLOADED:
                    raise JmxError(f"{request['operation']} is overloaded")
                operation = getattr(Operations(server), request["operation"].partition("(")[0])
                answers.append(await operation(*request["arguments"]))
        return answers


def _require_running(server):
    if not server or server.status is not None:
        raise JmxError("the server does not answer")


def attributes(server):
    nodes, live, keyspaces = server.seen
    return {
        "OperationMode": server.mode,
        "ReleaseVersion": server.number,
        "LocalHostId": server.data.host_id,
        "GossipRunning": server.gossips,
        "NativeTransportRunning": server.serves,
        "SchemaVersion": str(keyspaces),
        "HostIdToEndpoint": {host_id: node.address for host_id, node in nodes.items()},
        "LiveNodes": live,
        "JoiningNodes": [node.address for node in nodes.values() if node.status == "JOINING"],
        "LeavingNodes": [node.address for node in nodes.values() if node.status == "LEAVING"],
        "MovingNodes": [],
        "NonLocalStrategyKeyspaces": list(keyspaces),
        "CurrentStreams": [],
        "Count": 2**20,
    }


class Operations:
    """The server's JMX operations, under their Java names."""

    def __init__(self, server):
        self.server = server
        self.world = server.world
        self.ring = server.world.ring
        self.data = server.data

    @contextlib.asynccontextmanager
    async def _job(self, name):
        """Run a long job, which takes its time and has its effect at the end."""
        self.server.jobs.append(name)
        self.world.jobs_begun.append((name, self.server.name))
        try:
            await self.server.pause(self.world.streaming)
            _require_running(self.server)
            yield
        finally:
            self.server.jobs.remove(name)

    def _stream(self, moves):
        if not self.ring.stream(list(moves)):
            raise JmxError("Stream failed")

    async def getKeyspaceReplicationInfo(self, keyspace):
        return (
            "Strategy {"
            + ", ".join(f"{key}={value}" for key, value in self.server.seen[2][keyspace].items())
            + "}"
        )

    async def getRangeToEndpointMap(self, keyspace):
        parts = RANGES if keyspace == KEYSPACE else ()
        return {
            f"[{part}, {part + 1}]": [node.address for node in self.ring.replicas(part)] for part in parts
        }

    async def startNativeTransport(self):
        self.server.serves = True

    async def stopNativeTransport(self):
        self.server.serves = False

    async def drain(self):
        self.server.mode = "DRAINED"
        self.server.gossips = False
        self.server.serves = False

    async def decommission(self, force):
        me = self.ring.nodes[self.data.host_id]
        size = sum(owner.datacenter == me.datacenter for owner in self.ring.owners)
        for keyspace, factors in self.ring.keyspaces.items():
            if not force and size <= factors.get(me.datacenter, factors.get(SIMPLE, 0)):
                raise JmxError(f"Not enough live nodes to maintain replication factor in keyspace {keyspace}")
        self.server.mode = "LEAVING"
        self.ring.change(me.host_id, status="LEAVING")
        async with self._job("decommission"):
            self._stream(self.ring.moves())
            del self.ring.nodes[me.host_id]
        await self.server.pause()  # It waits for the word to spread, and could be started again meanwhile.
        _require_running(self.server)
        self.server.mode = "DECOMMISSIONED"
        self.server.gossips = False
        self.data.decommissioned = True

    async def removeNode(self, host_id):
        if host_id not in self.ring.nodes or self.ring.server(host_id):
            raise JmxError("Host ID not found, or its node is alive")
        self.ring.change(host_id, status="LEAVING", replaces="removed")
        async with self._job("removenode"):
            self._stream(self.ring.moves())
            del self.ring.nodes[host_id]

    async def rebuild(self, source):
        async with self._job("rebuild"):
            for part in self.ring.ranges(self.data.host_id):
                givers = [replica for replica in self.ring.replicas(part) if replica.datacenter == source]
                self._stream([(part, self.world.random.choice(givers).host_id, self.data.host_id)])

    async def forceKeyspaceCleanup(self, jobs, keyspace, tables):
        if keyspace == KEYSPACE:
            async with self._job("cleanup"):
                self.data.rows &= sum(MASKS[part] for part in self.ring.ranges(self.data.host_id))

    async def upgradeSSTables(self, keyspace, *_):
        if keyspace == KEYSPACE:
            async with self._job("rewrite"):
                self.data.rewritten = self.server.format == "NONE"

    async def repairAsync(self, keyspace, options):
        if keyspace != KEYSPACE:
            return 0
        if (
            len({server.version[0] for server in self.world.servers if server.gossips}) > 1
            and options["primaryRange"] == "true"
        ):
            raise Violation("a repair runs on mixed versions")
        async with self._job("repair"):
            if "ranges" in options:
                parts = [int(bounds.partition(":")[0]) for bounds in options["ranges"].split(",")]
                return 1 if self.ring.repair_survivors(parts) else 2
            return 1 if self.ring.repair(self.data.host_id, options["primaryRange"] == "true") else 2

    async def getParentRepairStatus(self, command):
        return ["COMPLETED"] if command == 1 else ["FAILED", "a replica is down"]

    async def verify(self, extended, keyspace, tables):
        self.world.source.steps.append(f"verify {keyspace} on {self.server.name}")

    async def takeSnapshot(self, tag, *_):
        self.data.snapshots.add(tag)

    async def clearSnapshot(self, tag, _):
        self.data.snapshots.discard(tag)

    async def _nothing(self, *_):
        pass

    reloadSeeds = reloadSslCertificates = forceKeyspaceFlush = forceTerminateAllRepairSessions = _nothing
