"""The Secrets and ConfigMaps that a spec names, and that travel with its copy."""

from collections.abc import Iterator
from typing import Any

from pilotage.api.schema import Kind
from pilotage.kube import kinds

Reference = tuple[Kind, str]

_BY_MAP = dict.fromkeys(
    ("secretRef", "secretKeyRef", "secret", "imagePullSecrets", "passwordSecret"), kinds.SECRET
)
_BY_MAP |= dict.fromkeys(("configMapRef", "configMapKeyRef", "configMap"), kinds.CONFIG_MAP)
_BY_NAME = ("serverSecret", "trustSecret")


def references(value: Any, under: str = "") -> Iterator[Reference]:
    if isinstance(value, list):
        for each in value:
            yield from references(each, under)
    elif isinstance(value, dict):
        if under in _BY_MAP and isinstance(name := value.get("secretName") or value.get("name"), str):
            yield _BY_MAP[under], name
        for key, each in value.items():
            yield from references(each, key) if key != "config" else ()
    elif isinstance(value, str) and under in _BY_NAME:
        yield kinds.SECRET, value
