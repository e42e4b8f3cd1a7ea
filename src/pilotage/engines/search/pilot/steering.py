"""Works out the cluster settings that a Steering calls for. No I/O.

A drain or a restart has to change settings that the user may have set too. They must be put back later,
perhaps by another master's pilot that knows nothing of the change. So Pilotage keeps a note of its changes,
the mark, in the cluster setting `cluster.metadata.pilotage`.

Invariant: whatever Pilotage sets is noted in the mark, by the same request. So any later master's pilot can
take back exactly that, and what the user had set returns. With nothing in force, there is no mark.

For example, the user has excluded the node `old` from allocation, and the operator drains data-2:

1. One request sets `exclude._name` to "old,data-2", and the mark to `excluded: [data-2]`.
2. The master fails. The new master's pilot reads the mark, and finds nothing to change.
3. The drain ends. The mark shows that only data-2 is Pilotage's, so one request sets `exclude._name`
   back to "old" and deletes the mark.
"""

from collections.abc import Mapping
from typing import Any, Literal, TypeVar

import msgspec

from pilotage.api import stored
from pilotage.api.schema import Json, Model
from pilotage.engines.search.orders import Steering
from pilotage.engines.search.settings import AWARENESS
from pilotage.errors import Refusal

T = TypeVar("T")
MARK = "cluster.metadata.pilotage"
EXCLUDE = "cluster.routing.allocation.exclude._name"
ENABLE = "cluster.routing.allocation.enable"
FORMAT = 1


class Mark(Model, frozen=True, kw_only=True):
    """Pilotage's note of the settings that it has changed for the steering of `serial`."""

    format: int
    serial: int = 0
    excluded: tuple[str, ...] = ()
    unvoted: str = ""
    was: dict[str, str | None] = {}  # The settings that are overridden, as the user had them.


def read_mark(settings: Json, name: str, model: type[T], newest: int) -> T | None:
    """Decode one of Pilotage's own cluster settings. If it is damaged, raise a Refusal that says what to do."""
    if not (text := settings.get(name)):
        return None
    try:
        return stored.decode(str(text), model, newest, f"The setting {name}")
    except stored.Damaged as damage:
        raise Refusal(f"{damage} Set it to null with PUT /_cluster/settings.") from None


class Current:
    """The cluster's settings now, from the answer of `GET /_cluster/settings?flat_settings`."""

    def __init__(self, answer: Mapping[str, Json]) -> None:
        self.persistent, self.transient = answer["persistent"], answer["transient"]
        self.mark = read_mark(self.persistent, MARK, Mark, FORMAT) or Mark(format=FORMAT)

    def value(self, name: str) -> str | None:
        """Return the value in force, with a list joined by commas."""
        found = self.transient.get(name, self.persistent.get(name))
        return ",".join(found) if isinstance(found, list) else found

    def user_value(self, name: str) -> str | None:
        """Return the value that a setting would have without Pilotage."""
        return self.mark.was.get(name, self.value(name))

    def request(self, wanted: Mapping[str, str | None]) -> Json | None:
        """Return the body of a PUT that makes these the persistent values, or None if they are in force."""
        if all(self.value(name) == value for name, value in wanted.items()):
            return None
        hiding = dict.fromkeys(
            wanted.keys() & self.transient.keys()
        )  # A transient value would win over ours.
        return {
            "persistent": dict(wanted) | self.archived("persistent"),
            "transient": hiding | self.archived("transient"),
        }

    def archived(self, scope: Literal["persistent", "transient"]) -> dict[str, None]:
        """Return the changes that delete the settings that an upgrade has archived. They make every update fail."""
        found = self.persistent if scope == "persistent" else self.transient
        return {name: None for name in found if name.startswith("archived.")}


def split(text: str | None) -> list[str]:
    """Return the items of a comma-separated setting."""
    return [part.strip() for part in (text or "").split(",") if part.strip()]


def update(current: Current, steering: Steering, awareness: str | None) -> Json | None:
    """Return the body of the PUT that applies the steering, or None if nothing differs.

    `awareness`, if given, replaces the awareness attributes for a drain or a suspension.
    """
    mark = current.mark
    overrides = {} if awareness is None else {AWARENESS: awareness}
    if steering.hold and current.user_value(ENABLE) in (None, "all"):
        overrides[ENABLE] = "primaries"
    user_excluded = [name for name in split(current.value(EXCLUDE)) if name not in mark.excluded]
    new = Mark(
        format=FORMAT,
        serial=steering.serial,
        excluded=tuple(name for name in steering.draining if name not in user_excluded),
        unvoted=steering.unvoted,
        was={name: current.user_value(name) for name in sorted(overrides)},
    )
    wanted: dict[str, Any] = {**mark.was, **overrides}
    if new.excluded or mark.excluded:
        wanted[EXCLUDE] = ",".join([*user_excluded, *new.excluded]) or None
    wanted[MARK] = msgspec.json.encode(new).decode() if new.excluded or new.unvoted or new.was else None
    return current.request(wanted)
