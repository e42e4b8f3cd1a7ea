"""The stored form of a JSON document, such as a manifest: its format, a checksum, and its content.

An encrypted document holds the plain one as an age file, and names its recipient. So a wrong key, damage and
a later format can be told apart.
"""

import hashlib
from typing import TypeVar

import msgspec

from pilotage.api import stored
from pilotage.backup.repository.encryption import Keys, padded_length

FORMAT = 2
T = TypeVar("T")


class _Envelope(msgspec.Struct, omit_defaults=True, forbid_unknown_fields=True):
    format: int
    sha256: str
    content: msgspec.Raw
    encrypted: bool = False


class _Encrypted(msgspec.Struct):
    """The `content` of an encrypted document."""

    recipient: str
    age: bytes


def encode(value: object, keys: Keys, least_format: int = 1) -> bytes:
    """Encode a document. It gets the earliest format that can hold it, which older pilots read during an upgrade."""
    plain = _wrap(value, least_format)
    if not (key := keys.current):
        return plain
    return _wrap(_Encrypted(key.recipient, key.encrypt(plain.ljust(padded_length(len(plain))))), 2, True)


def decode(document: bytes, model: type[T], keys: Keys, what: str) -> T:
    """Decode and verify a document, or raise a Refusal that calls it `what`."""
    envelope = stored.decode(document, _Envelope, FORMAT, what)
    try:
        if hashlib.sha256(envelope.content).hexdigest() != envelope.sha256:
            raise ValueError("it does not match its checksum")
        if not envelope.encrypted:
            return msgspec.json.decode(envelope.content, type=model)
        content = msgspec.json.decode(envelope.content, type=_Encrypted)
        if (plain := keys.find(content.recipient, what).decrypt(content.age)) is None:
            raise ValueError("it cannot be decrypted")
    except ValueError as error:
        raise stored.Damaged(f"{what} is damaged: {error}.") from None
    return decode(plain, model, keys, what)


def _wrap(value: object, number: int, encrypted: bool = False) -> bytes:
    content = msgspec.json.encode(value, order="deterministic")
    checksum = hashlib.sha256(content).hexdigest()
    return msgspec.json.encode(_Envelope(number, checksum, msgspec.Raw(content), encrypted))
