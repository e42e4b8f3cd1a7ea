"""Validation of a FederatedResource's template, and its rendering for one site."""

from collections.abc import Iterator, Sequence

import jsonpatch
import msgspec

from pilotage.api import federation
from pilotage.api.federation import COPY, SITE_LABEL, FederatedResource
from pilotage.api.schema import Json, Problem, as_json
from pilotage.errors import Refusal
from pilotage.federation.adapters import Adapter


def adapter_for(template: Json, adapters: Sequence[Adapter]) -> Adapter | None:
    """Return the adapter for the template's kind, or None if that cannot be federated."""
    named = template.get("apiVersion"), template.get("kind")
    return next(
        (adapter for adapter in adapters if (adapter.kind.api_version, adapter.kind.name) == named), None
    )


def problems(resource: FederatedResource, adapters: Sequence[Adapter]) -> Iterator[Problem]:
    """Yield the mistakes in the spec that affect every site. With any, no template is rolled out."""
    spec = resource.spec
    at = ("spec", "template")
    if (spec.placement.sites is None) == (spec.placement.site_selector is None):
        yield Problem(("spec", "placement"), federation.ONE_PLACEMENT)
    shares = spec.scheduling.sites if spec.scheduling else {}
    for name, share in shares.items():
        if share.max_replicas is not None and share.min_replicas > share.max_replicas:
            yield Problem(("spec", "scheduling", "sites", name), federation.MIN_ABOVE_MAX)
    if not (adapter := adapter_for(spec.template, adapters)):
        known = ", ".join(f"{candidate.kind.api_version} {candidate.kind.name}" for candidate in adapters)
        given = f"{spec.template.get('apiVersion')} {spec.template.get('kind')}"
        yield Problem((*at, "kind"), f"{given} cannot be federated; these can: {known}")
    elif not all(isinstance(spec.template.get(part, {}), dict) for part in ("metadata", "spec")):
        yield Problem(at, "its metadata and spec must be maps")
    else:
        for field in ("name", "namespace"):
            ours = getattr(resource.metadata, field)
            if ours and spec.template.get("metadata", {}).get(field, ours) != ours:
                yield Problem(
                    (*at, "metadata", field), f"it is the FederatedResource's, {ours}: leave it out"
                )
        if resource.status.kind not in ("", adapter.kind.name):
            yield Problem(
                (*at, "kind"), f"the copies are of the kind {resource.status.kind}, which cannot change"
            )
        if spec.primary_site and not adapter.has_primary:
            yield Problem(("spec", "primarySite"), "only a MySQLCluster has one")
        yield from adapter.problems(resource.metadata.name, spec.template, spec.scheduling is not None)


def render(resource: FederatedResource, adapter: Adapter, site: str) -> Json:
    """Return the template for one site, with its overrides and the hub's labels.

    Raises Refusal if the overrides do not apply, or leave an object that is malformed or has another name.
    """
    name = resource.metadata.name
    template = resource.spec.template
    place = {"name": name, "namespace": resource.metadata.namespace}
    try:
        body = adapter.prepared(name, site, template | {"metadata": template.get("metadata", {}) | place})
    except (TypeError, AttributeError):
        raise Refusal(f"The template is not a well-formed {adapter.kind.name}.") from None
    body.pop("status", None)
    for index, override in enumerate(resource.spec.overrides):
        if override.site != site:
            continue
        for number, step in enumerate(override.patch):
            try:
                body = jsonpatch.apply_patch(body, [{"value": None} | as_json(step)])
            except (jsonpatch.JsonPatchException, jsonpatch.JsonPointerException, TypeError, ValueError):
                # The library's message can quote the template, which may be a Secret.
                where = f"spec.overrides[{index}].patch[{number}]"
                raise Refusal(f"{where} does not apply: it cannot {step.op} {step.path}.") from None
    try:
        head = msgspec.convert(body, _Head)
        adapter.replicas(body)
    except (ValueError, TypeError, LookupError, AttributeError):
        raise Refusal(
            f"With its overrides, the template for {site} is not a well-formed {adapter.kind.name}."
        ) from None
    identity = head.apiVersion, head.kind, head.metadata.name, head.metadata.namespace
    if identity != (adapter.kind.api_version, adapter.kind.name, *place.values()):
        raise Refusal(f"The overrides for {site} change the kind, name or namespace, which they may not.")
    metadata = {
        "labels": head.metadata.labels | {COPY: "copy", SITE_LABEL: site},
        "annotations": head.metadata.annotations,
    }
    return body | {"metadata": place | metadata}


class _Metadata(msgspec.Struct):
    """The metadata that a template may set."""

    name: str = ""
    namespace: str = ""
    labels: dict[str, str] = {}
    annotations: dict[str, str] = {}


class _Head(msgspec.Struct):
    """The fields that every rendered template must have in the right types."""

    apiVersion: str = ""
    kind: str = ""
    metadata: _Metadata = msgspec.field(default_factory=_Metadata)
    spec: Json = {}
