"""The running server, through JMX: what it sees, and what it can be told."""

import re
from collections.abc import Collection, Set
from typing import Any

from msgspec import Struct

from pilotage.api.schema import Json
from pilotage.engines.cassandra.orders import NO_SIGHT, Factors, Sight
from pilotage.engines.cassandra.pilot.jolokia import STRINGS, JmxError, Jolokia, call, read, write

STORAGE = "org.apache.cassandra.db:type=StorageService"
GOSSIPER = "org.apache.cassandra.net:type=Gossiper"
MESSAGING = "org.apache.cassandra.net:type=MessagingService"
STREAMS = "org.apache.cassandra.net:type=StreamManager"
LOAD = "org.apache.cassandra.metrics:type=Storage,name=Load"
_ATTRIBUTES = (
    "OperationMode",
    "ReleaseVersion",
    "LocalHostId",
    "GossipRunning",
    "NativeTransportRunning",
    "SchemaVersion",
    "HostIdToEndpoint",
    "LiveNodes",
    "JoiningNodes",
    "LeavingNodes",
    "MovingNodes",
)


class Facts(Struct, frozen=True, kw_only=True):
    """One observation of the server. It is empty if the server did not answer."""

    sight: Sight = NO_SIGHT
    version: str = ""
    host_id: str = ""
    gossips: bool = False
    serves: bool = False  # Its port for clients is open.
    load: int = 0


def sight(values: Json, keyspaces: Factors) -> Sight:
    """Build the server's view of the ring from the attributes of its StorageService."""
    owners = {host: at for host, at in values["HostIdToEndpoint"].items() if at not in values["JoiningNodes"]}
    return Sight(
        mode=values["OperationMode"],
        owners=owners,
        down=tuple(sorted(host for host, at in owners.items() if at not in values["LiveNodes"])),
        changing=tuple(sorted({*values["JoiningNodes"], *values["LeavingNodes"], *values["MovingNodes"]})),
        schema=values["SchemaVersion"],
        keyspaces=keyspaces,
    )


def factors(info: str) -> dict[str, int]:
    """Parse replication factors from text such as `NetworkTopologyStrategy {dc1=3, dc2=3/1}`.

    The part after a slash counts transient replicas.
    """
    return {name: int(factor) for name, factor in re.findall(r"[{ ]([^{=,]+)=(\d+)", info)}


class Server:
    """Reads and commands the server. Every method may raise `JmxError`."""

    def __init__(self, jolokia: Jolokia) -> None:
        self._jolokia = jolokia
        self._keyspaces: tuple[str, Factors] = "", {}  # With the schema version at which they were read.

    async def observe(self) -> Facts:
        """Read the server's facts.

        While it starts, only its mode and version are read: some attributes would set up the server's own
        tables from the wrong thread.
        """
        [early] = await self._jolokia.ask(read(STORAGE, "OperationMode", "ReleaseVersion"))
        if early["OperationMode"] == "STARTING":
            return Facts(sight=Sight(mode="STARTING"), version=early["ReleaseVersion"])
        values, load = await self._jolokia.ask(read(STORAGE, *_ATTRIBUTES), read(LOAD, "Count"))
        if values["SchemaVersion"] != self._keyspaces[0]:
            self._keyspaces = values["SchemaVersion"], await self.keyspaces()
        return Facts(
            sight=sight(values, self._keyspaces[1]),
            version=values["ReleaseVersion"],
            host_id=values["LocalHostId"] or "",
            gossips=values["GossipRunning"],
            serves=values["NativeTransportRunning"],
            load=load["Count"],
        )

    async def keyspaces(self) -> Factors:
        """Read the replication factors of every keyspace that is not local to the node."""
        [listed] = await self._jolokia.ask(read(STORAGE, "NonLocalStrategyKeyspaces"))
        found = sorted(listed["NonLocalStrategyKeyspaces"])
        if not found:
            raise JmxError("the server has no schema yet")
        infos = await self._jolokia.ask(
            *(call(STORAGE, "getKeyspaceReplicationInfo", name) for name in found)
        )
        return dict(zip(found, map(factors, infos), strict=True))

    async def ranges_to_repair(self, keyspace: str, lost: str, peers: Collection[str]) -> list[str]:
        """Return this node's share of the ranges of the lost host ID, each as START:END.

        `peers` has the host IDs that share the work. A range goes to the first of them that is a live replica,
        provided that there is another to repair it with.
        """
        values, replicas = await self._jolokia.ask(
            read(STORAGE, "LocalHostId", "HostIdToEndpoint", "LiveNodes"),
            call(STORAGE, "getRangeToEndpointMap", keyspace),
        )
        addresses = values["HostIdToEndpoint"]
        workers = {addresses.get(peer) for peer in peers}
        mine = []
        for bounds, holders in replicas.items():
            up = [holder for holder in holders if holder in values["LiveNodes"]]
            first = next((holder for holder in up if holder in workers), None)
            if addresses.get(lost) in holders and len(up) > 1 and first == addresses[values["LocalHostId"]]:
                mine.append(":".join(re.findall(r"-?\d+", bounds)))
        return mine

    async def tokens(self) -> tuple[str, ...]:
        return tuple((await self._jolokia.ask(read(STORAGE, "Tokens")))[0]["Tokens"])

    async def snapshot(self, tag: str) -> None:
        """Flush every table, and take a snapshot of it."""
        await self.execute(
            f"takeSnapshot(java.lang.String,java.util.Map,{STRINGS})", tag, {}, [], timeout=None
        )

    async def built(self, keyspace: str, table: str) -> Set[str]:
        """Return the names of a table's indexes that this node has built."""
        bean = f"org.apache.cassandra.db:type=Tables,keyspace={keyspace},table={table}"
        return set((await self._jolokia.ask(read(bean, "BuiltIndexes")))[0]["BuiltIndexes"])

    async def has_built_view(self, keyspace: str, view: str) -> bool:
        """Say whether every node has built its part of a materialized view."""
        statuses = await self.execute("getViewBuildStatusesWithPort", keyspace, view)
        return all(status == "SUCCESS" for status in statuses.values())

    async def verify(self, keyspace: str) -> None:
        """Have the server read every row of a keyspace's SSTables, as `nodetool verify --extended-verify` does."""
        operation = f"verify(boolean,java.lang.String,{STRINGS})"
        if await self.execute(operation, True, keyspace, [], timeout=None):
            raise JmxError(f"the server gave up on some SSTables of {keyspace}; see its log")

    async def streaming(self) -> str:
        """Say in a sentence how far the node's streams have come, if it has any."""
        [found] = await self._jolokia.ask(read(STREAMS, "CurrentStreams"))
        streams = found["CurrentStreams"]
        total = sum(stream["totalRxBytes"] + stream["totalTxBytes"] for stream in streams)
        moved = sum(stream["currentRxBytes"] + stream["currentTxBytes"] for stream in streams)
        return f"Streamed {100 * moved // total}% of {total / 2**20:.1f} MiB." if total else ""

    async def set(self, bean: str, attribute: str, value: object) -> None:
        await self._jolokia.ask(write(bean, attribute, value))

    async def execute(
        self, operation: str, *arguments: object, bean: str = STORAGE, timeout: float | None = 30
    ) -> Any:
        """Call a JMX operation, and return its result."""
        return (await self._jolokia.ask(call(bean, operation, *arguments), timeout=timeout))[0]
