"""What the operator must remember of a cluster: a ConfigMap that is retained with the volumes.

An engine gives the model, which has a `format`. Only the `Record` action changes it, and only as it was read.
"""

from typing import Any, TypeVar

import msgspec

from pilotage.api import stored
from pilotage.api.schema import Json, Kind
from pilotage.cluster.actions import Record
from pilotage.cluster.view import View
from pilotage.kube import kinds

KEY = "record.json"
T = TypeVar("T")


def name(base: str) -> str:
    return f"{base}-record"


def first(base: str, value: object) -> tuple[Kind, Json]:
    """For `Blueprint.records`."""
    return kinds.CONFIG_MAP, {"metadata": {"name": name(base)}, "data": {KEY: _encoded(value)}}


def read(view: View[Any], base: str, model: type[T], newest: int) -> T | None:
    found = view.objects.get((kinds.CONFIG_MAP, name(base)))
    if not found:
        return None
    return stored.decode(found.get("data", {}).get(KEY, ""), model, newest, f"The ConfigMap {name(base)}")


def write(value: object, event: str, message: str) -> Record:
    return Record(message, _encoded(value), event)


def _encoded(value: object) -> str:
    return msgspec.json.encode(value, order="deterministic").decode()
