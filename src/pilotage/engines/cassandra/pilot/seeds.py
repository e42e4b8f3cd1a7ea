"""Finding the seeds. Orders name them, and pilots tell one another their addresses, with no operator."""

import asyncio
import contextlib
import socket
import time

import msgspec

from pilotage.engines.cassandra import launch
from pilotage.engines.cassandra.launch import Hold, Launch, PeerMessage
from pilotage.engines.cassandra.orders import Orders, Sight, Volume
from pilotage.pilot.peers import Peers
from pilotage.pilot.run import PilotContext

LOOK_UP_EVERY = 10.0


class Seeds:
    def __init__(self, context: PilotContext) -> None:
        self._context = context
        self._peers = Peers(context.environment, msgspec.json.Decoder(PeerMessage).decode, self._on_hail)
        self._external: tuple[float, tuple[str, ...], list[str]] = 0.0, (), []

    async def start(self) -> None:
        await self._peers.start(self._context.certificates.accepting, self._context.certificates.dialling)

    def tell(self, volume: Volume, sight: Sight) -> None:
        joined = volume.state == "joined"
        normal = joined and sight.mode == "NORMAL"
        hail = (
            PeerMessage(joined=True, owners=sight.owners, down=sight.down)
            if normal
            else PeerMessage(joined=joined)
        )
        self._peers.publish(msgspec.json.encode(hail))

    async def decide(self, orders: Orders, volume: Volume) -> Launch | Hold:
        me, peers = self._context.environment, self._peers
        peers.keep(orders.seeds)
        external = await self._look_up(orders.external_seeds)
        heard = {peers.addresses[name]: hail for name, hail in peers.heard.items()}
        return launch.decide(orders, volume, me.pod_ip, heard, external, {*orders.seeds} <= {me.pod})

    async def _look_up(self, hosts: tuple[str, ...]) -> list[str]:
        """Here, and not by the server, which would take a name of its own address as leave to found a ring."""
        until, known, found = self._external
        if hosts != known or time.monotonic() > until:
            found = [each for answer in await asyncio.gather(*map(_addresses, hosts)) for each in answer]
            self._external = time.monotonic() + LOOK_UP_EVERY, hosts, found
        return found

    def _on_hail(self, old: PeerMessage | None, new: PeerMessage | None) -> None:
        if old != new:
            self._context.wakeup.notify()


async def _addresses(host: str) -> list[str]:
    with contextlib.suppress(OSError, UnicodeError):
        lookup = asyncio.get_running_loop().getaddrinfo(host, None, family=socket.AF_INET)
        return [str(answer[4][0]) for answer in await asyncio.wait_for(lookup, 2)]
    return []
