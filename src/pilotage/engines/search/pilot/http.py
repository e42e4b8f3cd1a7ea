"""Requests to the pod's own server."""

import re
import ssl
from typing import Any

import aiohttp
import msgspec

from pilotage.engines.search import names

OVERLOADED = 429  # A full queue, or a circuit breaker.


class Error(Exception):
    """A request to the server failed. `status` is 0 if the server did not answer."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status

    @property
    def transient(self) -> bool:
        """Whether the server is only away, is overloaded, or has no master."""
        return self.status in (0, OVERLOADED, 503)

    @property
    def refused(self) -> bool:
        """Whether the server rejects the request itself, so that sending it again would not help."""
        return 400 <= self.status < 500 and not self.transient


class Api:
    """The pilot's client for its own server's REST API."""

    def __init__(self) -> None:
        # On loopback, where the certificate may be the user's own, with any names.
        self.tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
        self.tls.check_hostname, self.tls.verify_mode = False, ssl.CERT_NONE
        self.login: aiohttp.BasicAuth | None = None
        self._session = aiohttp.ClientSession(f"https://127.0.0.1:{names.HTTP_PORT}")

    async def call(
        self,
        method: str,
        path: str,
        body: object = None,
        *,
        login: aiohttp.BasicAuth | None = None,
        timeout: float = 10,
        tolerate: int = 0,
    ) -> Any:
        """Send a request and return the decoded answer. Raise Error for any error status but `tolerate`."""
        headers = {"Content-Type": "application/json"}
        if login := login or self.login:
            headers["Authorization"] = login.encode()
        try:
            async with self._session.request(
                method,
                path,
                data=None if body is None else msgspec.json.encode(body),
                headers=headers,
                ssl=self.tls,
                timeout=aiohttp.ClientTimeout(timeout),
            ) as response:
                content = await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Error(0, f"the server does not answer ({str(error) or 'timeout'})") from error
        if not response.ok and response.status != tolerate:
            raise Error(response.status, _reason(content))
        return msgspec.json.decode(content or b"{}")


class _Cause(msgspec.Struct):
    """An exception in the server's error answer."""

    reason: str | None = None
    caused_by: "_Cause | None" = None

    @property
    def root(self) -> str:
        inner = self.caused_by.root if self.caused_by else ""
        return inner or self.reason or ""

    @property
    def text(self) -> str:
        outer, root = root_cause(self.reason or ""), root_cause(self.root)
        return outer if root in outer else f"{outer}: {root}"


class _Failure(msgspec.Struct):
    """An error answer, in any of the shapes that the servers and their plugins use."""

    error: _Cause | str = ""
    message: str = ""
    reason: str = ""


def root_cause(trace: str) -> str:
    """Return the innermost cause in a Java stack trace, which the servers print last."""
    return re.split(r"nested: |Caused by: ", trace)[-1].partition("\n")[0].strip(" ;.")[:300]


def _reason(content: bytes) -> str:
    try:
        failure = msgspec.json.decode(content, type=_Failure)
    except msgspec.DecodeError:
        failure = _Failure()
    cause = failure.error.text if isinstance(failure.error, _Cause) else failure.error
    return (cause or failure.reason or failure.message or content.decode(errors="replace"))[:600]
