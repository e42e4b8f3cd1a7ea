"""An HTTPS client for a search cluster, which logs in with a credential Secret."""

import base64
import contextlib
import json
import string
from http import client
from typing import Any, Self
from urllib.parse import quote

from pilotage.client import login


class Rejected(Exception):
    """The server answered with an error."""

    def __init__(self, status: int, content: bytes) -> None:
        super().__init__(f"HTTP {status}: {content[:500].decode(errors='replace').strip()}")
        self.status, self.kind = status, ""
        # A proxy or a plugin may answer in text.
        with contextlib.suppress(ValueError, LookupError, TypeError):
            self.kind = json.loads(content)["error"]["type"]


FAILURES = (Rejected, OSError, client.HTTPException)


class Connection(client.HTTPConnection):
    """An HTTPS connection that opens at the first request, and again after the server closes it."""

    def __init__(self, login: "Login", address: str, connect_timeout: float, timeout: float) -> None:
        super().__init__(login.host, login.port, timeout)
        self._login, self._address, self._connect_timeout = login, address, connect_timeout

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def connect(self) -> None:
        link = self._login.dial(self._address, self._connect_timeout)
        link.settimeout(self.timeout)
        self.sock = self._login.tls.wrap_socket(link, server_hostname=self.host)

    def exchange(self, method: str, path: str, body: bytes = b"") -> client.HTTPResponse:
        """Send a request, and return the response whatever its status."""
        token = base64.b64encode(f"{self._login.username}:{self._login.password}".encode()).decode()
        headers = {"Authorization": f"Basic {token}"} | ({"Content-Type": "application/json"} if body else {})
        self.request(method, quote(f"/{path.lstrip('/')}", string.punctuation), body or None, headers)
        return self.getresponse()

    def ask(self, method: str, path: str, body: object = None) -> Any:
        """Send a JSON request and return the decoded answer, or raise Rejected. Bytes are sent as they are."""
        if body is None:
            sent = b""
        elif isinstance(body, bytes):
            sent = body
        else:
            sent = json.dumps(body).encode()
        response = self.exchange(method, path, sent)
        content = response.read()
        if response.status >= 300:
            raise Rejected(response.status, content)
        return json.loads(content) if content else None


class Login(login.Login):
    """The address and credentials of a search cluster."""

    def connect(self, *, address: str = "", connect_timeout: float = 2, timeout: float = 30) -> Connection:
        """Return a connection to the Service, or to the node at `address`. TLS always checks the Service's
        name.
        """
        return Connection(self, address, connect_timeout, timeout)

    def ask(self, method: str, path: str, body: object = None, *, timeout: float = 30) -> Any:
        """Send one request through the Service, and return the decoded answer."""
        with self.connect(timeout=timeout) as connection:
            return connection.ask(method, path, body)
