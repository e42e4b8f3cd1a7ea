"""The /metrics endpoint. Sources are read when a scrape arrives, and at no other time."""

import asyncio
import contextlib
import logging
import time
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

import prometheus_client
from aiohttp import web
from prometheus_client import Metric

from pilotage.api.pod import METRICS_PORT
from pilotage.telemetry.figures import Reading, Readings, Source

log = logging.getLogger(__name__)

CACHE_SECONDS = 1.0  # An answer is reused this long, so that many scrapers cannot overload a database.
BATCH = 100  # Samples of one family that are formatted at a time.
CONTENT_TYPE = "text/plain; version=0.0.4; charset=utf-8"

prometheus_client.disable_created_metrics()  # type: ignore[no-untyped-call]


async def _process() -> Readings:
    for family in prometheus_client.PROCESS_COLLECTOR.collect():
        yield family


sources: list[Source] = [_process]


@contextlib.contextmanager
def registered(*more: Source) -> Iterator[None]:
    """Serve the metrics of these sources for as long as the context lasts."""
    sources.extend(more)
    try:
        yield
    finally:
        for source in more:
            sources.remove(source)


async def serve(host: str | None, patience: float, port: int = METRICS_PORT) -> web.ServerRunner:
    """Start the metrics server. `patience` is the timeout for each source, in seconds.

    If the port is taken, as by a sidecar, that is logged and the process goes on without metrics.
    """
    lock = asyncio.Lock()
    scraped_at = -CACHE_SECONDS
    body = b""

    async def answer(request: web.BaseRequest) -> web.Response:
        nonlocal scraped_at, body
        if request.path != "/metrics":
            return web.Response(status=404, text="The metrics are at /metrics.\n")
        async with lock:
            if time.monotonic() - scraped_at >= CACHE_SECONDS:
                body = await scrape(list(sources), patience)
                scraped_at = time.monotonic()
        return web.Response(body=body, headers={"Content-Type": CONTENT_TYPE})

    runner = web.ServerRunner(web.Server(answer, access_log=None))
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port).start()
    except OSError as error:
        log.error("Cannot serve metrics on port %d: %s", port, error.strerror)
    return runner


async def scrape(wanted: Sequence[Source], patience: float) -> bytes:
    """Read the sources concurrently, and return their metrics in Prometheus' text format.

    A source that fails, or takes over `patience` seconds, loses only the readings that it had not yet
    yielded.
    """
    exposition = _Exposition()

    async def read(source: Source) -> None:
        try:
            async with asyncio.timeout(patience):
                async for reading in source():
                    exposition.add(reading)
        except TimeoutError:
            log.debug("A source of metrics took over %g s", patience)
        except Exception:
            log.exception("A source of metrics failed")

    await asyncio.gather(*map(read, wanted))
    return exposition.text()


class _Exposition:
    """Gathers readings by family. It formats them in batches, since text takes a fraction of their memory."""

    def __init__(self) -> None:
        self._families: dict[str, Metric] = {}
        self._texts: dict[str, bytes] = {}

    def add(self, reading: Reading | Metric) -> None:
        """Add a reading, or a whole family."""
        if isinstance(reading, Metric):
            self._families[reading.name] = reading
            return
        if reading.value is None:
            return
        figure = reading.figure
        if figure.name not in self._families:
            self._families[figure.name] = Metric(figure.name.removesuffix("_total"), figure.help, figure.type)
        family = self._families[figure.name]
        labels = dict(zip(figure.labels, reading.labels, strict=True))
        family.add_sample(figure.name, labels, float(reading.value))
        if len(family.samples) >= BATCH:
            self._texts[figure.name] = self._family_text(figure.name)
            family.samples = []

    def text(self) -> bytes:
        return b"".join(map(self._family_text, self._families))

    def _family_text(self, name: str) -> bytes:
        text = prometheus_client.generate_latest(_SingleFamily(self._families[name]))
        if name not in self._texts:
            return text
        _help, _type, samples = text.split(b"\n", 2)
        return self._texts[name] + samples


class _SingleFamily(NamedTuple):
    """A collector of one metric family, so that families can be formatted one at a time."""

    family: Metric

    def collect(self) -> Iterable[Metric]:
        return [self.family]
