"""Everything that is wrong with one document of a manifest."""

import functools
from collections.abc import Collection, Iterator
from typing import Any

import msgspec

from pilotage.api import backup, federation, operation, pilot
from pilotage.api.cluster import OBJECT_NAME
from pilotage.api.schema import API_VERSION, GROUP, Json, Problem
from pilotage.backup.controller import validation
from pilotage.cli import conformance, engines
from pilotage.cli.conformance import suggestion
from pilotage.cli.manifest import Node, Path
from pilotage.errors import Refusal
from pilotage.federation import templates
from pilotage.install import crds

DEFINITIONS = {
    each.kind.name: each
    for each in (
        *engines.DEFINITIONS,
        operation.DEFINITION,
        *backup.DEFINITIONS,
        *federation.DEFINITIONS,
        pilot.DEFINITION,
    )
}
_STRING = {"type": "string"}
_UNJUDGED = (
    *("uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp", "selfLink"),
    *("deletionGracePeriodSeconds", "ownerReferences", "managedFields"),
)
# The API server knows this schema, so a CRD leaves it out.
METADATA: Json = {
    "type": "object",
    "properties": {
        "name": _STRING | {"pattern": OBJECT_NAME, "maxLength": 253},
        "generateName": _STRING,
        "namespace": _STRING | {"pattern": conformance.DNS_LABEL, "maxLength": 63},
        "labels": {
            "type": "object",
            "additionalProperties": _STRING | {"pattern": conformance.LABEL_VALUE, "maxLength": 63},
        },
        "annotations": {"type": "object", "additionalProperties": _STRING},
        "finalizers": {"type": "array", "items": _STRING},
    }
    | {name: {} for name in _UNJUDGED},
}


def resources(document: Node) -> Iterator[Node]:
    """A document, or the items of a List."""
    items = document.children.get("items")
    if _text(document, "kind").endswith("List") and items and isinstance(items.value, list):
        for item in items.value:
            yield from resources(item)
    else:
        yield document


def is_foreign(node: Node) -> bool:
    """Whether this is another program's resource. Other operators have a MySQLCluster too."""
    kind, version = _text(node, "kind"), _text(node, "apiVersion")
    group = version.partition("/")[0]
    if not kind or not version or suggestion(group, [GROUP]):
        return False
    return kind not in DEFINITIONS or "." in group


def title(node: Node) -> str:
    return f"{_text(node, 'kind')}/{_text(node.nearest(['metadata']), 'name')}"


def problems(node: Node) -> list[Problem]:
    if not isinstance(node.value, dict):
        return [Problem((), "a document must be a mapping with apiVersion and kind")]
    kind, found = _text(node, "kind"), list(_repeats(node))
    if not kind:
        return [*found, *(_missing(node, name) for name in ("apiVersion", "kind") if not _text(node, name))]
    if not _text(node, "apiVersion"):
        found.append(_missing(node, "apiVersion"))
    elif (version := _text(node, "apiVersion")) != API_VERSION:
        found.append(Problem(("apiVersion",), f"must be {API_VERSION}, not {version}"))
    if kind in DEFINITIONS:
        return found + _of_content(node, kind)
    if _text(node, "apiVersion"):
        hint = suggestion(kind, DEFINITIONS) or f"; it has {', '.join(DEFINITIONS)}"
        found.append(Problem(("kind",), f"Pilotage has no kind {kind}{hint}"))
    return found


def _of_content(node: Node, kind: str) -> list[Problem]:
    found = list(conformance.problems(node, _schema(kind)))
    metadata = node.children.get("metadata")
    is_mapping = metadata and isinstance(metadata.value, dict)
    given = metadata.plain() if metadata and is_mapping else {}
    if is_mapping and all(given.get(each) is None for each in ("name", "generateName")):
        found.append(Problem(("metadata", "name"), "is required"))
    # What is left without the faulty fields may have faults of its own.
    faulty = {each.path for each in found}
    try:
        model: Any = msgspec.convert(body(node, faulty), DEFINITIONS[kind].model)
    except msgspec.ValidationError as error:
        return found or [Problem(("spec",), str(error))]
    deeper = _of_meaning(model, kind)
    if kind == operation.KIND.name and any(len(path) == 2 for path in faulty):
        return found  # The verb may be the field that was dropped.
    return found + [each for each in deeper if each.path not in faulty]


def body(node: Node, faulty: Collection[Path] = ()) -> Json:
    """Its name and its spec, as the API server would hold them."""
    name = (
        _text(node.nearest(["metadata"]), "name")
        or f"{_text(node.nearest(['metadata']), 'generateName')}x7k2q"
    )
    return {"metadata": {"name": name}, "spec": _without(node, faulty, ()).get("spec")}


def _of_federated(resource: federation.FederatedResource) -> list[Problem]:
    """With each site's patches tried, and the template judged if it is one of our clusters."""
    adapters, at = engines.adapters(), ("spec", "template")
    if found := list(templates.problems(resource, adapters)):
        return found
    adapter = templates.adapter_for(resource.spec.template, adapters)
    assert adapter
    for site, path in {
        "site": at,
        **{e.site: ("spec", "overrides", n) for n, e in enumerate(resource.spec.overrides)},
    }.items():
        try:
            copy = templates.render(resource, adapter, site)
            if definition := DEFINITIONS.get(adapter.kind.name):
                model: Any = msgspec.convert(copy, definition.model)
                found += [Problem(path, str(each)) for each in _of_meaning(model, adapter.kind.name)]
        except (Refusal, msgspec.ValidationError) as error:
            found.append(Problem(path, str(error).rstrip(".")))
        if found:
            break
    return found


def _of_meaning(model: Any, kind: str) -> list[Problem]:
    if kind == federation.RESOURCE.name:
        return _of_federated(model)
    if kind == operation.KIND.name and len(model.spec.verbs) != 1:
        return [Problem(("spec",), f"give exactly one of {', '.join(operation.VERBS)}")]
    own = [p for each in engines.ENGINES if each.definition.kind.name == kind for p in each.problems(model)]
    return [*own, *validation.problems(model)]


def _without(node: Node, faulty: Collection[Path], path: Path) -> Any:
    """A node's value without faulty or null fields. A setting may be null, and is judged for it."""
    if isinstance(node.value, list):
        return [_without(each, faulty, (*path, index)) for index, each in enumerate(node.value)]
    if not isinstance(node.value, dict) or path[-1:] == ("config",):
        return node.plain()
    kept = {key: each for key, each in node.value.items() if each.value is not None}
    return {k: _without(each, faulty, (*path, k)) for k, each in kept.items() if (*path, k) not in faulty}


@functools.cache
def _schema(kind: str) -> Json:
    schema = crds.schema(DEFINITIONS[kind])
    header = {"apiVersion": {}, "metadata": METADATA, "status": {}}
    return schema | {"required": ["metadata", "spec"], "properties": schema["properties"] | header}


def _repeats(node: Node) -> Iterator[Problem]:
    for path, each in node.walk():
        for key, line in each.repeats:
            yield Problem((*path, key), f"is given twice, also on line {line}")


def _missing(node: Node, name: str) -> Problem:
    for given in node.value:
        if given != name and suggestion(given, [name]):
            return Problem((given,), f"unknown field; did you mean {name}?")
    return Problem((name,), "is required")


def _text(node: Node, key: str) -> str:
    return child.text if (child := node.children.get(key)) and child.value is not None else ""
