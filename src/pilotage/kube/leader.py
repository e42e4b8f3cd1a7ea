"""Leader election on a Lease. Expiry is judged on this process's own clock, never on a timestamp."""

import asyncio
import contextlib
import logging
import time
from datetime import UTC, datetime

from pilotage.api.schema import Json
from pilotage.kube import kinds
from pilotage.kube.client import ApiError, Kube

log = logging.getLogger(__name__)


class LeaderElection:
    """One candidate, named `identity`, for the Lease `name`. The Lease lasts `duration` seconds."""

    def __init__(self, kube: Kube, namespace: str, name: str, identity: str, duration: float = 15) -> None:
        self._kube, self._namespace, self._name, self._identity = kube, namespace, name, identity
        self._duration = duration
        self._seen = ("", 0.0)  # The Lease's version, and since when it has been that.
        self._renewed = 0.0

    async def acquire(self) -> None:
        """Wait until this candidate holds the Lease."""
        while not await self._try_to_take(self._duration / 3):
            await asyncio.sleep(self._duration / 15)

    async def hold(self) -> None:
        """Keep renewing the Lease. Returns if that fails, a third of the duration before another may take it."""
        while True:
            await asyncio.sleep(min(self._duration / 5, self._time_left()))
            if not (left := self._time_left()):
                return
            await self._try_to_take(left)

    def _time_left(self) -> float:
        return max(0.0, self._renewed + self._duration * 2 / 3 - time.monotonic())

    async def release(self) -> None:
        """Give up the Lease if this candidate holds it, so that the next need not wait for it to expire."""
        with contextlib.suppress(ApiError, TimeoutError):
            async with asyncio.timeout(2):
                lease = await self._kube.get(kinds.LEASE, self._namespace, self._name)
                if lease and lease["spec"].get("holderIdentity") == self._identity:
                    await self._write(lease, "")

    async def _try_to_take(self, timeout: float) -> bool:
        """Take or renew the Lease, and return whether that succeeded."""
        began = time.monotonic()
        try:
            async with asyncio.timeout(timeout):
                lease = await self._kube.get(kinds.LEASE, self._namespace, self._name)
                if lease and not self._is_available(lease):
                    return False
                await self._write(lease, self._identity)
        except (ApiError, TimeoutError) as error:
            log.warning(
                "Cannot take the Lease %s/%s: %s", self._namespace, self._name, str(error) or "no answer"
            )
            return False
        self._renewed = began
        return True

    def _is_available(self, lease: Json) -> bool:
        version, now = lease["metadata"]["resourceVersion"], time.monotonic()
        if version != self._seen[0]:
            self._seen = (version, now)
        return (
            lease["spec"].get("holderIdentity", "") in ("", self._identity)
            or now - self._seen[1] > self._duration
        )

    async def _write(self, lease: Json | None, holder: str) -> None:
        spec = {
            "holderIdentity": holder,
            "leaseDurationSeconds": max(1, round(self._duration)),
            "renewTime": datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%S.%fZ"),
        }
        if lease:
            body = {"metadata": {"resourceVersion": lease["metadata"]["resourceVersion"]}, "spec": spec}
            await self._kube.patch(kinds.LEASE, self._namespace, self._name, body)
        else:
            metadata = {"namespace": self._namespace, "name": self._name}
            await self._kube.create(kinds.LEASE, {"metadata": metadata, "spec": spec})
