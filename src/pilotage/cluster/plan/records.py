"""A cluster's record: what the operator must remember, in a ConfigMap that is retained with the volumes.

An engine defines the model, which has a `format` field. Only the `Record` action changes the ConfigMap, and
only if it has not changed since it was read.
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
    """Return the name of the record's ConfigMap."""
    return f"{base}-record"


def first(base: str, value: object) -> tuple[Kind, Json]:
    """Return the entry of `Blueprint.records` that creates the record with this initial value."""
    return kinds.CONFIG_MAP, {"metadata": {"name": name(base)}, "data": {KEY: _encoded(value)}}


def read(view: View[Any], base: str, model: type[T], newest: int) -> T | None:
    """Return the record, or None if it does not exist. Raises Refusal if it is damaged, or later than `newest`."""
    found = view.objects.get((kinds.CONFIG_MAP, name(base)))
    if not found:
        return None
    return stored.decode(found.get("data", {}).get(KEY, ""), model, newest, f"The ConfigMap {name(base)}")


def write(value: object, event: str, message: str) -> Record:
    """Return the action that replaces the record. `event` and `message` are the reason and text of its Event."""
    return Record(message, _encoded(value), event)


def _encoded(value: object) -> str:
    return msgspec.json.encode(value, order="deterministic").decode()
