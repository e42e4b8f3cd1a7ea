"""The work loop of every controller: a queue of keys, and workers that call a reconciler for each key."""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Mapping
from typing import Generic, Protocol

from pilotage.controller import metrics
from pilotage.kube.client import ApiError
from pilotage.kube.queue import K, WorkQueue

log = logging.getLogger(__name__)

WORKERS = 8
TIMEOUT = 120.0  # Seconds, for one reconciliation.


class Reconciler(Protocol):
    """Brings one resource closer to its spec. It is never told what changed, and reads the present state."""

    async def reconcile(self) -> float | None:
        """Reconcile the resource once. No two calls overlap.

        - A number of seconds: call again after that long, or sooner if the key is enqueued.
        - None: the resource is gone. The runner drops this reconciler, and sets no timer.
        - An exception: the runner logs it unless it is transient, and calls again with exponential back-off.
        """


class Runner(Generic[K]):
    """Runs one controller. It keeps a reconciler for each key, and times, limits and logs its calls.

    `name` labels the metrics. `log_fields` gives the fields of each line that is logged for a key.
    """

    def __init__(
        self,
        name: str,
        new_reconciler: Callable[[K], Reconciler],
        log_fields: Callable[[K], Mapping[str, str]],
    ) -> None:
        self._name, self._new_reconciler, self._log_fields = name, new_reconciler, log_fields
        self._queue: WorkQueue[K] = WorkQueue()
        self.reconcilers: dict[K, Reconciler] = {}

    def enqueue(self, key: K) -> None:
        self._queue.add(key)

    async def run(self, ready: Callable[[], Awaitable[None]]) -> None:
        """Wait until `ready` returns, typically for caches to sync, and then serve the queue until cancelled."""
        with metrics.controller_running(self._name, self._queue):
            await ready()
            await self._queue.serve(self.reconcile, WORKERS)

    async def reconcile(self, key: K) -> float | None:
        """Call the key's reconciler once, and return or raise what it does."""
        deadline = asyncio.timeout(TIMEOUT)
        with metrics.reconciliation(self._name, **self._log_fields(key)):
            try:
                if key not in self.reconcilers:
                    self.reconcilers[key] = self._new_reconciler(key)
                async with deadline:
                    requeue_after = await self.reconcilers[key].reconcile()
            except Exception as error:
                if deadline.expired():
                    log.warning("The reconciliation took more than %.0f s, and will be retried.", TIMEOUT)
                elif not is_transient(error):
                    is_bug = not isinstance(error, ApiError)
                    log.warning("The reconciliation failed, and will be retried: %s", error, exc_info=is_bug)
                raise
        if requeue_after is None:
            del self.reconcilers[key]
        return requeue_after


def is_transient(error: Exception) -> bool:
    """Whether an error is too routine to report: no answer, a conflict, or a namespace that is being deleted."""
    return isinstance(error, ApiError) and (error.code in (0, 409) or "is being terminated" in str(error))
