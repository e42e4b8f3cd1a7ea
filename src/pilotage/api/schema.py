"""What the resources are written with. The CRDs are generated from these annotations."""

from typing import Any

import msgspec

GROUP = "pilotage.dev"
VERSION = "v1alpha1"
API_VERSION = f"{GROUP}/{VERSION}"

Json = dict[str, Any]


class Model(msgspec.Struct, frozen=True, kw_only=True, rename="camel", omit_defaults=True):
    """Data that programs write. A newer writer may have added fields."""


class Input(Model, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Data that people write. An unknown field is a mistake."""


class Kind(Model, frozen=True):
    """Where a kind of object lives in the Kubernetes API."""

    api_version: str
    name: str
    plural: str
    namespaced: bool = True


class Column(Model, frozen=True):
    name: str
    path: str
    type: str = "string"
    wide: bool = False


class Definition(Model, frozen=True, kw_only=True):
    """All that the CRD of one of our kinds is made from."""

    kind: Kind
    short_name: str
    model: type
    columns: tuple[Column, ...]
    rules: tuple[Json, ...] = ()
    scalable: bool = False
    user_editable: bool = True
    infix: str = ""  # Of a kind with node pools: what follows a cluster's name in the names of its objects.


class Problem(Model, frozen=True):
    """Something wrong in a resource, and the field that holds it."""

    path: tuple[str | int, ...]
    message: str

    @property
    def field(self) -> str:
        return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.path)[1:]

    def __str__(self) -> str:
        return f"{self.field}: {self.message}"


def as_json(value: object) -> Json:
    """As the API would give it back: with lists for tuples."""
    return msgspec.json.decode(msgspec.json.encode(value), type=Json)


def rule(expression: str, message: str) -> Json:
    return {"rule": expression, "message": message}


def doc(text: str, *rules: Json, keyed_by: str = "", **bounds: Any) -> msgspec.Meta:
    """A field's description, with its CEL rules and bounds."""
    extra: Json = {"x-kubernetes-validations": list(rules)} if rules else {}
    if keyed_by:
        extra |= {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [keyed_by]}
    return msgspec.Meta(description=text, extra_json_schema=extra or None, **bounds)
