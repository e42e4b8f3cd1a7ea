"""One pass over one FederatedResource: observe, decide, write its status, and then write to its sites."""

import asyncio
import contextlib
import secrets as random
from collections.abc import Mapping, Sequence

from msgspec.structs import replace

from pilotage.api import meta
from pilotage.api.federation import FINALIZER, RESOURCE, FederatedResource, Site
from pilotage.api.operation import DatabaseOperation, OperationStatus
from pilotage.api.schema import Json
from pilotage.cluster.backup_plan import about, restate
from pilotage.cluster.security import identity
from pilotage.cluster.status import operation_status
from pilotage.controller import clock
from pilotage.controller.result import Wait
from pilotage.federation import rollout, templates
from pilotage.federation.adapters import Adapter, trust_secret
from pilotage.federation.link import Link
from pilotage.federation.references import Reference
from pilotage.federation.site_writer import SiteWriter
from pilotage.federation.view import Decision, Fleet, SiteView
from pilotage.kube import kinds, secrets
from pilotage.kube.cache import Cache
from pilotage.kube.client import ApiError, Kube

POLL = 10.0  # For what no watch covers: pods, references, and strangers' objects.
RESYNC = 300.0


class FederationReconciler:
    def __init__(
        self,
        kube: Kube,
        adapters: Sequence[Adapter],
        sites: Mapping[str, tuple[Site, Link]],
        writers: dict[str, SiteWriter],
        resources: Cache[FederatedResource],
        operations: Cache[DatabaseOperation],
    ) -> None:
        self._kube, self._adapters, self._sites, self._writers = kube, adapters, sites, writers
        self._resources, self._operations = resources, operations
        self._references: dict[Reference, Json | None] = {}

    async def run(self, namespace: str, name: str) -> float | None:
        """Returns when to come back unprompted."""
        self._namespace, self._name = namespace, name
        pending = sorted(
            (each for each in self._operations.group((namespace, name)).values() if not each.status.finished),
            key=lambda each: (each.metadata.creation_timestamp, each.metadata.name),
        )
        if not (resource := self._resources.find(namespace, name)):
            for each in pending:
                await self._tell(
                    each, OperationStatus(phase="Failed", message=f"There is no FederatedResource {name}.")
                )
            return None
        deleted = bool(resource.metadata.deletion_timestamp)
        named = (each for each in self._adapters if each.kind.name == resource.status.kind)
        adapter = next(named, None) or templates.adapter_for(resource.spec.template, self._adapters)
        if deleted and (
            not adapter or adapter.holds_data or not any(each.occupied for each in resource.status.sites)
        ):
            await self._guard(resource, False)
            return None
        resource = await self._guard(resource, deleted or bool(adapter and not adapter.holds_data))
        views = await asyncio.gather(*(self._observe(resource, adapter, each) for each in self._sites))
        sites = dict(zip(self._sites, views, strict=True))
        fleet = Fleet(resource=resource, sites=sites, operation=next(iter(pending), None), now=clock.now())
        problems = [] if deleted else list(templates.problems(resource, self._adapters))
        if problems or not adapter:
            message = f"Nothing is changed until the spec is mended. {'; '.join(map(str, problems))}."
            invalid, steered = (
                Wait("InvalidSpec", message),
                resource.status.kind and adapter and adapter.has_primary,
            )
            decision = (
                rollout.decide(fleet, adapter, invalid)
                if adapter and steered
                else rollout.stalled(fleet, invalid)
            )
        else:
            decision = rollout.decide(fleet, adapter)
        await self._record(fleet, decision, pending)
        if adapter:
            await self._act(fleet, adapter, decision)
        watched = (
            self._references
            or any(each.pods for each in views)
            or not all(each.healthy for each in decision.status.sites)
        )
        return POLL if watched else RESYNC

    async def _observe(self, resource: FederatedResource, adapter: Adapter | None, name: str) -> SiteView:
        site, link = self._sites[name]
        view = SiteView(
            labels=site.metadata.labels, namespaces=site.spec.namespaces, known=link.known, away=link.away
        )
        if not adapter or not (kube := link.kube) or self._namespace not in site.spec.namespaces:
            return view
        if not (writer := self._writers.get(name)):
            writer = self._writers[name] = SiteWriter(self._namespace, self._name)
            if any(each.name == name and each.reason == "NameClash" for each in resource.status.sites):
                writer.clash(adapter.kind, self._name)
        copy, pods = link.copy(adapter.kind, self._namespace, self._name), list[Json]()
        await writer.inspect(link)
        if copy and (selector := adapter.pods(copy)):
            with contextlib.suppress(ApiError):  # No decision takes an empty list for proof.
                pods, _ = await kube.list(kinds.POD, self._namespace, labelSelector=selector)
        return replace(view, copy=copy, pods=tuple(pods), refusal=writer.refusal, request=writer.request)

    async def _record(self, fleet: Fleet, decision: Decision, pending: Sequence[DatabaseOperation]) -> None:
        for entry in restate(RESOURCE, fleet.resource, decision.status):
            self._resources.put(
                await self._kube.patch(RESOURCE, self._namespace, self._name, entry.body, "status")
            )
        for each in pending:
            cause = (
                decision.status.conditions[-1].message
                if each is pending[0]
                else "Waiting for an earlier one."
            )
            status = replace(each.status, phase=each.status.phase or "Pending", message=cause)
            await self._tell(each, (decision.operation if each is pending[0] else None) or status)

    async def _act(self, fleet: Fleet, adapter: Adapter, decision: Decision) -> None:
        """Side by side, so that a site that has just gone silent holds up no other."""
        for key in sorted(
            {key for body in decision.copies.values() for key in adapter.references(body)}, key=str
        ):
            self._references[key] = await self._pack(key, fleet)
        before = {name: each.refusal for name, each in self._writers.items()}
        work = [
            *(
                self._deliver(name, adapter, body, decision.fallbacks.get(name))
                for name, body in decision.copies.items()
            ),
            *(self._writers[name].remove(self._sites[name][1], adapter.kind) for name in decision.removals),
        ]
        if request := decision.request:
            work.append(self._writers[request[0]].order(self._sites[request[0]][1], request[1]))
        for failure in await asyncio.gather(*work, return_exceptions=True):
            if failure:
                raise failure
        if before != {name: each.refusal for name, each in self._writers.items()}:
            raise ApiError(409, "the status is behind")

    async def _deliver(self, site: str, adapter: Adapter, body: Json, fallback: Json | None) -> None:
        references = {key: found for key in adapter.references(body) if (found := self._references[key])}
        await self._writers[site].deliver(self._sites[site][1], adapter.kind, body, fallback, references)

    async def _pack(self, key: Reference, fleet: Fleet) -> Json | None:
        """The hub makes the Secret that copies share. If it is lost, a site's is taken back."""
        kind, name = key
        found = await self._kube.get(kind, self._namespace, name)
        if found or key != (kinds.SECRET, trust_secret(self._name)):
            return found
        data = secrets.data(identity.new_authority(self._name) | {identity.SEED: random.token_bytes(32)})
        for site, (_, link) in self._sites.items():
            if (
                fleet.copy(site)
                and link.kube
                and (theirs := await link.kube.get(kind, self._namespace, name))
            ):
                data = theirs["data"]
        return await self._kube.create(
            kind, {"metadata": {"name": name, "namespace": self._namespace}, "data": data}
        )

    async def _guard(self, resource: FederatedResource, present: bool) -> FederatedResource:
        finalizers = meta.toggled(resource.metadata.finalizers, FINALIZER, present)
        if finalizers is None or (present and resource.metadata.deletion_timestamp):
            return resource
        change = about(resource.metadata, finalizers=finalizers)
        self._resources.put(await self._kube.patch(RESOURCE, self._namespace, self._name, change))
        return self._resources.find(self._namespace, self._name) or resource

    async def _tell(self, target: DatabaseOperation, status: OperationStatus) -> None:
        if written := await operation_status.restate_operation(self._kube, target, status):
            self._operations.put(written)
