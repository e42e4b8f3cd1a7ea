"""Encoding and decoding the values of Secrets."""

import base64
from collections.abc import Mapping

from pilotage.api.schema import Json

PREVIOUS_PASSWORD = "previous-password"


def values(secret: Json | None) -> dict[str, bytes]:
    """Return a Secret's decoded values. A missing Secret has none."""
    return {key: base64.b64decode(value or "") for key, value in (secret or {}).get("data", {}).items()}


def data(values: Mapping[str, bytes | str]) -> dict[str, str]:
    """Encode values for a Secret's `data`."""
    encoded = {key: value.encode() if isinstance(value, str) else value for key, value in values.items()}
    return {key: base64.b64encode(value).decode() for key, value in encoded.items()}
