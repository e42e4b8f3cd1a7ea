"""Each pilot's latest message, delivered to all its peers over mutual TLS.

A pilot dials every peer and listens. Its call also gives its own address, so a peer finds a new pod
at once, with no wait for DNS and no help from the operator.
"""

import asyncio
import contextlib
import logging
import ssl
from collections.abc import Callable, Iterable
from typing import Generic, TypeVar

import aiohttp
from aiohttp import web
from yarl import URL

from pilotage.api.pod import PEER_PORT, Environment
from pilotage.pilot.wakeup import Wakeup

log = logging.getLogger(__name__)
T = TypeVar("T")


class Peers(Generic[T]):
    """The connections to the other members' pilots.

    `heard` holds the latest message of each peer that is connected and spoke within `timeout`. `changed` is
    called with a peer's old and new message, where None means no contact.
    """

    def __init__(
        self,
        environment: Environment,
        decode: Callable[[bytes], T],
        changed: Callable[[T | None, T | None], None],
        port: int = PEER_PORT,
    ) -> None:
        self.heard: dict[str, T] = {}
        self.addresses: dict[str, str] = {}
        self.timeout = 3.0
        self._environment, self._decode, self._changed, self._port = environment, decode, changed, port
        self._message = b""
        self._listeners: set[Wakeup] = set()
        self._dialers: dict[str, tuple[asyncio.Task[None], Wakeup]] = {}
        self._hints: dict[str, str] = {}  # Each peer's last known address, which is tried before DNS.

    async def start(self, accepting: ssl.SSLContext, dialling: ssl.SSLContext) -> None:
        self._session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=dialling, ttl_dns_cache=1))
        application = web.Application()
        application.router.add_get("/peers/{name}", self._serve)
        self._runner = web.AppRunner(application, access_log=None, shutdown_timeout=0.1)
        await self._runner.setup()
        await web.TCPSite(self._runner, self._environment.pod_ip, self._port, ssl_context=accepting).start()

    async def stop(self) -> None:
        self.keep(())
        await self._session.close()
        await self._runner.cleanup()

    def publish(self, message: bytes) -> None:
        """Make this the message that peers get: at once if it is new, and again often enough to stay heard."""
        if message != self._message:
            self._message = message
            for wakeup in self._listeners:
                wakeup.notify()

    def keep(self, names: Iterable[str]) -> None:
        """Listen to these members, and to no others."""
        wanted = set(names) - {self._environment.pod}
        for name in self._dialers.keys() - wanted:
            self._dialers.pop(name)[0].cancel()
        for name in wanted - self._dialers.keys():
            wakeup = Wakeup()
            self._dialers[name] = asyncio.create_task(self._dial(name, wakeup)), wakeup

    async def _serve(self, request: web.Request) -> web.StreamResponse:
        """Stream this pilot's messages to a peer that has called."""
        if request.match_info["name"] != self._environment.pod:
            raise web.HTTPMisdirectedRequest  # The address was another member's before.
        caller = request.query["from"]
        self._hints[caller] = request.query["address"]
        if caller in self._dialers:
            self._dialers[caller][1].notify()
        socket = web.WebSocketResponse(compress=False)
        await socket.prepare(request)
        self._listeners.add(wakeup := Wakeup())
        try:
            with contextlib.suppress(ConnectionError):
                while True:
                    if self._message:
                        await socket.send_bytes(self._message)
                    await wakeup.wait(self.timeout * 0.4)
        finally:
            self._listeners.discard(wakeup)
        return socket

    async def _dial(self, name: str, wakeup: Wakeup) -> None:
        """Keep listening to one peer, and reconnect whenever that ends."""
        host = f"{name}.{self._environment.domain}"
        failures = 0
        while True:
            # Every third try asks DNS, in case the known address is stale.
            address = self._hints.get(name, host) if failures % 3 < 2 else host
            try:
                await self._listen(name, host, address)
            except (aiohttp.ClientError, OSError, ValueError) as error:
                log.debug("No word from %s at %s: %r", name, address, error)
            finally:
                old = self.heard.pop(name, None)
            if old is not None:
                log.info("Lost contact with %s", name)
                self._changed(old, None)
            failures = 0 if old is not None else failures + 1
            await wakeup.wait(min(0.1 * failures, 0.5))

    async def _listen(self, name: str, host: str, address: str) -> None:
        query = {"from": self._environment.pod, "address": self._environment.pod_ip}
        url = URL.build(scheme="wss", host=address, port=self._port, path=f"/peers/{name}", query=query)
        async with asyncio.timeout(min(self.timeout, 2)):
            # No closing handshake: a peer that is given up on would not answer it.
            timeout = aiohttp.ClientWSTimeout(ws_close=0.01)
            socket = await self._session.ws_connect(url, server_hostname=host, timeout=timeout)
        async with socket:
            self._hints[name] = self.addresses[name] = socket.get_extra_info("peername", (address,))[0]
            while (message := await socket.receive(self.timeout)).type == aiohttp.WSMsgType.BINARY:
                old = self.heard.get(name)
                self.heard[name] = self._decode(message.data)
                self._changed(old, self.heard[name])
