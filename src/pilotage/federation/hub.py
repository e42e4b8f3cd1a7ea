"""The hub: a link for each Site, and a pass for each FederatedResource that a change may concern."""

import asyncio
import logging
from collections.abc import Hashable, Sequence
from functools import partial

import msgspec

from pilotage.api import operation
from pilotage.api.cluster import Condition
from pilotage.api.federation import RESOURCE, SITE, FederatedResource, Site, SiteStatus
from pilotage.api.operation import DatabaseOperation
from pilotage.api.schema import Json
from pilotage.cluster.backup_plan import restate
from pilotage.cluster.status import status
from pilotage.controller import clock, metrics
from pilotage.federation.adapters import Adapter
from pilotage.federation.controller import FederationReconciler
from pilotage.federation.link import Link
from pilotage.federation.metrics import readings
from pilotage.federation.site_writer import SiteWriter
from pilotage.kube.cache import Cache
from pilotage.kube.client import ApiError, Kube
from pilotage.kube.queue import WorkQueue
from pilotage.telemetry import scrapes

log = logging.getLogger(__name__)

WORKERS = 8
Key = tuple[str, str]


class Hub:
    """`home` is the operator's namespace, which has the sites' credentials."""

    def __init__(self, kube: Kube, home: str, adapters: Sequence[Adapter]) -> None:
        self._kube, self._home, self._adapters = kube, home, adapters
        self._queue: WorkQueue[Key] = WorkQueue()
        self._sites_changed = asyncio.Event()
        self._sites = Cache(
            kube, SITE, partial(msgspec.convert, type=Site), lambda _: self._sites_changed.set()
        )
        self._resources = Cache(
            kube, RESOURCE, partial(msgspec.convert, type=FederatedResource), self._on_own, group=_key
        )
        self._operations = Cache(
            kube,
            operation.KIND,
            partial(msgspec.convert, type=DatabaseOperation),
            self._on_own,
            group=_operated,
        )
        self._links: dict[str, tuple[Link, asyncio.Task[None]]] = {}
        self._writers: dict[Key, dict[str, SiteWriter]] = {}

    async def run(self) -> None:
        shown = partial(readings, self._sites.all, self._resources.all)
        with metrics.working("federation", self._queue), scrapes.showing(shown):
            await self._run()

    async def _run(self) -> None:
        caches = self._sites, self._resources, self._operations
        async with asyncio.TaskGroup() as group:
            for cache in caches:
                group.create_task(cache.run())
            for cache in caches:
                await cache.synced.wait()
            self._link(group)
            for _ in range(WORKERS):
                group.create_task(self._work())
            while True:
                await self._sites_changed.wait()
                self._sites_changed.clear()
                self._link(group)
                for key in self._writers:
                    self._queue.add(key)
                await self._publish()

    def _link(self, group: asyncio.TaskGroup) -> None:
        sites = self._sites.group()
        for name, (link, task) in list(self._links.items()):
            if name not in sites or sites[name].spec.kubeconfig_secret != link.secret:
                task.cancel()
                del self._links[name]
        for name in sites.keys() - self._links.keys():
            link = Link(
                self._kube, self._home, sites[name], [each.kind for each in self._adapters], self._on_site
            )
            self._links[name] = link, group.create_task(link.run())

    async def _publish(self) -> None:
        for name, (link, _) in list(self._links.items()):
            if link.known and (site := self._sites.group().get(name)):
                found = status.ready(
                    site.status.conditions, site.metadata.generation, clock.timestamp(), link.away
                )
                found |= {} if link.away else {"reason": "Reached", "message": "The hub reaches it."}
                for entry in restate(SITE, site, SiteStatus(conditions=(msgspec.convert(found, Condition),))):
                    try:
                        self._sites.put(await self._kube.patch(SITE, "", name, entry.body, "status"))
                    except ApiError:
                        asyncio.get_running_loop().call_later(1, self._sites_changed.set)

    async def _work(self) -> None:
        while True:
            key = await self._queue.take()
            known = self._sites.group()
            sites = {name: (known[name], link) for name, (link, _) in self._links.items() if name in known}
            try:
                if sites.keys() != known.keys():  # A Site must never pass for one that has left.
                    raise ApiError(409, "a site is not linked yet")
                writers = self._writers.setdefault(key, {})
                work = FederationReconciler(
                    self._kube, self._adapters, sites, writers, self._resources, self._operations
                )
                with metrics.one_pass("federation", namespace=key[0], resource=key[1]):
                    again = await work.run(*key)
            except Exception as error:
                if not isinstance(error, ApiError) or error.code not in (0, 409):
                    log.warning(
                        "The pass over %s/%s failed: %s",
                        *key,
                        error,
                        exc_info=not isinstance(error, ApiError),
                    )
                self._queue.failed(key)
                continue
            if again is None:
                del self._writers[key]
            self._queue.done(key, again)

    def _on_own(self, key: Hashable) -> None:
        if isinstance(key, tuple):
            self._queue.add(key)

    def _on_site(self, key: Hashable) -> None:
        if key is None:
            self._sites_changed.set()
        elif key in self._writers:
            self._on_own(key)


def _key(body: Json) -> Key:
    return body["metadata"]["namespace"], body["metadata"]["name"]


def _operated(body: Json) -> Key | None:
    cluster = body["spec"]["cluster"]
    return (body["metadata"]["namespace"], cluster["name"]) if cluster["kind"] == RESOURCE.name else None
