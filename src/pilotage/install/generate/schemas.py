"""JSON schemas for editors and validators, from the CRDs' own."""

from collections.abc import Sequence

from pilotage.api.schema import API_VERSION, GROUP, VERSION, Definition, Json
from pilotage.install import crds
from pilotage.install.generate import as_json

DIALECT = {"$schema": "http://json-schema.org/draft-07/schema#"}
STRING_MAP = {"type": "object", "additionalProperties": {"type": "string"}}
METADATA = {
    "type": "object",
    "anyOf": [{"required": ["name"]}, {"required": ["generateName"]}],
    "properties": {
        "name": {"type": "string"},
        "namespace": {"type": "string"},
        "labels": STRING_MAP,
        "annotations": STRING_MAP,
    },
}


def files(definitions: Sequence[Definition]) -> dict[str, str]:
    """Return a schema for each kind, named as kubeconform expects, and one that chooses among them by `kind`."""
    made = {
        f"schemas/{_name(definition)}": as_json(DIALECT | resource(definition)) for definition in definitions
    }
    ours = {
        "required": ["apiVersion"],
        "properties": {"apiVersion": {"pattern": f"^{GROUP}/".replace(".", r"\.")}},
    }
    choices = [
        {
            "if": {"required": ["kind"], "properties": {"kind": {"const": definition.kind.name}}},
            "then": {"$ref": _name(definition)},
        }
        for definition in definitions
    ]
    known = {
        "required": ["kind"],
        "properties": {"kind": {"enum": [definition.kind.name for definition in definitions]}},
    }
    anything = {"description": "Any of Pilotage's kinds. Other programs' kinds pass.", "if": ours}
    return made | {
        "schemas/pilotage.json": as_json(DIALECT | anything | {"then": known | {"allOf": choices}})
    }


def resource(definition: Definition) -> Json:
    """Return the JSON schema of a whole resource."""
    schema = plain(crds.schema(definition))
    schema["required"] = ["apiVersion", "kind", "metadata", "spec"]
    schema["properties"]["apiVersion"]["enum"] = [API_VERSION]
    schema["properties"]["kind"]["enum"] = [definition.kind.name]
    schema["properties"]["metadata"] = METADATA
    return {"title": definition.kind.name} | schema


def plain(schema: Json) -> Json:
    """Convert a CRD's schema to plain JSON Schema, which refuses the unknown fields that Kubernetes would."""
    result = {key: value for key, value in schema.items() if not key.startswith("x-kubernetes-")}
    for key in ("items", "additionalProperties"):
        if key in schema:
            result[key] = plain(schema[key])
    if "properties" in schema:
        result["properties"] = {name: plain(field) for name, field in schema["properties"].items()}
    if schema.get("type") == "object" and crds.ANYTHING not in schema:
        result.setdefault("additionalProperties", False)
    return result


def _name(definition: Definition) -> str:
    return f"{definition.kind.name.lower()}_{VERSION}.json"
