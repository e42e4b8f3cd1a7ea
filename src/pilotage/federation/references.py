"""Finding the Secrets and ConfigMaps that a spec names, so that they can be copied to its sites with it."""

from collections.abc import Iterator
from typing import Any

from pilotage.api.schema import Kind
from pilotage.kube import kinds

Reference = tuple[Kind, str]

# Fields whose value is a map with the object's name in it.
_BY_MAP = dict.fromkeys(
    ("secretRef", "secretKeyRef", "secret", "imagePullSecrets", "passwordSecret", "secureSettings"),
    kinds.SECRET,
)
_BY_MAP |= dict.fromkeys(("configMapRef", "configMapKeyRef", "configMap"), kinds.CONFIG_MAP)
_BY_NAME = ("serverSecret", "trustSecret")  # Fields whose value is a Secret's name.


def references(value: Any, under: str = "") -> Iterator[Reference]:
    """Yield every reference at any depth of `value`, which is the value of the field `under`."""
    if isinstance(value, list):
        for item in value:
            yield from references(item, under)
    elif isinstance(value, dict):
        if under in _BY_MAP and isinstance(name := value.get("secretName") or value.get("name"), str):
            yield _BY_MAP[under], name
        for key, item in value.items():
            if key not in ("config", "securityConfig"):  # Server settings are free-form, and name no objects.
                yield from references(item, key)
    elif isinstance(value, str) and under in _BY_NAME:
        yield kinds.SECRET, value
