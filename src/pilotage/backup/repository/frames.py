"""The stored form of one piece of a file: a zstd frame, in an object that is named after it.

In the clear, the name is `SHA256-LENGTH.zst`. Encrypted, the frame is padded, and the name is
`HMAC-LENGTH.zst.KEY.age`. Either way equal content has an equal name, by which backups share it.
"""

import hashlib
import re
import struct

from pilotage.backup.repository.encryption import Key, Keys, padded_length

_NAME = re.compile(r"[0-9a-f]{64}-(?P<length>[0-9]+)\.zst(\.(?P<key>[a-z0-9]{8})\.age)?")
_SKIPPABLE = struct.Struct("<II")  # The header of a zstd frame that every reader passes over.
_SKIPPABLE_MAGIC = 0x184D2A50
_AGE_CHUNK, _AGE_TAG, _AGE_HEADER = 2**16, 16, 184  # The last is the least that it can be.


def name(digest: str) -> str:
    """Return the object name of a piece, from its entry in `File.pieces`."""
    return digest if digest.endswith(".age") else f"{digest}.zst"


def is_piece(object_name: str) -> bool:
    return bool(_NAME.fullmatch(object_name))


def is_written_with(digest: str, key: Key | None) -> bool:
    """Whether a piece is encrypted to this key, or for None, in the clear."""
    return digest.endswith(f".{key.tag}.age") if key else not digest.endswith(".age")


def is_whole(object_name: str, size: int) -> bool:
    """Whether an object is a piece that was not cut short. The size of an age header varies."""
    if not (match := _NAME.fullmatch(object_name)):
        return False
    length = int(match["length"])
    if not match["key"]:
        return size == length
    return size >= _AGE_HEADER + length + _AGE_TAG * -(-length // _AGE_CHUNK)


def compress(content: bytes | bytearray, key: Key | None) -> tuple[bytes, str]:
    """Return the frame of a piece, not yet encrypted, and its entry for `File.pieces`."""
    import zstandard

    frame = zstandard.compress(content, level=1)
    if key:
        padding = padded_length(len(frame) + _SKIPPABLE.size) - len(frame) - _SKIPPABLE.size
        frame = b"".join((frame, _SKIPPABLE.pack(_SKIPPABLE_MAGIC, padding), bytes(padding)))
    return frame, _digest(frame, key)


def verified(stored: bytes | memoryview, digest: str, keys: Keys) -> bytes | memoryview | None:
    """Return the frame in a piece's object, decrypted, or None if it is damaged."""
    match = _NAME.fullmatch(name(digest))
    key = keys.find(match["key"], f"The piece {digest}") if match and match["key"] else None
    frame = key.decrypt(stored) if key else stored
    return frame if frame is not None and _digest(frame, key) == digest else None


def decompress(frame: bytes | memoryview, size: int) -> bytes | None:
    """Return the content of a verified frame, or None unless it has this size."""
    import zstandard

    return zstandard.decompress(frame) if zstandard.frame_content_size(frame) == size else None


def _digest(frame: bytes | memoryview, key: Key | None) -> str:
    if key:
        return f"{key.digest(frame)}-{len(frame)}.zst.{key.tag}.age"
    return f"{hashlib.sha256(frame).hexdigest()}-{len(frame)}"
