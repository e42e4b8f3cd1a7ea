"""The answer to the readiness probe, and leaving the Service before a server stops."""

import asyncio
import contextlib

from pilotage.api.pod import UNREADY_AFTER

LINGER = 1.0  # Seconds for kube-proxy to stop sending clients to a pod that is unready or terminating.
PROBE_PATIENCE = 10.0  # A user's podTemplate may have replaced the probe.


class Readiness:
    """Says whether the pod is ready, and notices when the kubelet has learnt that it is not."""

    def __init__(self) -> None:
        self.ready = False
        self._failed_probes = 0
        self._seen_unready = asyncio.Event()
        self._seen_unready.set()

    def probe(self) -> bool:
        """Answer one probe."""
        self._failed_probes = 0 if self.ready else self._failed_probes + 1
        if self.ready:
            self._seen_unready.clear()
        elif self._failed_probes >= UNREADY_AFTER:
            self._seen_unready.set()
        return self.ready

    async def leave_service(self, terminating_for: float | None) -> None:
        """Become unready, and wait until the Service sends no new client here.

        A terminating pod leaves the Service at once. Any other does when its probes have failed.
        """
        self.ready = False
        if self._seen_unready.is_set():
            return
        if terminating_for is None:
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(self._seen_unready.wait(), PROBE_PATIENCE)
        await asyncio.sleep(max(0.0, LINGER - (terminating_for or 0.0)))
