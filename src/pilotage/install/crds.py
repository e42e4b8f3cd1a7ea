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
UNFILLED = (
    ("tls", "duration"),
    ("users", "maxConnections"),
    ("failover", "drainTimeout"),
    ("fromBackup", "orCreate"),
)


def name(definition: Definition) -> str:
    """Return the name of the CRD object, such as `mysqlclusters.pilotage.dev`."""
    return f"{definition.kind.plural}.{GROUP}"


def crd(definition: Definition) -> Json:
    """Return a kind's CustomResourceDefinition, without its apiVersion and kind."""
    kind = definition.kind
    version = {
        "name": VERSION,
        "served": True,
        "storage": True,
        "subresources": {"status": {}} | ({"scale": SCALE} if definition.scalable else {}),
        "additionalPrinterColumns": [_column(column) for column in (*definition.columns, AGE)],
        "schema": {"openAPIV3Schema": _without_unfilled_defaults(schema(definition))},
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
    """Return the structural schema of a whole resource."""
    model = inspect.type_info(definition.model)
    assert isinstance(model, inspect.StructType)
    fields = {field.name: field.type for field in model.fields}
    properties = {
        "apiVersion": {"type": "string", "description": "The group and version of this schema."},
        "kind": {"type": "string", "description": "The kind of resource."},
        "metadata": {"type": "object"},
        "spec": _schema(fields["spec"], defaults=True),
        # Always there, since Flux's health checks cannot ask whether it is.
        "status": _schema(fields["status"], defaults=False) | {"default": {}},
    }
    root = {"type": "object", "description": definition.model.__doc__, "required": ["spec"]}
    return (
        root
        | {"properties": properties}
        | _without_empty({"x-kubernetes-validations": list(definition.rules)})
    )


def model_schema(model: type) -> Json:
    """Return the schema of a model that is not a resource, such as the chart's values."""
    return _schema(inspect.type_info(model), defaults=True) | {"description": model.__doc__}


def _without_unfilled_defaults(resource_schema: Json) -> Json:
    for path in UNFILLED:
        field = resource_schema["properties"]["spec"]
        for step in path:
            field = field.get("items", field).get("properties", {}).get(step, {})
        field.pop("default", None)
    return resource_schema


def _column(column: Column) -> Json:
    return {"name": column.name, "type": column.type, "jsonPath": column.path, "priority": int(column.wide)}


def _schema(info: inspect.Type, defaults: bool) -> Json:
    """Return the schema of a msgspec type, with its fields' defaults if `defaults` is set."""
    match info:
        case inspect.Metadata():
            return _schema(info.type, defaults) | (info.extra_json_schema or {})
        case inspect.StructType():
            properties = {field.encode_name: _field_schema(field, defaults) for field in info.fields}
            required = [field.encode_name for field in info.fields if field.required]
            return {"type": "object"} | _without_empty({"properties": properties, "required": required})
        case inspect.DictType(value_type=inspect.AnyType()):
            return {"type": "object", ANYTHING: True}
        case inspect.DictType():
            bounds = _without_empty({"maxProperties": info.max_length})
            return {"type": "object", "additionalProperties": _schema(info.value_type, defaults)} | bounds
        case inspect.AnyType():
            return {ANYTHING: True}
        case inspect.VarTupleType():
            bounds = _without_empty({"minItems": info.min_length, "maxItems": info.max_length})
            return {"type": "array", "items": _schema(info.item_type, defaults)} | bounds
        case inspect.UnionType():
            choices = [member for member in info.types if not isinstance(member, inspect.NoneType)]
            # Kubernetes has int-or-string, but no type that also takes `cpu: 0.5`.
            return _schema(choices[0], defaults) if len(choices) == 1 else {ANYTHING: True}
    return _scalar_schema(info)


def _scalar_schema(info: inspect.Type) -> Json:
    match info:
        case inspect.StrType():
            bounds = {"minLength": info.min_length, "maxLength": info.max_length, "pattern": info.pattern}
            return {"type": "string"} | _without_empty(bounds)
        case inspect.LiteralType():
            return {"type": "string", "enum": list(info.values)}
        case inspect.IntType():
            return {"type": "integer"} | _without_empty({"minimum": info.ge, "maximum": info.le})
        case inspect.BoolType():
            return {"type": "boolean"}
    raise TypeError(f"{info} has no CRD schema")


def _field_schema(field: inspect.Field, defaults: bool) -> Json:
    """Return a field's schema, with its default if `defaults` is set.

    An empty default is left out, unless the API server needs it to reach the defaults nested inside.
    """
    result = _schema(field.type, defaults)
    if not defaults:
        return result
    if isinstance(field.default, msgspec.Struct):
        nested = any("default" in child for child in result.get("properties", {}).values())
        return result | ({"default": {}} if nested else {})
    is_scalar = isinstance(field.default, str | int) and field.default != ""
    return result | ({"default": field.default} if is_scalar else {})


def _without_empty(values: dict[str, Any]) -> Json:
    return {key: value for key, value in values.items() if value not in (None, [], {})}
