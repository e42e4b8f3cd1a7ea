"""HTTP to one API server: connections, timeouts, the proxy and the login."""

import asyncio
import urllib.request
from collections.abc import Mapping
from functools import cached_property

import aiohttp
from yarl import URL

from pilotage.kube.connection import Connection

FAILURES = (aiohttp.ClientError, OSError)  # What a request, or reading its response, may raise.


class Transport:
    """Sends requests with the connection's credentials, and renews those when the server refuses them."""

    def __init__(self, connection: Connection, timeout: float) -> None:
        self._connection, self._timeout = connection, timeout
        self._proxy = connection.proxy or _proxy_for(URL(connection.server))
        self._authorization = ""
        self._renewals = 0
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

        if not self._renewals:
            await self._renew(0)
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


def _proxy_for(server: URL) -> str | None:
    """Return the proxy that the environment names for a server.

    aiohttp's `trust_env` would look this up in a thread for each request, and take passwords from ~/.netrc.
    """
    if urllib.request.proxy_bypass(server.host_port_subcomponent or ""):
        return None
    proxies = urllib.request.getproxies()
    proxy = proxies.get(server.scheme) or proxies.get("all")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy
