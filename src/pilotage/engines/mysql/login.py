"""Logging in as an application does: with nothing but a credential Secret, over verified TLS."""

import base64
import functools
import socket
import ssl
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import pymysql

from pilotage.api.schema import Json


@dataclass(frozen=True, kw_only=True)
class Login:
    host: str
    port: int
    username: str
    password: str = field(repr=False)
    database: str = ""
    authority: str = field(default="", repr=False)  # Empty means those that the system trusts.

    @classmethod
    def from_secret(cls, secret: Json) -> "Login":
        return cls._of({key: base64.b64decode(value) for key, value in secret["data"].items()})

    @classmethod
    def from_folder(cls, folder: Path) -> "Login":
        """From a Secret that is mounted as a volume."""
        return cls._of({file.name: file.read_bytes() for file in folder.iterdir() if file.is_file()})

    @classmethod
    def _of(cls, data: Mapping[str, bytes]) -> "Login":
        return cls(
            host=data["host"].decode(),
            port=int(data["port"]),
            username=data["username"].decode(),
            password=data["password"].decode(),
            database=data.get("database", b"").decode(),
            authority=data.get("ca.crt", b"").decode(),
        )

    @functools.cached_property
    def _tls(self) -> ssl.SSLContext:
        context = ssl.create_default_context(cadata=self.authority or None)
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT  # As lenient as MySQL's own client.
        return context

    def connect(
        self, *, address: str = "", connect_timeout: float = 2, timeout: float = 30
    ) -> "pymysql.Connection[pymysql.cursors.Cursor]":
        """An autocommit connection. `address` spares the DNS lookup; the name is still verified."""
        connection = pymysql.Connection(
            host=self.host,
            port=self.port,
            user=self.username,
            password=self.password.encode(),  # pymysql would encode a str as Latin-1.
            database=self.database or None,
            ssl=self._tls,
            autocommit=True,
            read_timeout=timeout,
            write_timeout=timeout,
            defer_connect=True,
        )
        link = socket.create_connection((address or self.host, self.port), connect_timeout)
        link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        connection.connect(link)
        return connection
