"""The operator's process: lead, watch, and give each cluster that changed a pass."""

import asyncio
import contextlib
import logging
import os
import secrets
import signal
import socket
from collections.abc import Callable, Coroutine, Mapping, Sequence
from typing import Any

from aiohttp import web

from pilotage.api.schema import Kind
from pilotage.cluster import cluster_metrics
from pilotage.cluster.backup_plan import BackupPlanner
from pilotage.cluster.controller import ClusterReconciler
from pilotage.cluster.engine import Engine
from pilotage.cluster.observe.caches import Caches
from pilotage.cluster.resources.workload import Platform
from pilotage.cluster.view import Key
from pilotage.controller import metrics
from pilotage.errors import Refusal
from pilotage.kube.client import ApiError, Kube, path
from pilotage.kube.leader import Leadership
from pilotage.kube.queue import WorkQueue

log = logging.getLogger(__name__)

PROBE_PORT = 8081
WORKERS = 8
PASS_PATIENCE = 120.0


async def run(
    kube: Kube,
    engines: Sequence[Engine[Any]],
    *,
    image: str,
    namespaces: Sequence[str] = (),
    pull_secret: str = "",
    registry: str = "",
    pinned: Mapping[str, tuple[str, ...]] | None = None,
    lease_namespace: str,
    plan_backups: BackupPlanner | None = None,
    beside: Sequence[Callable[[], Coroutine[Any, Any, None]]] = (),
) -> None:
    """Until SIGTERM. Losing the lead ends the work, and it is taken up afresh with the lead."""
    main = asyncio.current_task()
    assert main
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, main.cancel)
    in_pod = "KUBERNETES_SERVICE_HOST" in os.environ
    # A pod that restarts takes its own lease back at once. Elsewhere a host name is not unique.
    leadership = Leadership(
        kube,
        lease_namespace,
        "pilotage",
        socket.gethostname() + ("" if in_pod else f"-{secrets.token_hex(4)}"),
    )
    with contextlib.suppress(asyncio.CancelledError):
        await _require_crds(kube, engines, namespaces)
        platform = Platform(image, pull_secret, await _assigns_users(kube), registry, dict(pinned or {}))
        if in_pod:
            await _serve_probe()
            await metrics.serve(kube)
        while True:
            await leadership.acquire()
            log.info("Leading")
            async with asyncio.TaskGroup() as group:
                jobs = (
                    operate(kube, engines, platform, namespaces, plan_backups),
                    *(each() for each in beside),
                )
                work = [group.create_task(each) for each in jobs]
                await leadership.hold()
                for task in work:
                    task.cancel()
            log.warning("Lost the lead")
    await leadership.release()


async def operate(
    kube: Kube,
    engines: Sequence[Engine[Any]],
    platform: Platform,
    namespaces: Sequence[str],
    plan_backups: BackupPlanner | None = None,
) -> None:
    by_name = {engine.name: engine for engine in engines}
    queue: WorkQueue[Key] = WorkQueue()
    kinds = {engine.name: engine.definition.kind for engine in engines}
    store = Caches(kube, kinds, namespaces, queue.add, platform.pinned)
    settled: dict[Key, dict[tuple[Kind, str], str]] = {}

    async def visit(key: Key) -> float | None:
        with metrics.one_pass("clusters", engine=key.engine, namespace=key.namespace, cluster=key.name):
            async with asyncio.timeout(PASS_PATIENCE):
                again = await ClusterReconciler(
                    kube, store, platform, by_name[key.engine], key, settled.setdefault(key, {}), plan_backups
                ).run()
        if again is None:
            del settled[key]
        return again

    async with asyncio.TaskGroup() as group:
        for watch in store.watches():
            group.create_task(watch)
        group.create_task(cluster_metrics.show(store, kinds))
        with metrics.working("clusters", queue):
            await store.synced()
            await queue.serve(visit, WORKERS)


async def _require_crds(kube: Kube, engines: Sequence[Engine[Any]], namespaces: Sequence[str]) -> None:
    for engine in engines:
        try:
            await kube.request(
                "GET", path(engine.definition.kind, namespaces[0] if namespaces else ""), limit="1"
            )
        except ApiError as error:
            if error.code == 404:
                raise Refusal("Pilotage's CRDs are not installed here: run `pilotage install`.") from error
            raise


async def _assigns_users(kube: Kube) -> bool:
    """OpenShift gives each namespace a range of users, and refuses pods that name their own."""
    groups = (await kube.request("GET", "/apis")).json()["groups"]
    return any(group["name"] == "security.openshift.io" for group in groups)


async def _serve_probe() -> None:
    async def answer(_: web.BaseRequest) -> web.Response:
        return web.Response()

    runner = web.ServerRunner(web.Server(answer, access_log=None))
    await runner.setup()
    await web.TCPSite(runner, port=PROBE_PORT).start()
