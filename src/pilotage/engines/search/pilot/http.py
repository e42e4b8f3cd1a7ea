"""Requests to the pod's own server."""

import ssl
from typing import Any

import aiohttp
import msgspec

from pilotage.engines.search import names


class Error(Exception):
    """`status` is 0 if the server did not answer."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


class Api:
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
        patience: float = 10,
        tolerate: int = 0,
    ) -> Any:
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
                timeout=aiohttp.ClientTimeout(patience),
            ) as response:
                content = await response.read()
        except (aiohttp.ClientError, TimeoutError) as error:
            raise Error(0, f"the server does not answer ({str(error) or 'timeout'})") from error
        if not response.ok and response.status != tolerate:
            raise Error(response.status, _reason(content))
        return msgspec.json.decode(content or b"{}")


class _Cause(msgspec.Struct):
    reason: str | None = None


class _Failure(msgspec.Struct):
    error: _Cause | str = ""
    message: str = ""
    reason: str = ""


def _reason(content: bytes) -> str:
    try:
        failure = msgspec.json.decode(content, type=_Failure)
    except msgspec.DecodeError:
        failure = _Failure()
    cause = failure.error.reason if isinstance(failure.error, _Cause) else failure.error
    return (cause or failure.reason or failure.message or content.decode(errors="replace"))[:400]
