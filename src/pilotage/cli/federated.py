"""Find, show and operate on FederatedResources."""

import re

import msgspec

from pilotage.api import operation
from pilotage.api.cluster import OBJECT_NAME
from pilotage.api.federation import RESOURCE, FederatedResource
from pilotage.api.reasons import Reason
from pilotage.api.schema import Json
from pilotage.cli import clusters, operations
from pilotage.cli.output import printable, show, table
from pilotage.cli.session import Session
from pilotage.errors import Refusal
from pilotage.kube.client import Kube

SPELLINGS = (RESOURCE.name.lower(), RESOURCE.plural, "fed")


async def list_resources(kube: Kube, namespace: str, **selectors: str) -> list[FederatedResource]:
    found = await clusters.list_if_allowed(kube, RESOURCE, namespace, **selectors)
    return msgspec.convert(found, list[FederatedResource])


async def find(session: Session, text: str) -> FederatedResource | None:
    """Return the FederatedResource that NAME or KIND/NAME means, or None if it may mean a cluster.

    The hub may hold a copy of the same name. A bare name means the FederatedResource, not that copy.
    """
    kind, _, name = text.rpartition("/")
    if kind.lower().partition(".")[0] not in ("", *SPELLINGS) or not re.fullmatch(OBJECT_NAME, name):
        return None
    found = await list_resources(session.kube, session.namespace, fieldSelector=f"metadata.name={name}")
    if kind and not found:
        raise Refusal(f"There is no FederatedResource {name} in the namespace {session.namespace}.")
    return next(iter(found), None)


async def perform(
    session: Session, resource: FederatedResource, verb: str, details: Json, print_only: bool
) -> None:
    """Run a DatabaseOperation on a FederatedResource and show its result, or only print it."""
    metadata = resource.metadata
    body = operations.manifest(RESOURCE.name, metadata.name, metadata.namespace, verb, details)
    if print_only:
        return show(operations.with_fixed_name(body), session.format)
    operations.show_result(session, await operations.create_and_wait(session.kube, operation.KIND, body))


def overview(resource: FederatedResource) -> Json:
    """Return a FederatedResource's row in the list of `pilotage status`."""
    status = resource.status
    healthy = next((condition for condition in status.conditions if condition.type == "Healthy"), None)
    if not healthy or status.observed_generation != resource.metadata.generation:
        reason, message = "NotObserved", "the hub has not seen this spec yet"
    elif healthy.status == "True" and healthy.reason != Reason.AWAITING_WINDOW:
        reason, message = "", ""
    else:
        reason, message = healthy.reason, healthy.message
    return {
        "kind": RESOURCE.name,
        "namespace": resource.metadata.namespace,
        "name": resource.metadata.name,
        "phase": "Healthy" if reason in ("", Reason.AWAITING_WINDOW) else "Waiting",
        "replicas": status.replicas,
        "readyReplicas": status.ready_replicas,
        "primary": status.primary_site,
        "pools": [],
        "version": "",
        "reason": reason,
        "message": message,
    }


def describe(resource: FederatedResource) -> tuple[Json, list[str]]:
    """Return a FederatedResource's status with its sites, as data and as lines."""
    status = resource.status
    sites = [
        {"name": site.name, "replicas": site.replicas, "readyReplicas": site.ready_replicas}
        | {"healthy": site.healthy, "reason": site.reason, "message": site.message}
        for site in status.sites
    ]
    data = overview(resource) | {"template": status.kind, "shortfall": status.shortfall, "sites": sites}
    data |= {"primarySite": status.primary_site, "conditions": msgspec.to_builtins(status.conditions)}
    headline = "{kind} {namespace}/{name}: {phase}, {readyReplicas}/{replicas} ready".format_map(data)
    if status.primary_site:
        headline += f", primary site {status.primary_site}"
    waiting = [printable("Waiting ({reason}): {message}".format_map(data))] if data["reason"] else []
    rows = [
        [
            site.name,
            status.kind,
            f"{site.ready_replicas}/{site.replicas}",
            site.reason or "Healthy",
            site.message,
        ]
        for site in status.sites
    ]
    return data, [headline, *waiting, "", *table(["SITE", "KIND", "READY", "STATE", "MESSAGE"], rows)]
