"""How far a rotation has come with one Secret. The mark changes in the same write as the Secret's values."""

import msgspec

from pilotage.api import meta, stored
from pilotage.api.schema import Json

FORMAT = 1


class Mark(msgspec.Struct, frozen=True, kw_only=True):
    format: int = FORMAT
    by: str = ""  # The UID of the operation, if there was one.
    overlap: float = 0  # Seconds.
    until: str = ""  # The end of an overlap that has begun.

    @property
    def annotations(self) -> dict[str, str]:
        return {meta.ROTATION: msgspec.json.encode(self).decode()}


def read(secret: Json | None) -> Mark:
    if not secret or not (text := secret["metadata"].get("annotations", {}).get(meta.ROTATION)):
        return Mark()
    return stored.decode(text, Mark, FORMAT, f"The rotation on the Secret {secret['metadata']['name']}")
