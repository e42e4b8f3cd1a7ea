"""The federation controller: it reconciles one FederatedResource with its copies on the sites."""

import asyncio
import contextlib
from collections.abc import Callable, Mapping, Sequence

from msgspec.structs import replace

from pilotage.api.federation import FINALIZER, RESOURCE, FederatedResource, Site
from pilotage.api.operation import DatabaseOperation, OperationStatus
from pilotage.api.reasons import Reason
from pilotage.api.schema import Json
from pilotage.cluster.status import operation_status
from pilotage.cluster.status.operation_history import OperationHistory
from pilotage.controller import clock, patches
from pilotage.controller.result import Wait
from pilotage.federation import rollout, templates, trust
from pilotage.federation.adapters import Adapter, trust_secret
from pilotage.federation.link import Link
from pilotage.federation.references import Reference
from pilotage.federation.site_writer import SiteWriter
from pilotage.federation.view import Decision, FederationView, SiteView
from pilotage.kube import kinds
from pilotage.kube.cache import Cache
from pilotage.kube.client import ApiError, Kube

POLL = (
    10.0  # Seconds. For what no watch covers: pods, referenced objects, and foreign objects under our names.
)
RESYNC = 300.0

Key = tuple[str, str]  # The namespace and name of a FederatedResource.
LinkedSites = Mapping[str, tuple[Site, Link]]
References = Mapping[Reference, Json | None]  # The objects that copies name, or None where one is missing.


