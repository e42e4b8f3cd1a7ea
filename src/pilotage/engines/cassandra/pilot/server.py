"""The running server: what it sees, and what it can be told."""

import re
from typing import Any

from msgspec import Struct

from pilotage.api.schema import Json
from pilotage.engines.cassandra.orders import NO_SIGHT, Factors, Sight
from pilotage.engines.cassandra.pilot.jolokia import STRINGS, JmxError, Jolokia, call, read

STORAGE = "org.apache.cassandra.db:type=StorageService"
GOSSIPER = "org.apache.cassandra.net:type=Gossiper"
MESSAGING = "org.apache.cassandra.net:type=MessagingService"
STREAMS = "org.apache.cassandra.net:type=StreamManager"
LOAD = "org.apache.cassandra.metrics:type=Storage,name=Load"
_ATTRIBUTES = (
    *(
        "OperationMode",
        "ReleaseVersion",
        "LocalHostId",
        "GossipRunning",
        "NativeTransportRunning",
        "SchemaVersion",
    ),
    *("HostIdToEndpoint", "LiveNodes", "JoiningNodes", "LeavingNodes", "MovingNodes"),
)


class Facts(Struct, frozen=True, kw_only=True):
    sight: Sight = NO_SIGHT
    version: str = ""
    host_id: str = ""
    gossips: bool = False
    serves: bool = False
    load: int = 0


def sight(values: Json, keyspaces: Factors) -> Sight:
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
    """From `NetworkTopologyStrategy {dc1=3, dc2=3/1}`, where the part after a slash counts transient replicas."""
    return {name: int(factor) for name, factor in re.findall(r"[{ ]([^{=,]+)=(\d+)", info)}


class Server:
    def __init__(self, jolokia: Jolokia) -> None:
        self._jolokia = jolokia
        self._keyspaces: tuple[str, Factors] = "", {}

    async def look(self) -> Facts:
        """Asked too early, some attributes would set up the server's own tables from the wrong thread."""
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
        [listed] = await self._jolokia.ask(read(STORAGE, "NonLocalStrategyKeyspaces"))
        found = sorted(listed["NonLocalStrategyKeyspaces"])
        if not found:
            raise JmxError("the server has no schema yet")
        infos = await self._jolokia.ask(
            *(call(STORAGE, "getKeyspaceReplicationInfo", name) for name in found)
        )
        return dict(zip(found, map(factors, infos), strict=True))

    async def tokens(self) -> tuple[str, ...]:
        return tuple((await self._jolokia.ask(read(STORAGE, "Tokens")))[0]["Tokens"])

    async def snapshot(self, tag: str) -> None:
        """Of every table, each flushed first."""
        await self.do(f"takeSnapshot(java.lang.String,java.util.Map,{STRINGS})", tag, {}, [], timeout=None)

    async def streaming(self) -> str:
        [found] = await self._jolokia.ask(read(STREAMS, "CurrentStreams"))
        streams = found["CurrentStreams"]
        total = sum(each["totalRxBytes"] + each["totalTxBytes"] for each in streams)
        moved = sum(each["currentRxBytes"] + each["currentTxBytes"] for each in streams)
        return f"Streamed {100 * moved // total}% of {total / 2**20:.1f} MiB." if total else ""

    async def do(
        self, operation: str, *arguments: object, bean: str = STORAGE, timeout: float | None = 30
    ) -> Any:
        return (await self._jolokia.ask(call(bean, operation, *arguments), timeout=timeout))[0]
