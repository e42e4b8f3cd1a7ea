"""Decoding of versioned JSON that this release, an earlier one or a later one has stored."""

from typing import TypeVar

import msgspec

from pilotage.errors import Refusal

T = TypeVar("T")


class Damaged(Refusal):
    """Stored content is not what any release writes."""


class TooNew(Refusal):
    """Stored content has a format that only a later release can read."""


class _Versioned(msgspec.Struct):
    """The one field that every stored format has."""

    format: int = 1


def decode(content: str | bytes, model: type[T], newest: int, what: str) -> T:
    """Decode stored JSON, or raise a Refusal that calls it `what`.

    The format is read first, since a later one may have changed any other field.
    """
    try:
        found = msgspec.json.decode(content, type=_Versioned).format
        if found > newest:
            raise TooNew(f"{what} has format {found}, which needs a newer Pilotage.")
        return msgspec.json.decode(content, type=model)
    except (msgspec.DecodeError, UnicodeError) as error:
        raise Damaged(f"{what} is damaged: {error}.") from None
