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

SCRAPE_TIMEOUT = 8.0  # Prometheus waits 10 s by default.

INFO = gauge("operator_info", "Always 1, with the operator's version.", "version")
LEADER = gauge("operator_leader", "Whether this replica leads. Only the leader reports on clusters.")
QUEUE = gauge("operator_queue_depth", "Resources that wait to be reconciled.", "loop")
RECONCILIATIONS = durations(
    "operator_pass", "Reconciliations of one resource.", "loop", "result", type="histogram"
)
REQUESTS = counter(
    "operator_api_requests", "Requests to the Kubernetes API. The code 0 is no answer.", "verb", "code"
)

_durations = timer(RECONCILIATIONS, (0.001, 0.005, 0.025, 0.1, 0.5, 2.5, 10, 60))
_queues: dict[str, Sized] = {}


async def serve(kube: Kube) -> None:
    """Start serving the operator's metrics."""
    scrapes.sources.append(partial(readings, kube))
    await scrapes.serve(None, SCRAPE_TIMEOUT)


@contextlib.contextmanager
def controller_running(controller: str, queue: Sized) -> Iterator[None]:
    """Export the depth of a controller's queue. Controllers run only on the leader, so this marks it too."""
    for result in ("done", "failed"):
        _durations.labels(controller, result)
    _queues[controller] = queue
    try:
        yield
    finally:
        _queues.pop(controller, None)


@contextlib.contextmanager
def reconciliation(controller: str, **log_fields: str) -> Iterator[None]:
    """Time one reconciliation, and give each line that it logs `log_fields` and a random ID."""
    began = time.monotonic()
    try:
        with logs.about(**log_fields, **{"pass": secrets.token_hex(3)}):
            yield
    except Exception:
        _durations.labels(controller, "failed").observe(time.monotonic() - began)
        raise
    _durations.labels(controller, "done").observe(time.monotonic() - began)


async def readings(kube: Kube) -> Readings:
    """Yield the operator's own metrics, for one scrape."""
    yield INFO(1, __version__)
    yield LEADER(bool(_queues))
    for controller, queue in _queues.items():
        yield QUEUE(len(queue), controller)
    for (verb, code), count in kube.requests.items():
        yield REQUESTS(count, verb, str(code))
    for family in _durations.collect():
        yield family
