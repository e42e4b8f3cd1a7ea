"""Lists the fields in which two versions of a resource differ, without any value that may be a secret."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from msgspec import Struct

from pilotage.api.schema import Json
from pilotage.cli.diff.applying import LAST_APPLIED
from pilotage.cli.report.redaction import MARK, Redactor


class Change(Struct, frozen=True):
    """One field's two values. None stands for a field that is not set."""

    field: str
    old: Any
    new: Any


class _Value(NamedTuple):
    """A value, which is compared, and the same with its secrets removed, which is shown."""

    real: Any = None
    shown: Any = None

    def children(self) -> "dict[str, _Value] | None":
        """Return a map's values or a list's named items by their part of a path, or None for any other value."""
        if isinstance(self.shown, dict):
            return {f".{key}": _Value(self.real[key], shown) for key, shown in self.shown.items()}
        if not isinstance(self.shown, list) or not all(isinstance(item, dict) for item in self.shown):
            return None
        named = {
            f"[{shown.get('name', MARK)}]": _Value(real, shown) for real, shown in zip(*self, strict=True)
        }
        return named if len(named) == len(self.shown) and f"[{MARK}]" not in named else None


def changes(old: Json, new: Json, redactor: Redactor) -> list[Change]:
    """Return the changes to the spec, labels and annotations. The redactor learns the values that it removes."""
    before, after = (_Value(part, redactor.strip(part)) for part in map(_users_part, (old, new)))
    return list(_compare("", before, after))


def _users_part(body: Json) -> Json:
    metadata = body["metadata"]
    annotations = {
        key: value for key, value in metadata.get("annotations", {}).items() if key != LAST_APPLIED
    }
    return {
        "metadata": {"labels": metadata.get("labels", {}), "annotations": annotations},
        "spec": body.get("spec"),
    }


def _compare(path: str, old: _Value, new: _Value) -> Iterator[Change]:
    before, after = old.children(), new.children()
    if before is None or after is None:
        if old.real != new.real or isinstance(old.real, bool) != isinstance(new.real, bool):
            yield Change(path[1:], old.shown, new.shown)
        return
    for part in before | after:
        yield from _compare(path + part, before.get(part, _Value()), after.get(part, _Value()))
    orders = [[part[1:-1] for part in side if part in before and part in after] for side in (before, after)]
    if isinstance(old.real, list) and orders[0] != orders[1]:
        yield Change(f"{path[1:]}[*].name", *orders)
