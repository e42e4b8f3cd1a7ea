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


class Leadership:
    def __init__(self, kube: Kube, namespace: str, name: str, identity: str, duration: float = 15) -> None:
        self._kube, self._namespace, self._name, self._identity = kube, namespace, name, identity
        self._duration = duration
        self._seen = ("", 0.0)  # The Lease's version, and since when it has been that.
        self._renewed = 0.0

    async def acquire(self) -> None:
        while not await self._try(self._duration / 3):
            await asyncio.sleep(self._duration / 15)

    async def hold(self) -> None:
        """Renew. Returns when the lead may soon be another's, with a third of the duration to spare."""
        while True:
            await asyncio.sleep(min(self._duration / 5, self._left()))
            if not (left := self._left()):
                return
            await self._try(left)

    def _left(self) -> float:
        return max(0.0, self._renewed + self._duration * 2 / 3 - time.monotonic())

    async def release(self) -> None:
        with contextlib.suppress(ApiError, TimeoutError):
            async with asyncio.timeout(2):
                lease = await self._kube.get(kinds.LEASE, self._namespace, self._name)
                if lease and lease["spec"].get("holderIdentity") == self._identity:
                    await self._write(lease, "")

    async def _try(self, patience: float) -> bool:
        began = time.monotonic()
        try:
            async with asyncio.timeout(patience):
                lease = await self._kube.get(kinds.LEASE, self._namespace, self._name)
                if lease and not self._free(lease):
                    return False
                await self._write(lease, self._identity)
        except (ApiError, TimeoutError) as error:
            log.warning(
                "Cannot take the Lease %s/%s: %s", self._namespace, self._name, str(error) or "no answer"
            )
            return False
        self._renewed = began
        return True

    def _free(self, lease: Json) -> bool:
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
