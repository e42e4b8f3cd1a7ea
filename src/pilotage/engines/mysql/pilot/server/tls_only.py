"""A MySQL connection that never logs in without TLS."""

from typing import Any

import aiomysql
import pymysql
from pymysql.constants import CLIENT, CR


class _Connection(aiomysql.Connection):  # type: ignore[misc]
    async def _request_authentication(self) -> None:
        if not self.server_capabilities & CLIENT.SSL:
            raise pymysql.OperationalError(CR.CR_SSL_CONNECTION_ERROR, "it offers no TLS")
        await super()._request_authentication()


async def connect(**options: Any) -> Any:
    """Connect as aiomysql does, which would send the password in the clear to a server that offers no TLS."""
    connection = _Connection(**options)
    await connection._connect()
    return connection
