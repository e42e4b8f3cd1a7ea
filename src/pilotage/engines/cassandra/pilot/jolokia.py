"""JMX as JSON, from an agent in the server that listens on loopback and asks for a password."""

import base64
import secrets
from typing import Any

import aiohttp

from pilotage.api.schema import Json

PORT = 8778
USER = "pilot"
STRINGS = "[Ljava.lang.String;"  # String[], in an operation's signature.


class JmxError(Exception):
    """The server refused or failed, or did not answer."""


def properties(password: str) -> str:
    """Return the text of the agent's configuration file."""
    # By default one thread answers, and a decommission would block every other call.
    options = {"host": "127.0.0.1", "port": PORT, "user": USER, "password": password, "executor": "cached"}
    return "".join(f"{key}={value}\n" for key, value in (options | {"discoveryEnabled": "false"}).items())


def read(bean: str, *attributes: str) -> Json:
    """Build a request that reads attributes of a bean."""
    return {"type": "read", "mbean": bean, "attribute": list(attributes), "config": {"maxDepth": 4}}


def write(bean: str, attribute: str, value: object) -> Json:
    """Build a request that sets an attribute of a bean."""
    return {"type": "write", "mbean": bean, "attribute": attribute, "value": value}


def call(bean: str, operation: str, *arguments: object) -> Json:
    """Build a request that calls an operation of a bean. One that is overloaded needs its signature."""
    return {"type": "exec", "mbean": bean, "operation": operation, "arguments": arguments}


class Jolokia:
    """A client of the agent. It makes up the password that the server is then started with."""

    def __init__(self, port: int = PORT) -> None:
        self.password = secrets.token_urlsafe(24)
        self._url = f"http://127.0.0.1:{port}/jolokia/?includeStackTrace=false&includeRequest=false"
        login = base64.b64encode(f"{USER}:{self.password}".encode()).decode()
        self._session = aiohttp.ClientSession(headers={"Authorization": f"Basic {login}"})

    async def ask(self, *requests: Json, timeout: float | None = 10) -> list[Any]:
        """Send the requests together, and return their values. Raise `JmxError` if any fails."""
        try:
            async with self._session.post(
                self._url, json=requests, timeout=aiohttp.ClientTimeout(timeout)
            ) as response:
                if not response.ok:
                    raise JmxError(
                        f"the agent refuses the call: {' '.join((await response.text()).split())[:400]}"
                    )
                answers = await response.json(content_type=None)
        except (aiohttp.ClientError, TimeoutError, ValueError) as error:
            raise JmxError(f"the server does not answer ({type(error).__name__})") from error
        for answer in answers if isinstance(answers, list) else [answers]:
            if answer["status"] != 200:
                raise JmxError(answer["error"].rpartition("Exception : ")[2][:400])
        return [answer["value"] for answer in answers]

    async def close(self) -> None:
        await self._session.close()
