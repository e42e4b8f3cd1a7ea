"""The pilot sends no password to a server without TLS."""

import asyncio
import ssl
import struct

import pymysql
import pytest
from pymysql.constants import CLIENT

from pilotage.engines.mysql.pilot.server import tls_only


async def test_a_server_that_offers_no_tls_hears_nothing():
    heard = asyncio.get_running_loop().create_future()

    async def serve(reader, writer):
        flags = CLIENT.PROTOCOL_41 | CLIENT.SECURE_CONNECTION | CLIENT.PLUGIN_AUTH
        greeting = b"\x0a8.4.2\0\1\0\0\0saltsalt\0" + struct.pack(
            "<HBHHB", flags & 0xFFFF, 255, 2, flags >> 16, 21
        )
        greeting += bytes(10) + b"saltsaltsalt\0mysql_clear_password\0"
        writer.write(struct.pack("<I", len(greeting)) + greeting)
        heard.set_result(await reader.read(1000))
        writer.close()

    async with await asyncio.start_server(serve, "127.0.0.1", 0) as server:
        port = server.sockets[0].getsockname()[1]
        tls = ssl.create_default_context()
        with pytest.raises(pymysql.OperationalError):
            await tls_only.connect(host="127.0.0.1", port=port, user="mover", password="hunter2", ssl=tls)
        assert await heard == b""
