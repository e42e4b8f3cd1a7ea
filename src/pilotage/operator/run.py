"""The operator's process: it wins the leader election, and then wires up and runs the controllers."""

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

from pilotage import memory
from pilotage.backup.controller.policy import BackupEngine
from pilotage.backup.controller.reconciler import BackupReconciler
from pilotage.cluster import cluster_metrics
from pilotage.cluster.controller import ClusterReconciler
from pilotage.cluster.observe.caches import Caches
from pilotage.cluster.resources.workload import Platform
from pilotage.cluster.view import Key
from pilotage.controller import metrics
from pilotage.controller.runner import Runner
from pilotage.errors import Refusal
from pilotage.kube.client import ApiError, Kube, path
from pilotage.kube.leader import LeaderElection
from pilotage.operator import cluster_domain

log = logging.getLogger(__name__)

PROBE_PORT = 8081


async def run(
    kube: Kube,
    engines: Sequence[BackupEngine[Any]],
    *,
    image: str,
    architecture: str = "",
    namespaces: Sequence[str] = (),
    pull_secret: str = "",
    registry: str = "",
    pinned: Mapping[str, tuple[str, ...]] | None = None,
    lease_namespace: str,
    other_controllers: Sequence[Callable[[], Coroutine[Any, Any, None]]] = (),
) -> None:
    """Run the operator until SIGTERM.

    The controllers, and `other_controllers` with them, run only while this replica leads. They are cancelled
    when it loses the lead, and start afresh when it regains it.
    """
    memory.shrink_tls_buffers()
    memory.collect_cycles_less_often()
    memory.drop_public_authorities()
    main = asyncio.current_task()
    assert main
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, main.cancel)
    in_pod = "KUBERNETES_SERVICE_HOST" in os.environ
    # A pod that restarts takes its own lease back at once. Elsewhere a host name is not unique.
    holder = socket.gethostname() if in_pod else f"{socket.gethostname()}-{secrets.token_hex(4)}"
    election = LeaderElection(kube, lease_namespace, "pilotage", holder)
    with contextlib.suppress(asyncio.CancelledError):
        await _require_crds(kube, engines, namespaces)
        platform = Platform(
            image=image,
            pull_secret=pull_secret,
            assigns_users=await _assigns_users(kube),
            registry=registry,
            pinned=dict(pinned or {}),
            domain=cluster_domain.read(),
            architecture=architecture,
        )
        if in_pod:
            await _serve_probe()
            await metrics.serve(kube)
        while True:
            await election.acquire()
            log.info("Leading")
            async with asyncio.TaskGroup() as group:
                tasks = [group.create_task(operate(kube, engines, platform, namespaces))]
                tasks += [group.create_task(controller()) for controller in other_controllers]
                if in_pod:  # Elsewhere there may be no glibc.
                    tasks.append(group.create_task(memory.keep_heap_small()))
                await election.hold()
                for task in tasks:
                    task.cancel()
            log.warning(
                "Lost the lead: the Lease could not be renewed. The controllers stop until it is regained."
            )
    await election.release()


async def operate(
    kube: Kube, engines: Sequence[BackupEngine[Any]], platform: Platform, namespaces: Sequence[str]
) -> None:
    """Run the cluster and backup controllers, with new caches, until cancelled."""
    by_name = {engine.name: engine for engine in engines}
    kinds = {engine.name: engine.definition.kind for engine in engines}

    def new_reconciler(key: Key) -> ClusterReconciler:
        engine = by_name[key.engine]
        backups = BackupReconciler(kube, caches, engine, key)
        return ClusterReconciler(kube, caches, platform, engine, key, backups)

    runner: Runner[Key] = Runner("clusters", new_reconciler, _log_fields)
    caches = Caches(kube, kinds, namespaces, runner.enqueue, platform.pinned)
    async with asyncio.TaskGroup() as group:
        for watch in caches.watches():
            group.create_task(watch)
        group.create_task(cluster_metrics.export(caches, kinds))
        await runner.run(ready=caches.synced)


def _log_fields(key: Key) -> dict[str, str]:
    return {"engine": key.engine, "namespace": key.namespace, "cluster": key.name}


async def _require_crds(kube: Kube, engines: Sequence[BackupEngine[Any]], namespaces: Sequence[str]) -> None:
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
    """Whether this is OpenShift, which assigns user IDs by namespace and refuses pods that name their own."""
    groups = (await kube.request_json("GET", "/apis"))["groups"]
    return any(group["name"] == "security.openshift.io" for group in groups)


async def _serve_probe() -> None:
    async def answer(_: web.BaseRequest) -> web.Response:
        return web.Response()

    runner = web.ServerRunner(web.Server(answer, access_log=None))
    await runner.setup()
    await web.TCPSite(runner, port=PROBE_PORT).start()
