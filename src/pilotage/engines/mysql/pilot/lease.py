"""The pilot's side of the record: watching the Lease, and swapping it."""

import asyncio
import contextlib
import logging
from collections.abc import Callable

from pilotage.api import meta
from pilotage.api.pod import Environment
from pilotage.api.schema import Json
from pilotage.engines.mysql import names, record
from pilotage.engines.mysql.record import Record
from pilotage.kube import cache, kinds
from pilotage.kube.client import ApiError, Kube

log = logging.getLogger(__name__)


class Lease:
    """The Lease that holds the record. `changed` is called when it changes, and when a swap ends."""

    def __init__(self, kube: Kube, environment: Environment, changed: Callable[[], None]) -> None:
        self._kube, self._environment, self._changed = kube, environment, changed
        self._name = names.base(environment.cluster)
        self.cache = cache.single_object(
            kube, kinds.LEASE, environment.namespace, self._name, self._decode, changed
        )
        self._writing: asyncio.Task[None] | None = None
        self._reading: asyncio.Task[None] | None = None

    @property
    def stored(self) -> tuple[str, Record | None]:
        """The Lease's resource version and its record, as last read. The record is None if there is no Lease."""
        return self.cache.group().get(self._name, ("", None))

    @property
    def idle(self) -> bool:
        """Whether no swap is in flight."""
        return not self._writing or self._writing.done()

    def swap(self, version: str, new: Record) -> None:
        """Write the record in the background, unless the Lease has changed since `version`."""
        self._writing = asyncio.create_task(self._swap(version, new))
        self._writing.add_done_callback(lambda _: self._changed())

    def catch_up(self) -> None:
        """Read the Lease again in the background, as when a peer knows a later record.

        After a partition, the watch can be slow to notice.
        """
        if not self._reading or self._reading.done():
            self._reading = asyncio.create_task(self._read())

    async def _read(self) -> None:
        with contextlib.suppress(ApiError):
            await self.cache.refresh(self._name)

    async def _swap(self, version: str, new: Record) -> None:
        body = record.lease_patch(new)
        body["metadata"]["resourceVersion"] = version
        try:
            self.cache.put(await self._kube.patch(kinds.LEASE, self._environment.namespace, self._name, body))
        except ApiError as error:
            if error.code != 409:
                log.warning("Cannot write the election record to the Lease %s: %s", self._name, error)
                await asyncio.sleep(0.5)
            await self._read()

    def _decode(self, body: Json) -> tuple[str, Record | None]:
        if body["metadata"].get("labels", {}).get(meta.CLUSTER_ID) != self._environment.cluster_id:
            raise ValueError("it belongs to another cluster")
        return body["metadata"]["resourceVersion"], record.read(body)
