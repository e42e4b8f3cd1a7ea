"""The metrics that every pilot has. Its engine adds the server's own."""

import asyncio
import contextlib
import os
import ssl
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime

from pilotage import __version__
from pilotage.api.pilot import PilotStatus
from pilotage.telemetry.figures import Readings, counter, gauge

SCRAPE_TIMEOUT = 3.0  # Seconds that a scrape waits for its sources.

INFO = gauge("pilot_info", "Always 1, with the pilot's version.", "version")
ROLE = gauge("member_role", "1 for the role that the member has.", "role")
STATE = gauge("member_state", "1 for what the member is doing or awaiting.", "state")
READY = gauge("member_ready", "Whether the member serves clients.")
HEALTHY = gauge("member_healthy", "Whether the member does all that its role asks.")
FAILING = gauge("member_failing", "Whether the server fails to start.")
SERVER = gauge("server_info", "Always 1, with the server's version.", "version")
UP = gauge("server_up", "Whether the server gave its figures to this scrape.")
STARTS = counter("server_starts", "Times that this run of the pilot has started the server.")
CERTIFICATE = gauge(
    "server_certificate_expiry_timestamp_seconds", "When the certificate that clients are shown expires."
)
VALID_FROM = gauge("server_certificate_start_timestamp_seconds", "When it became valid.")
SIZE = gauge("volume_size_bytes", "The size of the data volume's file system.")
AVAILABLE = gauge("volume_available_bytes", "What the server can still write to it.")
INODES = gauge("volume_inodes", "The file system's inodes.")
FREE_INODES = gauge("volume_available_inodes", "Those that are unused.")
HEAP = gauge("jvm_heap_used_bytes", "The Java heap in use.")
HEAP_MAX = gauge("jvm_heap_max_bytes", "The most that the heap may grow to.")
COLLECTIONS = counter("jvm_gc_collections", "Garbage collections.", "collector")
COLLECTING = counter("jvm_gc_seconds", "Time spent on them.", "collector")

# A volume that hangs must not use up the threads that an election writes with.
_disk_thread = ThreadPoolExecutor(1)
_UNVERIFIED = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
_UNVERIFIED.check_hostname, _UNVERIFIED.verify_mode = False, ssl.CERT_NONE


async def of_member(ready: Callable[[], bool], report: Callable[[], PilotStatus | None]) -> Readings:
    """Yield the member's readiness, and what its latest report says."""
    yield INFO(1, __version__)
    yield READY(ready())
    status = report() or PilotStatus(state="AwaitingOrders")
    yield STATE(1, status.state)
    yield HEALTHY(status.healthy)
    yield FAILING(status.failing)
    if status.role:
        yield ROLE(1, status.role)
    if status.version:
        yield SERVER(1, status.version)


async def of_volume(path: str) -> Readings:
    """Yield the size and use of the file system at `path`."""
    with contextlib.suppress(OSError):
        found = await asyncio.get_running_loop().run_in_executor(_disk_thread, os.statvfs, path)
        yield SIZE(found.f_blocks * found.f_frsize)
        yield AVAILABLE(found.f_bavail * found.f_frsize)
        if found.f_files:  # Some file systems have no fixed number.
            yield INODES(found.f_files)
            yield FREE_INODES(found.f_favail)


async def of_server(read: Callable[[], Readings], failure: type[Exception]) -> Readings:
    """Yield what `read` gives, and whether the server answered in time. `failure` is what `read` may raise."""
    found = []
    with contextlib.suppress(TimeoutError, failure):
        async with asyncio.timeout(SCRAPE_TIMEOUT - 0.5):
            async for reading in read():
                found.append(reading)
    yield UP(bool(found))
    for reading in found:
        yield reading


async def of_certificate(host: str, port: int) -> Readings:
    """Yield the dates of the certificate that the server shows.

    They come from a handshake, since a server may go on showing a certificate that its files no longer hold.
    """
    with contextlib.suppress(OSError):
        _, writer = await asyncio.open_connection(host, port, ssl=_UNVERIFIED)
        shown = writer.get_extra_info("ssl_object").getpeercert(binary_form=True)
        writer.close()
        start, end = validity(shown)
        yield VALID_FROM(start)
        yield CERTIFICATE(end)


def validity(certificate: bytes) -> tuple[float, float]:
    """Return the start and the end of a DER certificate's validity, as Unix times.

    `ssl` decodes only a certificate that it has verified, and a pilot has no other library.
    """
    fields = _der_elements(_der_elements(_der_elements(certificate)[0][1])[0][1])
    # The version, which comes first, is optional.
    (_, start), (_, end) = _der_elements(fields[4 if fields[0][0] == 0xA0 else 3][1])
    return _parse_time(start.decode()), _parse_time(end.decode())


def _parse_time(text: str) -> float:
    if len(text) <= 13:  # UTCTime, whose year has two digits.
        text = ("19" if text >= "50" else "20") + text
    return datetime.strptime(text, "%Y%m%d%H%M%SZ").replace(tzinfo=UTC).timestamp()


def _der_elements(content: bytes) -> list[tuple[int, bytes]]:
    """Split a run of DER elements into the tag and the content of each."""
    found = []
    while content:
        start = 2 + (content[1] - 0x80 if content[1] > 0x80 else 0)
        end = start + (int.from_bytes(content[2:start]) if start > 2 else content[1])
        found.append((content[0], content[start:end]))
        content = content[end:]
    return found
