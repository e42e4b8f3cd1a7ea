"""Telling whether an object is as it was applied, with no write."""

import hashlib
from typing import Any

import msgspec

from pilotage.api.schema import Json, Kind
from pilotage.kube import kinds

APPLIED = "pilotage.dev/applied"


def digest(value: object) -> str:
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:16]


def stamped(kind: Kind, body: Json) -> Json:
    """The digest shows a field that was dropped, which `within` cannot. A password is never hashed."""
    hidden = {
        key: sorted(body[key]) for key in ("data", "stringData") if key in body and kind == kinds.SECRET
    }
    annotations = body["metadata"].get("annotations", {}) | {APPLIED: digest(body | hidden)}
    return body | {"metadata": body["metadata"] | {"annotations": annotations}}


def stamp_of(body: Json) -> str:
    return str(body["metadata"].get("annotations", {}).get(APPLIED))


def within(wanted: Any, found: Any) -> bool:
    """All that is wanted is there. The server may have added defaults, and dropped what is empty."""
    if isinstance(wanted, dict):
        return isinstance(found, dict | None) and all(
            within(v, (found or {}).get(k)) for k, v in wanted.items()
        )
    if isinstance(wanted, list):
        return len(wanted) == len(found or ()) and all(map(within, wanted, found or ()))
    return bool(wanted == found or (not wanted and found is None))
