"""Logging in as an application does: with nothing but a credential Secret, over verified TLS."""

import asyncio
import base64
import functools
import socket
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Self

from pilotage.api.schema import Json
from pilotage.errors import Refusal


@dataclass(frozen=True, kw_only=True)
class Login:
    """The contents of a credential Secret. An engine's subclass adds `connect`."""

    host: str
    port: int
    username: str
    password: str = field(repr=False)
    database: str = ""
    authority: str = field(default="", repr=False)  # The CA, in PEM. Empty means the system's.
    values: Mapping[str, bytes] = field(default_factory=dict, repr=False, compare=False)  # The whole Secret.

    @classmethod
    def from_secret(cls, secret: Json) -> Self:
        return cls._from_data({key: base64.b64decode(value) for key, value in secret["data"].items()})

    @classmethod
    def from_folder(cls, folder: Path) -> Self:
        """Read a Secret that is mounted as a volume."""
        return cls._from_data({file.name: file.read_bytes() for file in folder.iterdir() if file.is_file()})

    @classmethod
    def from_api(cls, name: str) -> Self:
        """Read a Secret from the Kubernetes API, with this pod's own permissions."""
        return cls.from_secret(asyncio.run(_read_secret(name)))

    @classmethod
    def _from_data(cls, data: Mapping[str, bytes]) -> Self:
        return cls(
            host=data["host"].decode(),
            port=int(data["port"]),
            username=data["username"].decode(),
            password=data["password"].decode(),
            database=data.get("database", b"").decode(),
            authority=data.get("ca.crt", b"").decode(),
            values=data,
        )

    @functools.cached_property
    def tls(self) -> ssl.SSLContext:
        context = ssl.create_default_context(cadata=self.authority or None)
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # As lenient as the servers' own clients.
        return context

    def dial(self, address: str, timeout: float) -> socket.socket:
        """Open a TCP connection, with no TLS yet. `address` spares the DNS lookup; TLS still verifies the
        name.
        """
        link = socket.create_connection((address or self.host, self.port), timeout)
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        return link


async def _read_secret(name: str) -> Json:
    from pilotage.kube import connection, kinds
    from pilotage.kube.client import ApiError, Kube

    kube = Kube(connection.in_pod())
    try:
        secret = await kube.get(kinds.SECRET, kube.namespace, name)
    except ApiError as error:
        raise Refusal(f"The Secret {name} cannot be read: {error}.") from error
    finally:
        await kube.close()
    if not secret:
        raise Refusal(f"The Secret {name} cannot be read: it does not exist yet.")
    return secret
