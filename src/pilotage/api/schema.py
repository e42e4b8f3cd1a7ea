"""The base classes and helpers with which the resources are declared. The CRDs are generated from them."""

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
    """A column of `kubectl get`. A `wide` one is shown only with `-o wide`."""

    name: str
    path: str
    type: str = "string"
    wide: bool = False


class Definition(Model, frozen=True, kw_only=True):
    """Everything that is needed to generate the CRD of one of Pilotage's kinds."""

    kind: Kind
    short_name: str
    model: type
    columns: tuple[Column, ...]
    rules: tuple[Json, ...] = ()
    scalable: bool = False
    user_editable: bool = True
    infix: str = ""  # For a kind with node pools: the word after the cluster's name in its objects' names.


class Problem(Model, frozen=True):
    """Something wrong in a resource, and the field that holds it."""

    path: tuple[str | int, ...]
    message: str

    @property
    def field(self) -> str:
        """The path as a user writes it, such as `spec.users[0].name`."""
        return "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in self.path)[1:]

    def __str__(self) -> str:
        return f"{self.field}: {self.message}"


def as_json(value: object) -> Json:
    """Convert a model to plain JSON data as the API server would return it, with lists in place of tuples."""
    return msgspec.json.decode(msgspec.json.encode(value), type=Json)


def rule(expression: str, message: str) -> Json:
    """Return a CEL validation rule, with the message that a user gets when it fails."""
    return {"rule": expression, "message": message}


def doc(text: str, *rules: Json, keyed_by: str = "", **bounds: Any) -> msgspec.Meta:
    """Return a field's annotation: its description, CEL rules and bounds.

    `keyed_by` makes a list a map on that field, for server-side apply.
    """
    extra: Json = {"x-kubernetes-validations": list(rules)} if rules else {}
    if keyed_by:
        extra |= {"x-kubernetes-list-type": "map", "x-kubernetes-list-map-keys": [keyed_by]}
    return msgspec.Meta(description=text, extra_json_schema=extra or None, **bounds)
