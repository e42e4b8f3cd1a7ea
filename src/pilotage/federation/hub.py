"""The hub: it keeps a link to each Site, and runs the federation controller over those links."""

import asyncio
from collections.abc import Hashable, Sequence
from functools import partial

import msgspec

from pilotage.api import operation
from pilotage.api.cluster import Condition
from pilotage.api.federation import RESOURCE, SITE, FederatedResource, Site, SiteStatus
from pilotage.api.operation import DatabaseOperation
from pilotage.api.schema import Json
from pilotage.controller import clock, conditions, patches
from pilotage.controller.runner import Runner
from pilotage.federation.adapters import Adapter
from pilotage.federation.controller import FederationReconciler, Key, LinkedSites
from pilotage.federation.link import Link
from pilotage.federation.metrics import readings
from pilotage.kube.cache import Cache
from pilotage.kube.client import ApiError, Kube
from pilotage.telemetry import scrapes


class Hub:
    """Watches Sites and FederatedResources, and enqueues each resource that a change may concern.

    `namespace` is the operator's own, which has the Secrets with the sites' credentials.
    """

    def __init__(self, kube: Kube, namespace: str, adapters: Sequence[Adapter]) -> None:
        self._kube, self._namespace, self._adapters = kube, namespace, adapters
        self._runner: Runner[Key] = Runner("federation", self._new_reconciler, _log_fields)
        self._sites_changed = asyncio.Event()
        self._sites = Cache(
            kube, SITE, partial(msgspec.convert, type=Site), lambda _: self._sites_changed.set()
        )
        self._resources = Cache(
            kube, RESOURCE, partial(msgspec.convert, type=FederatedResource), self._enqueue, group=_own_key
        )
        self._operations = Cache(
            kube,
            operation.KIND,
            partial(msgspec.convert, type=DatabaseOperation),
            self._enqueue,
            group=_target_key,
        )
        self._links: dict[str, tuple[Link, asyncio.Task[None]]] = {}

    async def run(self) -> None:
        """Run the watches, the links and the controller until cancelled."""
        caches = self._sites, self._resources, self._operations
        with scrapes.registered(partial(readings, self._sites.all, self._resources.all)):
            async with asyncio.TaskGroup() as group:

                async def link_sites() -> None:
                    for cache in caches:
                        await cache.synced.wait()
                    self._update_links(group)
                    group.create_task(self._follow_sites(group))

                for cache in caches:
                    group.create_task(cache.run())
                await self._runner.run(ready=link_sites)

    def _new_reconciler(self, key: Key) -> FederationReconciler:
        return FederationReconciler(
            self._kube, self._adapters, self._linked_sites, self._resources, self._operations, key
        )

    def _linked_sites(self) -> LinkedSites | None:
        """Return every Site with its link, or None while one has no link: it would be taken for removed."""
        sites = self._sites.group()
        if sites.keys() - self._links.keys():
            return None
        return {name: (sites[name], link) for name, (link, _) in self._links.items() if name in sites}

    async def _follow_sites(self, group: asyncio.TaskGroup) -> None:
        """Whenever a Site or its link changes, reconcile every resource and update the Sites' statuses."""
        while True:
            await self._sites_changed.wait()
            self._sites_changed.clear()
            self._update_links(group)
            for key in self._runner.reconcilers:
                self._runner.enqueue(key)
            await self._publish_sites()

    def _update_links(self, group: asyncio.TaskGroup) -> None:
        """Start and stop links, so that each Site has one, with the Secret that it now names."""
        sites = self._sites.group()
        for name, (link, task) in list(self._links.items()):
            if name not in sites or sites[name].spec.kubeconfig_secret != link.secret:
                task.cancel()
                del self._links[name]
        for name in sites.keys() - self._links.keys():
            link = Link(self._kube, self._namespace, sites[name], self._on_link_change)
            self._links[name] = link, group.create_task(link.run())
        for name, (link, _) in self._links.items():
            link.allow(sites[name].spec.namespaces)

    async def _publish_sites(self) -> None:
        """Write the status of each Site whose link has been tried."""
        for name, (link, _) in list(self._links.items()):
            if not link.known or not (site := self._sites.group().get(name)):
                continue
            ready = conditions.condition(
                site.status.conditions,
                site.metadata.generation,
                clock.timestamp(),
                "Ready",
                not link.away,
                link.report(),
            )
            status = SiteStatus(
                conditions=(msgspec.convert(ready, Condition),),
                token_expires_at=link.tried.grant.expires_at if link.tried.grant else "",
            )
            if patch := patches.status_patch(site, status):
                try:
                    self._sites.put(await self._kube.patch(SITE, "", name, patch, "status"))
                except ApiError:
                    asyncio.get_running_loop().call_later(1, self._sites_changed.set)

    def _enqueue(self, key: Hashable) -> None:
        if isinstance(key, tuple):
            self._runner.enqueue(key)

    def _on_link_change(self, key: Hashable) -> None:
        """Handle a change to the copy with this key, or for None, to the link itself."""
        if key is None:
            self._sites_changed.set()
        elif key in self._runner.reconcilers:
            self._enqueue(key)


def _log_fields(key: Key) -> dict[str, str]:
    namespace, name = key
    return {"namespace": namespace, "resource": name}


def _own_key(body: Json) -> Key:
    return body["metadata"]["namespace"], body["metadata"]["name"]


def _target_key(body: Json) -> Key | None:
    """Return the key of the FederatedResource that a DatabaseOperation is for, if it is for one."""
    cluster = body["spec"]["cluster"]
    return (body["metadata"]["namespace"], cluster["name"]) if cluster["kind"] == RESOURCE.name else None
