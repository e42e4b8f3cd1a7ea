"""An IPv4 address for a server that has an IPv6 one. MySQL's CLONE cannot parse those, and fails with error 3869."""

import asyncio
import contextlib
from collections.abc import AsyncIterator

CHUNK = 2**20


@contextlib.asynccontextmanager
async def reachable(address: str, port: int) -> AsyncIterator[tuple[str, int]]:
    """Give the address and port to use. For IPv6 that is a port on loopback which passes bytes on, TLS included."""
    if ":" not in address:
        yield address, port
        return

    async def forward(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with contextlib.closing(writer), contextlib.suppress(OSError):
            far_reader, far_writer = await asyncio.open_connection(address, port, limit=CHUNK)
            await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))

    with contextlib.closing(await asyncio.start_server(forward, "127.0.0.1", 0)) as server:
        yield "127.0.0.1", server.sockets[0].getsockname()[1]


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with contextlib.closing(writer), contextlib.suppress(OSError):
        while data := await reader.read(CHUNK):
            writer.write(data)
            await writer.drain()
