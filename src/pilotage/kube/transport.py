"""HTTP to one API server: connections, timeouts, Retry-After, the proxy and the login."""

import asyncio
import contextlib
import time
import urllib.request
from collections.abc import Awaitable, Callable, Mapping
from functools import cached_property

import aiohttp
from yarl import URL

from pilotage.kube.connection import Connection

FAILURES = (aiohttp.ClientError, OSError)  # What a request, or reading its response, may raise.
LONGEST_PAUSE = 60.0  # Seconds. A Retry-After beyond this is cut down to it.
_NOT_CARRIED_OUT = (429, 503)  # After any other error, a write may have been made.


def retry_after(response: aiohttp.ClientResponse) -> float:
    """Return the seconds that an overloaded or starting server asks to be left alone for, or 0."""
    asked = response.headers.get("Retry-After", "")
    if not asked.isdecimal() or (response.status != 429 and response.status < 500):
        return 0.0
    return min(max(1.0, float(asked)), LONGEST_PAUSE)


class Transport:
    """Sends requests with the connection's credentials, and renews those when the server refuses them."""

    def __init__(self, connection: Connection, timeout: float) -> None:
        self._connection, self._timeout = connection, timeout
        self._proxy = connection.proxy or _proxy_for(URL(connection.server))
        self._authorization = ""
        self._renewals, self._renewed_at = 0, 0.0
        self._renewing = asyncio.Lock()

    @cached_property
    def _session(self) -> aiohttp.ClientSession:
        """The session, which is made at first use because it needs a running event loop."""
        # No limit, since each watch holds a connection.
        connector = aiohttp.TCPConnector(ssl=self._connection.tls, limit=0)
        return aiohttp.ClientSession(connector=connector, cookie_jar=aiohttp.DummyCookieJar())

    async def close(self) -> None:
        await self._session.close()

    async def send(
        self,
        method: str,
        path: str,
        query: Mapping[str, str],
        content: bytes | None = None,
        media: str = "application/json",
        silence: float = 0,
    ) -> aiohttp.ClientResponse:
        """Send a request, and return the response with its body unread. The caller must release it.

        `silence` is how long the server may send nothing, if that is longer than the usual timeout.
        A request that is answered with Retry-After is sent again after that pause, while the pauses together fit
        in the timeout.
        """

        async def attempt(authorization: str) -> aiohttp.ClientResponse:
            headers = {"Content-Type": media}
            if authorization:
                headers["Authorization"] = authorization
            return await self._session.request(
                method,
                self._connection.server.rstrip("/") + path,
                params=query,
                data=content,
                headers=headers,
                proxy=self._proxy,
                server_hostname=self._connection.server_name,
                allow_redirects=False,
                timeout=aiohttp.ClientTimeout(connect=self._timeout, sock_read=silence or self._timeout),
            )

        paused = 0.0
        while True:
            response = await self._logged_in(attempt)
            pause = retry_after(response)
            repeatable = method == "GET" or response.status in _NOT_CARRIED_OUT
            if not pause or not repeatable or paused + pause > self._timeout:
                return response
            response.release()
            await asyncio.sleep(pause)
            paused += pause

    async def _logged_in(
        self, attempt: Callable[[str], Awaitable[aiohttp.ClientResponse]]
    ) -> aiohttp.ClientResponse:
        """Call `attempt` with the credentials, and once more with new ones if the server refuses them."""
        if not self._renewals:
            await self._renew(0)
        elif time.monotonic() - self._renewed_at > self._connection.renew_after:
            with contextlib.suppress(OSError):  # The old ones may still work.
                await self._renew(self._renewals)
        used = self._renewals
        response = await attempt(self._authorization)
        if response.status != 401:
            return response
        response.release()
        await self._renew(used)
        return await attempt(self._authorization)

    async def _renew(self, used: int) -> None:
        """Get the credentials that follow those of renewal number `used`. Requests that ask together share them."""
        async with self._renewing:
            if self._connection.authorize and self._renewals == used:
                self._authorization = await self._connection.authorize()
                self._renewals += 1
                self._renewed_at = time.monotonic()


def _proxy_for(server: URL) -> str | None:
    """Return the proxy that the environment names for a server.

    aiohttp's `trust_env` would look this up in a thread for each request, and take passwords from ~/.netrc.
    """
    if urllib.request.proxy_bypass(server.host_port_subcomponent or ""):
        return None
    proxies = urllib.request.getproxies()
    proxy = proxies.get(server.scheme) or proxies.get("all")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy
