"""Finds the seeds.

Orders name them, and pilots tell one another their addresses, with no need of the operator.
"""

import asyncio
import contextlib
import socket
import time

import msgspec

from pilotage.engines.cassandra import launch
from pilotage.engines.cassandra.launch import Launch, MemberState, PeerMessage
from pilotage.engines.cassandra.orders import Orders, Sight, Volume
from pilotage.pilot.peers import Peers
from pilotage.pilot.run import PilotContext

LOOK_UP_EVERY = 10.0  # Seconds between two DNS look-ups of the external seeds.


class Seeds:
    """Exchanges peer messages with the seeds' pilots, and resolves the external seeds."""

    def __init__(self, context: PilotContext) -> None:
        self._context = context
        self._peers = Peers(context.environment, msgspec.json.Decoder(PeerMessage).decode, self._on_message)
        # The last look-up: when it expires, the hosts, and their addresses.
        self._external: tuple[float, tuple[str, ...], list[str]] = 0.0, (), []

    async def start(self) -> None:
        await self._peers.start(self._context.certificates.accepting, self._context.certificates.dialling)

    def publish(self, volume: Volume, sight: Sight) -> None:
        """Tell the peers whether this member has joined, and the ring that it sees if its server is normal."""
        joined = volume.state == "joined"
        if joined and sight.mode == "NORMAL":
            message = PeerMessage(joined=True, owners=sight.owners, down=sight.down)
        else:
            message = PeerMessage(joined=joined)
        self._peers.publish(msgspec.json.encode(message))

    async def decide(self, orders: Orders, volume: Volume) -> Launch | MemberState:
        """Ask `launch.decide` whether the server may start, with what the seeds say now."""
        environment = self._context.environment
        peers = self._peers
        peers.keep(orders.seeds)
        external = await self._look_up(orders.external_seeds)
        heard = {peers.addresses[name]: message for name, message in peers.heard.items()}
        return launch.decide(
            orders, volume, environment.pod_ip, heard, external, {*orders.seeds} <= {environment.pod}
        )

    def misses_live_node(self, sight: Sight) -> bool:
        """Say whether the server sees a node as down that the seeds see as up."""
        return launch.misses_live_node(sight.down, self._peers.heard)

    async def _look_up(self, hosts: tuple[str, ...]) -> list[str]:
        """Resolve the external seeds.

        The server is given only addresses: a name that led to its own address would let it found a ring.
        """
        until, known, found = self._external
        if hosts != known or time.monotonic() > until:
            found = [
                address for answer in await asyncio.gather(*map(_addresses, hosts)) for address in answer
            ]
            self._external = time.monotonic() + LOOK_UP_EVERY, hosts, found
        return found

    def _on_message(self, old: PeerMessage | None, new: PeerMessage | None) -> None:
        if old != new:
            self._context.wakeup.notify()


async def _addresses(host: str) -> list[str]:
    with contextlib.suppress(OSError, UnicodeError):
        lookup = asyncio.get_running_loop().getaddrinfo(host, None, family=socket.AF_INET)
        return [str(answer[4][0]) for answer in await asyncio.wait_for(lookup, 2)]
    return []
