"""A FederatedResource as the verbs see it."""

import re

import msgspec

from pilotage.api import operation
from pilotage.api.cluster import OBJECT_NAME
from pilotage.api.federation import RESOURCE, FederatedResource
from pilotage.api.schema import Json
from pilotage.cli import clusters, operations
from pilotage.cli.output import printable, show, table
from pilotage.cli.session import Session
from pilotage.errors import Refusal
from pilotage.kube.client import Kube

SPELLINGS = (RESOURCE.name.lower(), RESOURCE.plural, "fed")


async def listed(kube: Kube, namespace: str, **selectors: str) -> list[FederatedResource]:
    found = await clusters.listed_if_allowed(kube, RESOURCE, namespace, **selectors)
    return msgspec.convert(found, list[FederatedResource])


async def find(session: Session, text: str) -> FederatedResource | None:
    """A bare name means the federated resource before the hub's own copy of it."""
    kind, _, name = text.rpartition("/")
    if kind.lower().partition(".")[0] not in ("", *SPELLINGS) or not re.fullmatch(OBJECT_NAME, name):
        return None
    found = await listed(session.kube, session.namespace, fieldSelector=f"metadata.name={name}")
    if kind and not found:
        raise Refusal(f"There is no FederatedResource {name} in the namespace {session.namespace}.")
    return next(iter(found), None)


async def perform(
    session: Session, resource: FederatedResource, verb: str, details: Json, print_only: bool
) -> None:
    metadata = resource.metadata
    body = operations.manifest(RESOURCE.name, metadata.name, metadata.namespace, verb, details)
    if print_only:
        return show(operations.named(body), session.format)
    operations.conclude(session, await operations.see_through(session.kube, operation.KIND, body))


def overview(resource: FederatedResource) -> Json:
    status = resource.status
    healthy = next((each for each in status.conditions if each.type == "Healthy"), None)
    if not healthy or status.observed_generation != resource.metadata.generation:
        reason, message = "NotObserved", "the hub has not seen this spec yet"
    else:
        reason, message = ("", "") if healthy.status == "True" else (healthy.reason, healthy.message)
    return {
        "kind": RESOURCE.name,
        "namespace": resource.metadata.namespace,
        "name": resource.metadata.name,
        "phase": "Waiting" if reason else "Healthy",
        "replicas": status.replicas,
        "readyReplicas": status.ready_replicas,
        "primary": status.primary_site,
        "pools": [],
        "version": "",
        "reason": reason,
        "message": message,
    }


def describe(resource: FederatedResource) -> tuple[Json, list[str]]:
    status = resource.status
    sites = [
        {"name": each.name, "replicas": each.replicas, "readyReplicas": each.ready_replicas}
        | {"healthy": each.healthy, "reason": each.reason, "message": each.message}
        for each in status.sites
    ]
    data = overview(resource) | {"template": status.kind, "shortfall": status.shortfall, "sites": sites}
    data |= {"primarySite": status.primary_site, "conditions": msgspec.to_builtins(status.conditions)}
    headline = "{kind} {namespace}/{name}: {phase}, {readyReplicas}/{replicas} ready".format_map(data)
    headline += f", primary site {status.primary_site}" * bool(status.primary_site)
    waiting = [printable("Waiting ({reason}): {message}".format_map(data))] * bool(data["reason"])
    rows = [
        [
            each.name,
            status.kind,
            f"{each.ready_replicas}/{each.replicas}",
            each.reason or "Healthy",
            each.message,
        ]
        for each in status.sites
    ]
    return data, [headline, *waiting, "", *table(["SITE", "KIND", "READY", "STATE", "MESSAGE"], rows)]
