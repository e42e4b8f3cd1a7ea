"""The pilot's own Pilot resource: orders come in, and reports go out."""

import asyncio
import logging
from collections.abc import Callable

import msgspec

from pilotage.api import pilot
from pilotage.api.pilot import Pilot, PilotStatus
from pilotage.api.pod import Environment
from pilotage.api.schema import Json
from pilotage.kube import cache
from pilotage.kube.client import ApiError, Kube
from pilotage.pilot.problems import Problems
from pilotage.pilot.wakeup import Wakeup

log = logging.getLogger(__name__)

QUIET = 0.05  # Seconds for which a report must stay the same before it is sent.
MAX_DELAY = 1.5


class PilotResource:
    """Watches the Pilot for orders, and writes reports to its status. `changed` is called on new orders."""

    def __init__(self, kube: Kube, environment: Environment, changed: Callable[[], None]) -> None:
        self._kube, self._environment, self._changed = kube, environment, changed
        self._cache = cache.single_object(
            kube, pilot.KIND, environment.namespace, environment.pod, _decode, self._on_change
        )
        self._status: PilotStatus | None = None
        self._backup: Json = {}
        self._tls = ""
        self._wakeup = Wakeup()
        self.quiet = QUIET
        self.problems = Problems(self._report_again)
        self.pilot: Pilot | None = None
        """The last Pilot of this cluster that was seen. Its orders stand while there is no other."""

    @property
    def status(self) -> PilotStatus | None:
        """The latest report, sent or not."""
        return self._status

    def report(self, status: PilotStatus) -> None:
        """Replace the report. It is sent in the background, once it has stopped changing."""
        orders = self.pilot.spec.volume if self.pilot else None
        status = msgspec.structs.replace(
            status,
            pod_uid=self._environment.pod_uid,
            backup=self._backup,
            tls=self._tls,
            ailments=self.problems.summary,
            volume=self.problems.meter.use if orders and orders.measure else None,
        )
        if status != self._status:
            self._status = status
            self._wakeup.notify()

    def report_backup(self, report: Json) -> None:
        """Replace the part of the report that is about backup jobs."""
        self._backup = report
        self._report_again()

    def report_tls(self, revision: str) -> None:
        """Report the revision of the certificates that the server has loaded."""
        self._tls = revision
        self._report_again()

    def _report_again(self) -> None:
        if self._status:
            self.report(self._status)

    async def run(self) -> None:
        await asyncio.gather(self._cache.run(), self._send())

    def _current(self) -> Pilot | None:
        found = self._cache.group().get(self._environment.pod)
        return found if found and found.spec.cluster_id == self._environment.cluster_id else None

    def _on_change(self) -> None:
        self._wakeup.notify()
        if current := self._current():
            old, self.pilot = self.pilot, current
            if not old or old.metadata.generation != current.metadata.generation or old.spec != current.spec:
                self._changed()
        elif foreign := self._cache.group().get(self._environment.pod):
            log.error(
                "Refusing the Pilot %s: it belongs to the cluster %s, and this pod to %s",
                foreign.metadata.name,
                foreign.spec.cluster_id,
                self._environment.cluster_id,
            )

    async def _send(self) -> None:
        while True:
            await self._wakeup.wait()
            for _ in range(round(MAX_DELAY / self.quiet)):
                before = self._status
                await asyncio.sleep(self.quiet)
                if self._status is before:
                    break
            current = self._current()
            if not current or not self._status or current.status == self._status:
                continue
            metadata = {"name": current.metadata.name, "namespace": current.metadata.namespace}
            body = {"metadata": metadata | {"uid": current.metadata.uid}, "status": self._status}
            try:
                self._cache.put(await self._kube.apply(pilot.KIND, body, "status"))
            except ApiError as error:
                log.debug("Cannot report: %s", error)
                await asyncio.sleep(1)
                self._wakeup.notify()


def _decode(body: Json) -> Pilot:
    return msgspec.convert(body, Pilot)
