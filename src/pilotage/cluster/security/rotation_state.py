"""The progress of a rotation, kept in an annotation of each Secret that it changes."""

import msgspec

from pilotage.api import meta, stored
from pilotage.api.schema import Json

FORMAT = 1


class Mark(msgspec.Struct, frozen=True, kw_only=True):
    """How far a rotation has come with one Secret. It changes in the same write as the Secret's values."""

    format: int = FORMAT
    by: str = ""  # The UID of the operation that asked for it, if one did.
    overlap: float = 0  # Seconds that clients are given to read their Secrets again.
    until: str = ""  # The end of an overlap that has begun.

    @property
    def annotations(self) -> dict[str, str]:
        return {meta.ROTATION: msgspec.json.encode(self).decode()}


def read(secret: Json | None) -> Mark:
    """Return a Secret's mark, or an empty one if it has none. Raises Refusal if it cannot be read."""
    if not secret or not (text := secret["metadata"].get("annotations", {}).get(meta.ROTATION)):
        return Mark()
    return stored.decode(text, Mark, FORMAT, f"The rotation on the Secret {secret['metadata']['name']}")
