"""Keeps the resident memory of the operator and of a pilot small. A pilot's counts against its server's limit."""

import asyncio.sslproto
import ctypes
import gc
import ssl

import aiohttp.connector

TLS_BUFFER_BYTES = 16 * 1024  # The most that one TLS record carries.
TRIM_PERIOD = 10.0
YOUNG_OBJECTS = 20_000  # More than a page of a list holds, so that one is freed before it is looked at.
OWN_MAPPING_BYTES = 2 * 2**20
_M_MMAP_THRESHOLD, _M_ARENA_MAX = -3, -8  # From glibc's malloc.h.


def shrink_tls_buffers() -> None:
    """Make asyncio read TLS connections in smaller pieces, in this whole process.

    Its default costs each connection 256 kB at once, and more after a large response. Each watch and each peer
    holds a connection, and asyncio has no setting for one connection.
    """
    asyncio.sslproto.SSLProtocol.max_size = TLS_BUFFER_BYTES


def drop_public_authorities() -> None:
    """Free the public CA certificates that aiohttp loads when it is imported, which take about 2 MB.

    Pilotage gives each of its connections the CAs to trust. After this, one that is given none trusts no server.
    """
    empty = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    aiohttp.connector._SSL_CONTEXT_VERIFIED = aiohttp.connector._SSL_CONTEXT_UNVERIFIED = empty


def collect_cycles_less_often() -> None:
    """Make the garbage collector skip what exists by now, and wait for more new objects.

    Decoded JSON has no cycles, and is freed by its reference counts. By default, each page of a list would set
    off dozens of collections.
    """
    gc.freeze()
    gc.set_threshold(YOUNG_OBJECTS)


async def keep_heap_small() -> None:
    """Make all threads share one heap, and return its free pages to the kernel now and then. Needs glibc.

    glibc would otherwise keep what a backup or a large query once took, in a heap for each thread. Blocks as
    large as a backup's pieces stay out of the heap, which they would fragment.
    """
    libc = ctypes.CDLL(None)
    libc.mallopt(_M_ARENA_MAX, 1)
    libc.mallopt(_M_MMAP_THRESHOLD, OWN_MAPPING_BYTES)
    while True:
        await asyncio.sleep(TRIM_PERIOD)
        libc.malloc_trim(0)
