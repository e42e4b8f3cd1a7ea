"""The operator's own metrics: whether it leads, and how much work it has."""

import contextlib
import secrets
import time
from collections.abc import Iterator, Sized
from functools import partial

from pilotage import __version__
from pilotage.kube.client import Kube
from pilotage.telemetry import logs, scrapes
from pilotage.telemetry.figures import Readings, counter, durations, gauge, timer

PATIENCE = 8.0  # Prometheus waits 10 s by default.

INFO = gauge("operator_info", "Always 1, with the operator's version.", "version")
LEADER = gauge("operator_leader", "Whether this replica leads. Only the leader reports on clusters.")
QUEUE = gauge("operator_queue_depth", "Resources that wait for a pass.", "loop")
PASSES = durations("operator_pass", "Passes over one resource.", "loop", "result", type="histogram")
REQUESTS = counter(
    "operator_api_requests", "Requests to the Kubernetes API. The code 0 is no answer.", "verb", "code"
)

_passes = timer(PASSES, (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60))
_queues: dict[str, Sized] = {}


async def serve(kube: Kube) -> None:
    scrapes.sources.append(partial(readings, kube))
    await scrapes.serve(None, PATIENCE)


@contextlib.contextmanager
def working(loop: str, queue: Sized) -> Iterator[None]:
    """For the life of a loop, which runs only with the lead."""
    for result in ("done", "failed"):
        _passes.labels(loop, result)
    _queues[loop] = queue
    try:
        yield
    finally:
        _queues.pop(loop, None)


@contextlib.contextmanager
def one_pass(loop: str, **about: str) -> Iterator[None]:
    """It is timed, and each line that it logs has `about` and an ID."""
    began = time.monotonic()
    try:
        with logs.about(**about, **{"pass": secrets.token_hex(3)}):
            yield
    except Exception:
        _passes.labels(loop, "failed").observe(time.monotonic() - began)
        raise
    _passes.labels(loop, "done").observe(time.monotonic() - began)


async def readings(kube: Kube) -> Readings:
    yield INFO(1, __version__)
    yield LEADER(bool(_queues))
    for loop, queue in _queues.items():
        yield QUEUE(len(queue), loop)
    for (verb, code), count in kube.requests.items():
        yield REQUESTS(count, verb, str(code))
    for family in _passes.collect():
        yield family
