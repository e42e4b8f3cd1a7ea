"""Validate a manifest against a CRD's schema, as the API server would, but in plainer words."""

import json
import re
from collections.abc import Iterator

from pilotage.api import units
from pilotage.api.cluster import OBJECT_NAME
from pilotage.api.schema import Json, Problem
from pilotage.cli.check.manifest import FieldPath, YamlNode
from pilotage.cli.output import suggestion
from pilotage.install import values

TYPES = {
    "object": (dict, "a mapping"),
    "array": (list, "a list"),
    "string": (str, "a string"),
    "integer": (int, "a whole number"),
    "boolean": (bool, "true or false"),
}
DNS_LABEL = r"^[a-z0-9]([-a-z0-9]*[a-z0-9])?$"
LABEL_VALUE = r"^([A-Za-z0-9]([-A-Za-z0-9_.]*[A-Za-z0-9])?)?$"
PATTERNS = {
    units.QUANTITY: "a quantity such as 512Mi or 10Gi",
    units.DURATION: "a duration such as 3s or 1500ms",
    units.VERSION: 'a version such as "8.4" or "8.4.2"',
    OBJECT_NAME: "a name of lower-case letters, digits, '-' and '.'",
    DNS_LABEL: "a name of lower-case letters, digits and '-'",
    values.REGISTRY: "HOST or HOST/PATH, with no scheme and no tag",
    LABEL_VALUE: "a label's value, of letters, digits, '-', '_' and '.'",
}


def problems(node: YamlNode, schema: Json, path: FieldPath = ()) -> Iterator[Problem]:
    """Yield every way in which `node`, which is at `path`, breaks `schema`."""
    if message := _wrong_type(node, schema) or _out_of_bounds(node, schema):
        yield Problem(path, message)
    elif "items" in schema:
        yield from _items(node, schema, path)
    elif schema.get("type") == "object" and "x-kubernetes-preserve-unknown-fields" not in schema:
        yield from _fields(node, schema, path)


def _fields(node: YamlNode, schema: Json, path: FieldPath) -> Iterator[Problem]:
    known = schema.get("properties", {})
    hints = set()  # A required field that was only misspelled is reported once.
    for name, child in node.value.items():
        inner = known.get(name, schema.get("additionalProperties"))
        if inner is None:
            hint = suggestion(name, known)
            hints.add(hint)
            yield Problem((*path, name), f"unknown field{hint}")
        elif child.value is not None and inner:  # The API server drops a field that is null.
            yield from problems(child, inner, (*path, name))
    for name in schema.get("required", ()):
        absent = name not in node.value or node.value[name].value is None
        if absent and suggestion(name, known) not in hints:
            yield Problem((*path, name), "is required")


def _items(node: YamlNode, schema: Json, path: FieldPath) -> Iterator[Problem]:
    seen = set()
    for index, item in enumerate(node.value):
        yield from problems(item, schema["items"], (*path, index))
        for key in schema.get("x-kubernetes-list-map-keys", ()):
            if (field := item.children.get(key)) and isinstance(field.value, str):
                if field.value in seen:
                    yield Problem((*path, index, key), f"{_shown(field)} is listed twice")
                seen.add(field.value)


def _wrong_type(node: YamlNode, schema: Json) -> str:
    if "type" not in schema:
        return "" if type(node.value) in (int, float, str) else f"must be a quantity, not {_shown(node)}"
    wanted, words = TYPES[schema["type"]]
    if type(node.value) is wanted:
        return ""
    if wanted is str and node.text and node.value is not None:
        if (pattern := schema.get("pattern")) and not re.fullmatch(pattern, node.text):
            return _mismatch(node, pattern)
        return f'must be a string: put it in quotes, as "{node.text}"'
    return f"must be {words}, not {_shown(node)}"


def _out_of_bounds(node: YamlNode, schema: Json) -> str:
    value = node.value
    if "enum" in schema and value not in schema["enum"]:
        choices = schema["enum"]
        return f"must be {' or '.join(choices)}, not {_shown(node)}{suggestion(value, choices)}"
    if "minimum" in schema and value < schema["minimum"]:
        return f"must be at least {schema['minimum']}, not {value}"
    if "maximum" in schema and value > schema["maximum"]:
        return f"must be at most {schema['maximum']}, not {value}"
    for bound, unit in (("Length", "characters"), ("Items", "items")):
        if schema.get(f"min{bound}") and not value:
            return "must not be empty"
        if (most := schema.get(f"max{bound}")) and len(value) > most:
            return f"may have at most {most} {unit}, not {len(value)}"
    if "pattern" in schema and not re.fullmatch(schema["pattern"], value):
        return _mismatch(node, schema["pattern"])
    return ""


def _mismatch(node: YamlNode, pattern: str) -> str:
    return f"must be {PATTERNS.get(pattern, f'of the form {pattern}')}, not {_shown(node)}"


def _shown(node: YamlNode) -> str:
    if isinstance(node.value, dict | list):
        return "a mapping" if isinstance(node.value, dict) else "a list"
    text = json.dumps(node.value, ensure_ascii=False) if isinstance(node.value, str) else node.text or "empty"
    return text if len(text) <= 70 else f"{text[:67]}..."
