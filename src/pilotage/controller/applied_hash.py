"""A hash of what was last applied to an object, which tells without a write whether it is up to date."""

import hashlib
from typing import Any

import msgspec

from pilotage.api.schema import Json, Kind
from pilotage.kube import kinds

APPLIED = "pilotage.dev/applied"


def digest(value: object) -> str:
    """Return a short hash of any value that encodes as JSON."""
    return hashlib.sha256(msgspec.json.encode(value, order="sorted")).hexdigest()[:16]


def with_hash(kind: Kind, body: Json) -> Json:
    """Return the body with its own hash as an annotation.

    The hash shows that a field was dropped, which `is_subset` cannot. Of a Secret only the keys are hashed, so
    that its metadata tells nothing about a password.
    """
    keys_only = {
        key: sorted(body[key]) for key in ("data", "stringData") if key in body and kind == kinds.SECRET
    }
    annotations = body["metadata"].get("annotations", {}) | {APPLIED: digest(body | keys_only)}
    return body | {"metadata": body["metadata"] | {"annotations": annotations}}


def hash_of(body: Json) -> str:
    """Return the hash that `with_hash` put on an object."""
    return str(body["metadata"].get("annotations", {}).get(APPLIED))


def is_subset(wanted: Any, found: Any) -> bool:
    """Whether `found` holds all of `wanted`. The server may have added defaults, and dropped empty values."""
    if wanted == found:
        return True
    if isinstance(wanted, dict):
        return isinstance(found, dict | None) and all(
            is_subset(v, (found or {}).get(k)) for k, v in wanted.items()
        )
    if isinstance(wanted, list):
        return len(wanted) == len(found or ()) and all(map(is_subset, wanted, found or ()))
    return not wanted and found is None
