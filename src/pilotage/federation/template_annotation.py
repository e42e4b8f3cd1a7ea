"""The annotation in which each copy carries the template that it is on.

With it the hub can repair a copy while a later template is held back. The hub's own status has no room for a
template for each site.
"""

import msgspec

from pilotage.api import stored
from pilotage.api.schema import Json
from pilotage.errors import Refusal

TEMPLATE = "pilotage.dev/template"
FORMAT = 1


class Reached(msgspec.Struct, frozen=True):
    """The template that a site has reached, rendered for that site."""

    body: Json
    generation: int  # Of the FederatedResource, when the site took it.
    format: int = FORMAT


def annotated(template: Reached) -> Json:
    """Return the template's body, with the template itself in its annotation."""
    body = template.body
    annotations = body["metadata"]["annotations"] | {
        TEMPLATE: msgspec.json.encode(template, order="sorted").decode()
    }
    return body | {"metadata": body["metadata"] | {"annotations": annotations}}


def reached(copy: Json | None) -> Reached | None:
    """Return the template that a copy is on. A copy whose annotation is damaged counts as new, and is rewritten."""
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
