"""Reaching an IPv6 server through an IPv4 address."""

import asyncio
import os

from pilotage.engines.mysql.pilot.replication import ipv4


async def test_an_ipv6_server_is_reached_through_loopback_in_both_directions():
    payload = os.urandom(5 * 2**20)

    async def answer(reader, writer):
        writer.write(await reader.readexactly(5) + payload)
        await writer.drain()
        writer.close()

    server = await asyncio.start_server(answer, "::1", 0)
    async with server, ipv4.reachable("::1", server.sockets[0].getsockname()[1]) as (address, port):
        assert address == "127.0.0.1"
        reader, writer = await asyncio.open_connection(address, port)
        writer.write(b"hello")
        assert await reader.read() == b"hello" + payload
        writer.close()


async def test_any_other_address_is_used_as_it_is():
    async with ipv4.reachable("db.example", 3306) as found:
        assert found == ("db.example", 3306)
