"""CustomResourceDefinitions, generated from the typed models."""

from typing import Any

import msgspec
from msgspec import inspect

from pilotage.api.schema import GROUP, VERSION, Column, Definition, Json

ANYTHING = "x-kubernetes-preserve-unknown-fields"
AGE = Column("Age", ".metadata.creationTimestamp", "date")
SCALE = {
    "specReplicasPath": ".spec.replicas",
    "statusReplicasPath": ".status.replicas",
    "labelSelectorPath": ".status.selector",
}
# Fields of a cluster's spec that an earlier operator does not know. If the API server filled in their defaults,
# that operator would refuse every cluster from the upgrade of the CRDs until its own. The models fill them in.
UNFILLED = (("tls", "duration"), ("users", "maxConnections"))


def name(definition: Definition) -> str:
    return f"{definition.kind.plural}.{GROUP}"


def crd(definition: Definition) -> Json:
    kind = definition.kind
    version = {
        "name": VERSION,
        "served": True,
        "storage": True,
        "subresources": {"status": {}} | ({"scale": SCALE} if definition.scalable else {}),
        "additionalPrinterColumns": [_column(each) for each in (*definition.columns, AGE)],
        "schema": {"openAPIV3Schema": _served(schema(definition))},
    }
    names = {
        "kind": kind.name,
        "plural": kind.plural,
        "singular": kind.name.lower(),
        "shortNames": [definition.short_name],
        "categories": ["pilotage"],
    }
    scope = "Namespaced" if kind.namespaced else "Cluster"
    return {
        "metadata": {"name": name(definition)},
        "spec": {"group": GROUP, "names": names, "scope": scope, "versions": [version]},
    }


def schema(definition: Definition) -> Json:
    """The structural schema of a whole resource."""
    model = inspect.type_info(definition.model)
    assert isinstance(model, inspect.StructType)
    fields = {each.name: each.type for each in model.fields}
    properties = {
        "apiVersion": {"type": "string", "description": "The group and version of this schema."},
        "kind": {"type": "string", "description": "The kind of resource."},
        "metadata": {"type": "object"},
        "spec": _schema(fields["spec"], defaults=True),
        # Always there, since Flux's health checks cannot ask whether it is.
        "status": _schema(fields["status"], defaults=False) | {"default": {}},
    }
    root = {"type": "object", "description": definition.model.__doc__, "required": ["spec"]}
    return root | {"properties": properties} | _given({"x-kubernetes-validations": list(definition.rules)})


def model_schema(model: type) -> Json:
    """Of a model that is no resource."""
    return _schema(inspect.type_info(model), defaults=True) | {"description": model.__doc__}


def _served(whole: Json) -> Json:
    for path in UNFILLED:
        node = whole["properties"]["spec"]
        for step in path:
            node = node.get("items", node).get("properties", {}).get(step, {})
        node.pop("default", None)
    return whole


def _column(column: Column) -> Json:
    return {"name": column.name, "type": column.type, "jsonPath": column.path, "priority": int(column.wide)}


def _schema(node: inspect.Type, defaults: bool) -> Json:
    match node:
        case inspect.Metadata():
            return _schema(node.type, defaults) | (node.extra_json_schema or {})
        case inspect.StructType():
            properties = {each.encode_name: _field(each, defaults) for each in node.fields}
            required = [each.encode_name for each in node.fields if each.required]
            return {"type": "object"} | _given({"properties": properties, "required": required})
        case inspect.DictType(value_type=inspect.AnyType()):
            return {"type": "object", ANYTHING: True}
        case inspect.DictType():
            bounds = _given({"maxProperties": node.max_length})
            return {"type": "object", "additionalProperties": _schema(node.value_type, defaults)} | bounds
        case inspect.AnyType():
            return {ANYTHING: True}
        case inspect.VarTupleType():
            bounds = _given({"minItems": node.min_length, "maxItems": node.max_length})
            return {"type": "array", "items": _schema(node.item_type, defaults)} | bounds
        case inspect.UnionType():
            choices = [each for each in node.types if not isinstance(each, inspect.NoneType)]
            # Kubernetes has int-or-string, but no type that also takes `cpu: 0.5`.
            return _schema(choices[0], defaults) if len(choices) == 1 else {ANYTHING: True}
    return _scalar(node)


def _scalar(node: inspect.Type) -> Json:
    match node:
        case inspect.StrType():
            bounds = {"minLength": node.min_length, "maxLength": node.max_length, "pattern": node.pattern}
            return {"type": "string"} | _given(bounds)
        case inspect.LiteralType():
            return {"type": "string", "enum": list(node.values)}
        case inspect.IntType():
            return {"type": "integer"} | _given({"minimum": node.ge, "maximum": node.le})
        case inspect.BoolType():
            return {"type": "boolean"}
    raise TypeError(f"{node} has no CRD schema")


def _field(field: inspect.Field, defaults: bool) -> Json:
    """An empty default says nothing, unless the server needs it to reach the defaults inside."""
    result = _schema(field.type, defaults)
    if not defaults:
        return result
    if isinstance(field.default, msgspec.Struct):
        nested = any("default" in each for each in result.get("properties", {}).values())
        return result | ({"default": {}} if nested else {})
    is_scalar = isinstance(field.default, str | int) and field.default != ""
    return result | ({"default": field.default} if is_scalar else {})


def _given(values: dict[str, Any]) -> Json:
    return {key: value for key, value in values.items() if value not in (None, [], {})}
