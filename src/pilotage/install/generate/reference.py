"""The reference: a page for each kind, and one for the chart's values."""

import ast
import inspect
import json
import re
from collections.abc import Iterator, Sequence

from pilotage.api.reasons import Reason
from pilotage.api.schema import API_VERSION, Definition, Json
from pilotage.install import crds
from pilotage.install.generate import NOTICE
from pilotage.install.values import Values

FOLDER = "docs/reference"
RULES = "x-kubernetes-validations"
HEADER = "| Field | Type | Default | Meaning | Limits |\n|---|---|---|---|---|\n"
BOUNDS = {
    "minimum": "at least {}",
    "maximum": "at most {}",
    "maxLength": "up to {} characters",
    "minItems": "{} or more items",
    "maxItems": "up to {} items",
    "maxProperties": "up to {} entries",
}


def files(definitions: Sequence[Definition]) -> dict[str, str]:
    """Return the text of each page of the reference, by path."""
    rows = "".join(
        f"| [{definition.kind.name}](reference/{_page_name(definition)}) | `{definition.short_name}` "
        f"| {_summary(definition)} |\n"
        for definition in definitions
    )
    index = f"""\
# Reference

Every kind is in `{API_VERSION}` and in the category `pilotage`, so `kubectl get pilotage` lists them all.
`kubectl explain` has the same descriptions. A field marked required must be given whenever its parent is.

| Kind | Short name | What it is |
|---|---|---|
{rows}
The settings of the operator itself are [the chart's values](reference/values.md).
[Reasons](reference/reasons.md) explains the words in conditions and Events.
"""
    values = f"""\
# Values

For the Helm chart, and for `pilotage install --values`. [Installing](../install.md) explains them.

{HEADER}{"".join(_rows(crds.model_schema(Values)))}"""
    pages = {f"{FOLDER}/{_page_name(definition)}": _kind_page(definition) for definition in definitions}
    pages |= {f"{FOLDER}.md": index, f"{FOLDER}/values.md": values, f"{FOLDER}/reasons.md": _reasons_page()}
    return {name: f"<!-- {NOTICE} -->\n{text}" for name, text in pages.items()}


def _reasons_page() -> str:
    """Return the table of reasons. An enum keeps no docstrings of its members, so they are read from the source."""
    body = ast.parse(inspect.getsource(Reason)).body[0]
    assert isinstance(body, ast.ClassDef)
    meanings = [ast.literal_eval(node.value) for node in body.body if isinstance(node, ast.Expr)]
    rows = "".join(
        f"| `{reason}` | {_cell(' '.join(meaning.split()))} |\n"
        for reason, meaning in zip(Reason, meanings, strict=True)
    )
    return f"""\
# Reasons

The `reason` of a condition or an Event, or a member's state. The message beside it has the details, and what to do.
A condition can also pass on a reason of Kubernetes' own. See [Troubleshooting](../troubleshooting.md).

| Reason | Meaning |
|---|---|
{rows}"""


def _page_name(definition: Definition) -> str:
    return f"{definition.kind.name.lower()}.md"


def _summary(definition: Definition) -> str:
    return _cell(" ".join((definition.model.__doc__ or "").split()))


def _kind_page(definition: Definition) -> str:
    schema, kind = crds.schema(definition), definition.kind
    spec, status = schema["properties"]["spec"], schema["properties"]["status"]
    facts = [
        "Namespaced" if kind.namespaced else "Cluster-scoped",
        f"`kubectl get {kind.plural}`, or `{definition.short_name}`",
    ]
    if definition.scalable:
        facts.append("`kubectl scale` works")
    rules = "".join(
        f"- {_cell(rule['message'])}\n" for rule in (*schema.get(RULES, ()), *spec.get(RULES, ()))
    )
    status_rows = "".join(
        f"| `{path}` | {_type(field)} | {_cell(field['description'])} |\n"
        for path, field, _ in _fields(status)
    )
    return (
        f"# {kind.name}\n\n{_summary(definition)}\n\n{'. '.join(facts)}.\n\n"
        f"## spec\n\n{HEADER}{''.join(_rows(spec))}\n"
        + (f"The API server also holds it to these rules:\n\n{rules}\n" if rules else "")
        + f"## status\n\n| Field | Type | Meaning |\n|---|---|---|\n{status_rows}"
    )


def _rows(schema: Json) -> Iterator[str]:
    for path, field, required in _fields(schema):
        default = field.get("default", {})
        if required:
            shown = "required"
        elif default == {}:
            shown = ""
        else:
            shown = f"`{json.dumps(default)}`"
        limits = "; ".join(_limits(field))
        yield f"| `{path}` | {_type(field)} | {shown} | {_cell(field['description'])} | {limits} |\n"


def _fields(schema: Json, path: str = "") -> Iterator[tuple[str, Json, bool]]:
    """Yield the path and schema of each field at any depth, and whether it is required."""
    if "items" in schema:
        yield from _fields(schema["items"], f"{path}[]")
    if "additionalProperties" in schema:
        yield from _fields(schema["additionalProperties"], f"{path}.*")
    for name, field in schema.get("properties", {}).items():
        own = f"{path}.{name}".lstrip(".")
        yield own, field, name in schema.get("required", ())
        yield from _fields(field, own)


def _type(schema: Json) -> str:
    if "enum" in schema:
        return ", ".join(f"`{choice}`" for choice in schema["enum"])
    if "items" in schema:
        return f"list of {_type(schema['items'])}"
    if "additionalProperties" in schema:
        return f"map of {_type(schema['additionalProperties'])}"
    return str(schema.get("type", "any"))


def _limits(schema: Json) -> Iterator[str]:
    yield from (words.format(schema[bound]) for bound, words in BOUNDS.items() if bound in schema)
    if schema.get("minLength"):
        yield "not empty"
    yield from (f"each `{key}` once" for key in schema.get("x-kubernetes-list-map-keys", ()))
    if "pattern" in schema:
        yield "matches `{}`".format(schema["pattern"].replace("|", r"\|"))
    yield from (_cell(rule["message"]) for rule in schema.get(RULES, ()))
    for inner in filter(None, (schema.get("items"), schema.get("additionalProperties"))):
        if own := ", ".join(_limits(inner)):
            yield f"of each: {own}"


def _cell(text: str) -> str:
    """Escape the characters that Markdown would read as markup in a table cell, except within code spans."""
    return re.sub(r"(`[^`]*`)|([*<|])", lambda found: found[1] or f"\\{found[2]}", text)
