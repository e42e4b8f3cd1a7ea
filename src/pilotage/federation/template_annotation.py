"""What the hub notes on a copy, since its own status cannot hold a template for each site."""

import msgspec

from pilotage.api import stored
from pilotage.api.schema import Json
from pilotage.errors import Refusal

# On a copy: the template that it has reached, so that it can be mended while a later one is held back.
TEMPLATE = "pilotage.dev/template"
FORMAT = 1


class Reached(msgspec.Struct, frozen=True):
    body: Json
    generation: int  # Of the FederatedResource, when the site took it.
    format: int = FORMAT


def remembered(mark: Reached) -> Json:
    body = mark.body
    notes = body["metadata"]["annotations"] | {TEMPLATE: msgspec.json.encode(mark, order="sorted").decode()}
    return body | {"metadata": body["metadata"] | {"annotations": notes}}


def reached(copy: Json | None) -> Reached | None:
    """Return the template that a copy is on. One whose mark is damaged counts as new, and is written again."""
    try:
        return _read(copy)
    except Refusal:
        return None


def too_new(copy: Json | None) -> str:
    """Return why a copy that a later release has written must be left alone, or nothing."""
    try:
        _read(copy)
    except Refusal as refusal:
        return "" if isinstance(refusal, stored.Damaged) else str(refusal)
    return ""


def _read(copy: Json | None) -> Reached:
    text = (copy or {}).get("metadata", {}).get("annotations", {}).get(TEMPLATE, "")
    return stored.decode(text, Reached, FORMAT, f"The copy's annotation {TEMPLATE}")
