"""How the primary points the write Service at itself.

One change of the selector is one update of the endpoints, where moving a label would be two.
"""

import asyncio
import logging
import math
import time
from collections.abc import Callable

from pilotage.api import meta
from pilotage.api.pod import Environment
from pilotage.api.schema import Json
from pilotage.engines.mysql import names
from pilotage.engines.mysql.pilot.lease import Lease
from pilotage.engines.mysql.protocol.routing import Route
from pilotage.kube import cache, kinds
from pilotage.kube.client import ApiError, Kube
from pilotage.pilot.wakeup import Wakeup

log = logging.getLogger(__name__)


class Router:
    """Keeps the write Service's selector on this pod while a route is wanted. `problem` says why it cannot."""

    def __init__(
        self, kube: Kube, environment: Environment, lease: Lease, changed: Callable[[], None]
    ) -> None:
        self._kube, self._environment, self._lease, self._changed = kube, environment, lease, changed
        self._name = names.primary_service(environment.cluster)
        self._wakeup = Wakeup()
        self._cache = cache.single_object(
            kube, kinds.SERVICE, environment.namespace, self._name, dict, self._on_service
        )
        self._wanted: Route | None = None
        self._selected = False
        self._selected_until = -math.inf
        self.problem = ""

    def _on_service(self) -> None:
        service = self._cache.group().get(self._name, {"spec": {}})
        selected = service["spec"].get("selector") == {meta.POD_NAME: self._environment.pod}
        if selected != self._selected:
            self._selected, self._selected_until = selected, time.monotonic()
            self._changed()
        self._wakeup.notify()

    def unrouted(self, now: float) -> float:
        """Return `Facts.unrouted`."""
        return 0.0 if self._selected else now - self._selected_until

    def want(self, route: Route | None) -> None:
        """Ask for this route. None leaves the Service as it is."""
        if route != self._wanted:
            self._wanted = route
            self._wakeup.notify()

    @property
    def routed(self) -> bool:
        """Whether the Service points at this pod, in the wanted epoch."""
        service, route = self._cache.group().get(self._name), self._wanted
        if not service or not route or route.back_to:
            return False
        return self._selected and _epoch(service) == route.epoch

    async def run(self) -> None:
        await asyncio.gather(self._cache.run(), self._keep_routed())

    async def _keep_routed(self) -> None:
        while True:
            await self._wakeup.wait(0.5 if self.problem else None)
            try:
                self.problem = await self._route(self._wanted) if self._wanted and not self.routed else ""
            except ApiError as error:
                self.problem = f"The Service {self._name} cannot be pointed at this pod: {error}"
            if self._wanted:
                self._changed()

    async def _route(self, route: Route) -> str:
        """Patch the Service, unless another member has the better claim. Return the problem, or ""."""
        epoch = route.epoch
        if self.problem:
            await self._cache.refresh(self._name)
        service = self._cache.group().get(self._name)
        if (
            not service
            or service["metadata"].get("labels", {}).get(meta.CLUSTER_ID) != self._environment.cluster_id
        ):
            return f"The Service {self._name} is missing, or is not this cluster's."
        if route.back_to and not (self._selected and _epoch(service) == epoch):
            return ""
        if route.tentative and _epoch(service) >= epoch:
            # Another member was first. The patch below is a compare-and-swap, so it cannot overtake one either.
            return ""
        if _epoch(service) > epoch:
            # Nearly always this member is deposed. If the record says otherwise, the annotation is wrong.
            await self._lease.cache.refresh(names.base(self._environment.cluster))
            record = self._lease.stored[1]
            if not record or record.epoch != epoch:
                return f"The Service {self._name} was pointed at the primary of a later epoch, so it is left alone."
        pod = route.back_to or self._environment.pod
        # In a merge patch, None removes a key.
        selector = dict.fromkeys(service["spec"].get("selector", {})) | {meta.POD_NAME: pod}
        metadata = {
            "resourceVersion": service["metadata"]["resourceVersion"],
            "annotations": {meta.EPOCH: str(epoch)},
        }
        body = {"metadata": metadata, "spec": {"selector": selector}}
        self._cache.put(await self._kube.patch(kinds.SERVICE, self._environment.namespace, self._name, body))
        log.info("The write Service points %s, in epoch %d", f"at {pod}" if route.back_to else "here", epoch)
        return ""


def _epoch(service: Json) -> int:
    text = service["metadata"].get("annotations", {}).get(meta.EPOCH, "")
    return int(text) if text.isdecimal() else 0
