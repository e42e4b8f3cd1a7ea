"""Find everything that is wrong with one resource of a manifest: its header, its schema and its meaning."""

import functools
from collections.abc import Collection, Iterator
from typing import Any

import msgspec

from pilotage.api import backup, federation, operation, pilot
from pilotage.api.cluster import OBJECT_NAME
from pilotage.api.schema import API_VERSION, GROUP, Json, Problem
from pilotage.backup.controller import validation
from pilotage.cli import engines
from pilotage.cli.check import conformance
from pilotage.cli.check.manifest import FieldPath, YamlNode
from pilotage.cli.output import suggestion
from pilotage.errors import Refusal
from pilotage.federation import templates
from pilotage.install import crds

DEFINITIONS = {
    definition.kind.name: definition
    for definition in (
        *engines.DEFINITIONS,
        operation.DEFINITION,
        *backup.DEFINITIONS,
        *federation.DEFINITIONS,
        pilot.DEFINITION,
    )
}
_STRING = {"type": "string"}
_UNCHECKED = (
    "uid",
    "resourceVersion",
    "generation",
    "creationTimestamp",
    "deletionTimestamp",
    "selfLink",
    "deletionGracePeriodSeconds",
    "ownerReferences",
    "managedFields",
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
    | {name: {} for name in _UNCHECKED},
}


def resources(document: YamlNode) -> Iterator[YamlNode]:
    """Yield the document itself, or its items if it is a List."""
    items = document.children.get("items")
    if _text(document, "kind").endswith("List") and items and isinstance(items.value, list):
        for item in items.value:
            yield from resources(item)
    else:
        yield document


def is_foreign(node: YamlNode) -> bool:
    """Whether this is another program's resource. Other operators have a MySQLCluster too."""
    kind = _text(node, "kind")
    version = _text(node, "apiVersion")
    group = version.partition("/")[0]
    if not kind or not version or suggestion(group, [GROUP]):
        return False
    return kind not in DEFINITIONS or "." in group


def title(node: YamlNode) -> str:
    """Return KIND/NAME."""
    return f"{_text(node, 'kind')}/{_text(node.nearest(['metadata']), 'name')}"


def problems(node: YamlNode) -> list[Problem]:
    """Return every problem of one resource."""
    if not isinstance(node.value, dict):
        return [Problem((), "a document must be a mapping with apiVersion and kind")]
    kind = _text(node, "kind")
    found = list(_repeats(node))
    if not kind:
        return [*found, *(_missing(node, name) for name in ("apiVersion", "kind") if not _text(node, name))]
    if not _text(node, "apiVersion"):
        found.append(_missing(node, "apiVersion"))
    elif (version := _text(node, "apiVersion")) != API_VERSION:
        found.append(Problem(("apiVersion",), f"must be {API_VERSION}, not {version}"))
    if kind in DEFINITIONS:
        return found + _content_problems(node, kind)
    if _text(node, "apiVersion"):
        hint = suggestion(kind, DEFINITIONS) or f"; it has {', '.join(DEFINITIONS)}"
        found.append(Problem(("kind",), f"Pilotage has no kind {kind}{hint}"))
    return found


def _content_problems(node: YamlNode, kind: str) -> list[Problem]:
    found = list(conformance.problems(node, _schema(kind)))
    metadata = node.children.get("metadata")
    is_mapping = metadata and isinstance(metadata.value, dict)
    given = metadata.plain() if metadata and is_mapping else {}
    if is_mapping and all(given.get(key) is None for key in ("name", "generateName")):
        found.append(Problem(("metadata", "name"), "is required"))
    # What is left without the faulty fields may have faults of its own.
    faulty = {problem.path for problem in found}
    try:
        model: Any = msgspec.convert(body(node, faulty), DEFINITIONS[kind].model)
    except msgspec.ValidationError as error:
        return found or [Problem(("spec",), str(error))]
    deeper = _semantic_problems(model, kind)
    if kind == operation.KIND.name and any(len(path) == 2 for path in faulty):
        return found  # The verb may be the field that was dropped.
    return found + [problem for problem in deeper if problem.path not in faulty]


def body(node: YamlNode, faulty: Collection[FieldPath] = ()) -> Json:
    """Return a resource's name and spec as the API server would hold them, without the `faulty` fields."""
    metadata = node.nearest(["metadata"])
    # The suffix is as long as the one that the API server would generate.
    name = _text(metadata, "name") or f"{_text(metadata, 'generateName')}x7k2q"
    return {"metadata": {"name": name}, "spec": _without(node, faulty, ()).get("spec")}


def _federated_problems(resource: federation.FederatedResource) -> list[Problem]:
    """Render the template with each site's patches, and validate it if it is one of our clusters."""
    adapters = engines.adapters()
    if found := list(templates.problems(resource, adapters)):
        return found
    adapter = templates.adapter_for(resource.spec.template, adapters)
    assert adapter
    # A made-up site stands for those that have no override.
    paths: dict[str, FieldPath] = {"site": ("spec", "template")}
    for index, override in enumerate(resource.spec.overrides):
        paths[override.site] = ("spec", "overrides", index)
    for site, path in paths.items():
        try:
            copy = templates.render(resource, adapter, site)
            if definition := DEFINITIONS.get(adapter.kind.name):
                model: Any = msgspec.convert(copy, definition.model)
                found += [
                    Problem(path, str(problem)) for problem in _semantic_problems(model, adapter.kind.name)
                ]
        except (Refusal, msgspec.ValidationError) as error:
            found.append(Problem(path, str(error).rstrip(".")))
        if found:
            break
    return found


def _semantic_problems(model: Any, kind: str) -> list[Problem]:
    """Return the problems that a schema cannot express."""
    if kind == federation.RESOURCE.name:
        return _federated_problems(model)
    if kind == operation.KIND.name and len(model.spec.verbs) != 1:
        return [Problem(("spec",), f"give exactly one of {', '.join(operation.VERBS)}")]
    own = [
        problem
        for engine in engines.ENGINES
        if engine.definition.kind.name == kind
        for problem in engine.problems(model)
    ]
    return [*own, *validation.problems(model)]


def _without(node: YamlNode, faulty: Collection[FieldPath], path: FieldPath) -> Any:
    """Return a node's value without faulty or null fields.

    A null in `config` is kept, so that it is validated as a setting.
    """
    if isinstance(node.value, list):
        return [_without(item, faulty, (*path, index)) for index, item in enumerate(node.value)]
    if not isinstance(node.value, dict) or path[-1:] == ("config",):
        return node.plain()
    kept = {key: child for key, child in node.value.items() if child.value is not None}
    return {k: _without(child, faulty, (*path, k)) for k, child in kept.items() if (*path, k) not in faulty}


@functools.cache
def _schema(kind: str) -> Json:
    schema = crds.schema(DEFINITIONS[kind])
    header = {"apiVersion": {}, "metadata": METADATA, "status": {}}
    return schema | {"required": ["metadata", "spec"], "properties": schema["properties"] | header}


def _repeats(node: YamlNode) -> Iterator[Problem]:
    for path, child in node.walk():
        for key, line in child.repeats:
            yield Problem((*path, key), f"is given twice, also on line {line}")


def _missing(node: YamlNode, name: str) -> Problem:
    for given in node.value:
        if given != name and suggestion(given, [name]):
            return Problem((given,), f"unknown field; did you mean {name}?")
    return Problem((name,), "is required")


def _text(node: YamlNode, key: str) -> str:
    return child.text if (child := node.children.get(key)) and child.value is not None else ""