class FederationReconciler:
    """Reconciles one FederatedResource. `rollout` decides what to do, and this class reads and writes."""

    def __init__(
        self,
        kube: Kube,
        adapters: Sequence[Adapter],
        linked_sites: Callable[[], LinkedSites | None],
        resources: Cache[FederatedResource],
        operations: Cache[DatabaseOperation],
        key: Key,
    ) -> None:
        self._kube, self._adapters, self._linked_sites = kube, adapters, linked_sites
        self._resources, self._operations = resources, operations
        self._namespace, self._name = key
        self._history = OperationHistory(kube, RESOURCE.name, *key, operations.put)
        # By site. They remember how the last write went.
        self._writers: dict[str, SiteWriter] = {}

    async def reconcile(self) -> float | None:
        """Observe the sites, plan their copies, publish the status, and then apply the plan to the sites.

        The status comes before the writes, because it is the only record of what the hub has decided.

        Returns the seconds until the next reconciliation, which a watch event may bring forward:

        - `POLL` while a new Site has no link, or a copy is unhealthy or depends on something that is not watched.
        - `RESYNC` otherwise.
        - None once the resource is gone, which ends its reconciliations.

        An invalid spec, or a site that is away or refuses its copy, is shown in the status. Any other error is
        raised, for the runner to retry with back-off.
        """
        sites = self._linked_sites()
        if sites is None:
            return POLL  # The hub enqueues every resource once it has linked the Site.
        resource = self._resources.find(self._namespace, self._name)
        operations = await self._admitted_operations(target_exists=resource is not None)
        if not resource:
            missing = OperationStatus(phase="Failed", message=f"There is no FederatedResource {self._name}.")
            for operation in operations:
                await self._update_operation(operation, missing)
            for _, link in sites.values():
                await link.watch((self._namespace, self._name), None)
            return None

        # The finalizer gives the hub time to remove the copies. Those that hold data are left in place.
        adapter = self._adapter_for(resource)
        removes_copies = adapter is not None and not adapter.holds_data
        has_copies = any(row.occupied for row in resource.status.sites)
        if resource.metadata.deletion_timestamp and not (removes_copies and has_copies):
            await self._set_finalizer(resource, False)
            return None
        resource = await self._set_finalizer(resource, removes_copies)

        view = await self._observe(resource, adapter, sites, operations)
        decision = self._plan(view, adapter)
        references: References = {}
        trust_key = kinds.SECRET, trust_secret(self._name)
        if adapter and trust_key in _named(adapter, decision):
            found = await self._kube.get(kinds.SECRET, self._namespace, trust_key[1])
            outcome = found or await self._recover_trust(view, sites)
            if isinstance(outcome, Wait):
                decision = self._plan(replace(view, trust=outcome), adapter)
            references = {trust_key: None if isinstance(outcome, Wait) else outcome}
        await self._publish(view, decision, operations)
        if adapter:
            references = await self._read_references(_named(adapter, decision), references)
            await self._apply(adapter, decision, sites, references)

        unwatched = references or self._history.blocked or any(site.pods for site in view.sites.values())
        return POLL if unwatched or not all(row.healthy for row in decision.status.sites) else RESYNC

    async def _admitted_operations(self, target_exists: bool) -> list[DatabaseOperation]:
        """Return the resource's DatabaseOperations that are unfinished and may run, oldest first."""
        operations = list(self._operations.group((self._namespace, self._name)).values())
        admitted = await self._history.admit(operations, target_exists)
        return sorted(
            (operation for operation in operations if operation.metadata.uid in admitted),
            key=lambda operation: (operation.metadata.creation_timestamp, operation.metadata.name),
        )

    def _adapter_for(self, resource: FederatedResource) -> Adapter | None:
        """Return the adapter of the kind that the copies have, or else of the kind in the template."""
        recorded = (adapter for adapter in self._adapters if adapter.kind.name == resource.status.kind)
        return next(recorded, None) or templates.adapter_for(resource.spec.template, self._adapters)

    async def _observe(
        self,
        resource: FederatedResource,
        adapter: Adapter | None,
        sites: LinkedSites,
        operations: Sequence[DatabaseOperation],
    ) -> FederationView:
        views = await asyncio.gather(
            *(self._observe_site(resource, adapter, site, link) for site, link in sites.values())
        )
        return FederationView(
            resource=resource,
            sites=dict(zip(sites, views, strict=True)),
            operation=operations[0] if operations else None,
            now=clock.now(),
        )

    async def _observe_site(
        self, resource: FederatedResource, adapter: Adapter | None, site: Site, link: Link
    ) -> SiteView:
        name = site.metadata.name
        kind = adapter.kind if adapter and self._namespace in site.spec.namespaces else None
        await link.watch((self._namespace, self._name), kind)
        known, away = link.state(kind, self._namespace) if kind else (link.known, link.away)
        site_view = SiteView(
            labels=site.metadata.labels, namespaces=site.spec.namespaces, known=known, away=away
        )
        if not adapter or not kind or away or not known or not (kube := link.kube):
            return site_view
        if not (writer := self._writers.get(name)):
            writer = self._writers[name] = SiteWriter(self._namespace, self._name)
            if any(row.name == name and row.reason == Reason.NAME_CLASH for row in resource.status.sites):
                writer.clash(adapter.kind, self._name)
        copy = link.copy(adapter.kind, self._namespace, self._name)
        await writer.inspect(link)
        pods: list[Json] = []
        if copy and (selector := adapter.pods(copy)):
            with contextlib.suppress(ApiError):  # No decision takes an empty list for proof.
                pods, _ = await kube.list(kinds.POD, self._namespace, labelSelector=selector)
        return replace(site_view, copy=copy, pods=tuple(pods), refusal=writer.refusal, request=writer.request)

    def _plan(self, view: FederationView, adapter: Adapter | None) -> Decision:
        """Decide on the status and the copies. Under an invalid spec, only the primary site is still managed."""
        resource = view.resource
        deleted = resource.metadata.deletion_timestamp
        problems = [] if deleted else list(templates.problems(resource, self._adapters))
        if adapter and not problems:
            return rollout.decide(view, adapter)
        listed = "; ".join(map(str, problems))
        invalid = Wait(Reason.INVALID_SPEC, f"Nothing is changed until the spec is fixed. {listed}.")
        if adapter and adapter.has_primary and resource.status.kind:
            return rollout.decide(view, adapter, invalid)
        return rollout.stalled(view, invalid)

    async def _publish(
        self, view: FederationView, decision: Decision, operations: Sequence[DatabaseOperation]
    ) -> None:
        """Write the status of the resource, and of its operations, of which only the oldest runs."""
        if patch := patches.status_patch(view.resource, decision.status):
            self._resources.put(
                await self._kube.patch(RESOURCE, self._namespace, self._name, patch, "status")
            )
        for operation in operations:
            if operation is not view.operation:
                status = operation_status.waiting(operation, "Waiting for an earlier operation.")
            elif decision.operation:
                status = decision.operation
            else:
                status = operation_status.waiting(operation, decision.status.conditions[-1].message)
            await self._update_operation(operation, status)

    async def _read_references(self, named: set[Reference], read: References) -> References:
        """Read the hub's objects that the copies name, and return them with those that are `read` already."""
        found = dict(read)
        for kind, name in sorted(named - read.keys(), key=str):
            found[kind, name] = await self._kube.get(kind, self._namespace, name)
        return found

    async def _recover_trust(self, view: FederationView, sites: LinkedSites) -> Json | Wait:
        """Ask the sites for the trust Secret, and create it on the hub unless `trust.recover` says to wait."""
        answers: dict[str, trust.Answer] = {}

        async def ask(site: str) -> None:
            if view.usable(site) and view.sites[site].known and (kube := sites[site][1].kube):
                with contextlib.suppress(ApiError):
                    answers[site] = await trust.ask(kube, self._namespace, self._name)

        await asyncio.gather(*map(ask, trust.suspects(view)))
        outcome = trust.recover(view, answers)
        if isinstance(outcome, Wait):
            return outcome
        try:
            return await self._kube.create(kinds.SECRET, outcome)
        except ApiError as error:
            if error.code in (0, 409):
                raise
            message = f"The hub cannot create the Secret {trust_secret(self._name)}: {error}"
            return Wait(Reason.TRUST_SECRET_MISSING, message)

    async def _apply(
        self, adapter: Adapter, decision: Decision, sites: LinkedSites, references: References
    ) -> None:
        """Write to the sites concurrently, so that one that has just gone silent holds up no other."""
        links = {name: link for name, (_, link) in sites.items()}

        async def deliver(site: str, body: Json) -> None:
            needed = {key: found for key in adapter.references(body) if (found := references[key])}
            fallback = decision.fallbacks.get(site)
            await self._writers[site].deliver(links[site], adapter.kind, body, fallback, needed)

        published_refusals = self._refusals()
        writes = [deliver(site, body) for site, body in decision.copies.items()]
        writes += [self._writers[site].remove(links[site], adapter.kind) for site in decision.removals]
        if decision.request:
            site, operation = decision.request
            writes.append(self._writers[site].order(links[site], operation))
        for failure in await asyncio.gather(*writes, return_exceptions=True):
            if failure:
                raise failure
        if self._refusals() != published_refusals:
            raise ApiError(409, "the status is behind")

    def _refusals(self) -> dict[str, Wait | None]:
        return {site: writer.refusal for site, writer in self._writers.items()}

    async def _set_finalizer(self, resource: FederatedResource, present: bool) -> FederatedResource:
        """Add or remove the finalizer, and return the resource as it then is."""
        if not (patch := patches.finalizer_patch(resource.metadata, FINALIZER, present)):
            return resource
        self._resources.put(await self._kube.patch(RESOURCE, self._namespace, self._name, patch))
        return self._resources.find(self._namespace, self._name) or resource

    async def _update_operation(self, operation: DatabaseOperation, status: OperationStatus) -> None:
        if written := await operation_status.write(self._kube, operation, status):
            self._operations.put(written)


def _named(adapter: Adapter, decision: Decision) -> set[Reference]:
    return {reference for body in decision.copies.values() for reference in adapter.references(body)}
