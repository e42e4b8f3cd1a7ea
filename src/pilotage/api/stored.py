"""Reading what an earlier, or a later, release has stored."""

from typing import TypeVar

import msgspec

from pilotage.errors import Refusal

T = TypeVar("T")


class _Versioned(msgspec.Struct):
    format: int = 1


def decode(content: str | bytes, model: type[T], newest: int, what: str) -> T:
    """The format is read first, since a later one may have changed any other field."""
    found = msgspec.json.decode(content, type=_Versioned).format
    if found > newest:
        raise Refusal(f"{what} has format {found}, which needs a newer Pilotage.")
    return msgspec.json.decode(content, type=model)
