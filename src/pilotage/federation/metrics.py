"""The hub's metrics about its Sites and FederatedResources."""

from collections.abc import Callable, Iterable

from pilotage.api.federation import FederatedResource, Site
from pilotage.telemetry.figures import Readings, gauge

_RESOURCE_LABELS = ("namespace", "resource")
SITE = gauge("site_ready", "Whether the hub reaches a Site.", "site", "reason")
CONDITION = gauge(
    "federated_condition", "Whether a condition holds.", *_RESOURCE_LABELS, "condition", "reason"
)
COPY = gauge(
    "federated_copy_healthy", "Whether a site's copy is well and current.", *_RESOURCE_LABELS, "site"
)
SHORTFALL = gauge("federated_shortfall_replicas", "Replicas that fit on no site.", *_RESOURCE_LABELS)
PRIMARY = gauge("federated_primary_site", "1 for the site that takes writes.", *_RESOURCE_LABELS, "site")


async def readings(
    sites: Callable[[], Iterable[Site]], resources: Callable[[], Iterable[FederatedResource]]
) -> Readings:
    """Yield the metrics, from the status of the Sites and FederatedResources that the hub has cached."""
    for site in sites():
        for condition in site.status.conditions:
            if condition.type == "Ready":
                yield SITE(condition.status == "True", site.metadata.name, condition.reason)
    for resource in resources():
        labels = resource.metadata.namespace, resource.metadata.name
        status = resource.status
        for condition in status.conditions:
            yield CONDITION(condition.status == "True", *labels, condition.type, condition.reason)
        for row in status.sites:
            yield COPY(row.healthy, *labels, row.name)
        if status.conditions:
            yield SHORTFALL(status.shortfall, *labels)
        if status.primary_site:
            yield PRIMARY(1, *labels, status.primary_site)
