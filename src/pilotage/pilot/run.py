"""The pilot's process: what every engine's pilot is given, and what it must do."""

import asyncio
import logging
import os
import signal
import time
from collections.abc import Callable, Mapping
from functools import partial
from typing import Protocol

import msgspec
from aiohttp import web

from pilotage import memory
from pilotage.api.pilot import Pilot
from pilotage.api.pod import PROBE_PORT, Environment
from pilotage.kube import connection
from pilotage.kube.client import ApiError, Kube
from pilotage.pilot import memory_limit, metrics, volume_use
from pilotage.pilot.certificates import Certificates
from pilotage.pilot.children import Children
from pilotage.pilot.readiness import Readiness
from pilotage.pilot.resource import PilotResource
from pilotage.pilot.wakeup import Wakeup
from pilotage.telemetry import logs, scrapes
from pilotage.telemetry.figures import Source

log = logging.getLogger(__name__)


class PilotContext:
    """All that an engine's pilot works with. `wakeup` is notified of new orders, a child's exit, and SIGTERM."""

    def __init__(self, environment: Environment, kube: Kube) -> None:
        self.environment, self.kube = environment, kube
        self.wakeup = Wakeup()
        self.children = Children(self.wakeup.notify)
        self.certificates = Certificates(kube, environment.namespace)
        self._new_orders = Wakeup()
        self.resource = PilotResource(kube, environment, self._on_orders)
        self.has_orders = asyncio.Event()  # Set once the first orders and certificates are loaded.
        self.leaving_since: float | None = None  # When SIGTERM came.
        self.readiness = Readiness()

    @property
    def ready(self) -> bool:
        """The answer to the readiness probe."""
        return self.readiness.ready

    @ready.setter
    def ready(self, ready: bool) -> None:
        self.readiness.ready = ready

    async def leave_service(self) -> None:
        """Become unready, and wait until the Service sends no new client here."""
        since = self.leaving_since
        await self.readiness.leave_service(time.monotonic() - since if since else None)

    @property
    def pilot(self) -> Pilot:
        assert self.resource.pilot
        return self.resource.pilot

    def leave(self) -> None:
        """Note that the pod is terminating. The signal is not passed on: each engine stops its server its own
        way.
        """
        self.leaving_since = self.leaving_since or time.monotonic()
        self.wakeup.notify()

    async def keep_certificates(self) -> None:
        """Load the certificates that the orders name, whenever the orders change."""
        while True:
            await self._new_orders.wait()
            try:
                await self.certificates.load(self.pilot.spec.tls)
            except ApiError as error:
                log.warning("Cannot load certificates: %s", error)
                await asyncio.sleep(1)
                self._new_orders.notify()
            else:
                self.has_orders.set()
                self.wakeup.notify()

    def _on_orders(self) -> None:
        self._new_orders.notify()
        self.wakeup.notify()


class EnginePilot(Protocol):
    """What an engine implements to run as a pilot."""

    async def run(self) -> None:
        """Supervise the server. Return once the pod is leaving and the server has stopped."""

    def metrics(self) -> list[Source]:
        """Return the sources that a scrape reads. They must share no lock and no connection with `run`."""


def main(member: Callable[[PilotContext], EnginePilot]) -> None:
    """Run a pilot with this engine's member, and exit the process when it ends."""
    about = {name: os.environ.get(f"PILOTAGE_{name.upper()}", "") for name in ("namespace", "cluster", "pod")}
    logs.configure(logs.Format.JSON, **about)
    memory.shrink_tls_buffers()
    memory.drop_public_authorities()
    # Not asyncio.run, which at the end would wait for threads that may be stuck in a DNS lookup.
    try:
        asyncio.new_event_loop().run_until_complete(_run(member))
    except Exception:
        log.exception("The pilot failed, so its container and the database server will restart")
        os._exit(1)
    os._exit(0)


def read_environment(variables: Mapping[str, str]) -> Environment:
    """Decode the container's variables. Where the spec has no memory limit, the namespace may have added one."""
    environment = msgspec.convert(dict(variables), Environment, strict=False)
    return msgspec.structs.replace(environment, memory=environment.memory or memory_limit.read())


async def _run(member: Callable[[PilotContext], EnginePilot]) -> None:
    context = PilotContext(read_environment(os.environ), Kube(connection.in_pod(), timeout=3))
    for number in (signal.SIGTERM, signal.SIGINT):
        asyncio.get_running_loop().add_signal_handler(number, context.leave)
    await _serve_probes(context)
    await _serve_metrics(context)
    problems = context.resource.problems.watch_volume(context.environment.data)
    upkeep = (memory.keep_heap_small(), problems, context.keep_certificates())
    jobs = (*upkeep, context.resource.run(), _supervise(context, member))
    tasks = [asyncio.create_task(job) for job in jobs]
    done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
    done.pop().result()


async def _supervise(context: PilotContext, member: Callable[[PilotContext], EnginePilot]) -> None:
    log.info("Waiting for the Pilot %s and its certificates", context.environment.pod)
    while not context.has_orders.is_set():
        if context.leaving_since:
            return
        await context.wakeup.wait()
    if _awaits_admission(context) and await asyncio.to_thread(volume_use.is_empty, context.environment.data):
        log.info("Waiting for the operator to confirm that the empty volume has its pool's grown size")
        while _awaits_admission(context):
            if context.leaving_since:
                return
            await context.wakeup.wait()
    engine = member(context)
    with scrapes.registered(*engine.metrics()):
        await engine.run()


def _awaits_admission(context: PilotContext) -> bool:
    return volume_use.awaits_admission(context.pilot.spec.volume, context.environment.pod_uid)


async def _serve_metrics(context: PilotContext) -> None:
    scrapes.sources.append(partial(metrics.of_member, lambda: context.ready, lambda: context.resource.status))
    scrapes.sources.append(partial(metrics.of_volume, context.environment.data))
    await scrapes.serve(context.environment.pod_ip, metrics.SCRAPE_TIMEOUT)


async def _serve_probes(context: PilotContext) -> None:
    """Answer the kubelet's probes.

    Liveness is the pilot's own: a server that is slow to recover must never be killed for it.
    """

    async def answer(request: web.BaseRequest) -> web.Response:
        ok = request.path == "/live" or (request.path == "/ready" and context.readiness.probe())
        return web.Response(status=200 if ok else 503)

    runner = web.ServerRunner(web.Server(answer, access_log=None))
    await runner.setup()
    await web.TCPSite(runner, context.environment.pod_ip, PROBE_PORT).start()
