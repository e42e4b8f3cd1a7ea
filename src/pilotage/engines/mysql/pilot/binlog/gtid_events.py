"""The contents of the binlog events that name GTIDs. Bad bytes raise ValueError, IndexError or struct.error."""

import struct
from functools import lru_cache
from uuid import UUID

from pilotage.engines.mysql.gtid import GtidSet

BODY = 19  # Where an event's header ends.


@lru_cache(maxsize=256)
def _uuid(raw: bytes) -> str:
    return str(UUID(bytes=raw))


_PLAIN = struct.Struct("<20x16sq17x7s")  # UUID, number, and the commit time.
_PACKED_WIDTHS = {252: 2, 253: 3, 254: 8}


def plain_gtid(event: bytes) -> tuple[str, str, int, int, int]:
    """Return a GTID event's UUID, tag, number, the length of its transaction, and its original commit time."""
    raw, number, time = _PLAIN.unpack_from(event)
    at = _PLAIN.size
    if time[6] & 0x80:  # The original commit time follows.
        time = event[at : at + 7]
        at = at + 7
    length = event[at]
    if width := _PACKED_WIDTHS.get(length):
        length = int.from_bytes(event[at + 1 : at + 1 + width], "little")
    return _uuid(raw), "", number, length, int.from_bytes(time, "little")


def tagged_gtid(event: bytes) -> tuple[str, str, int, int, int]:
    """Return the same as `plain_gtid`, from a tagged GTID event.

    That is in MySQL's serialization format: version, size, last required field, numbered fields.
    """
    at = BODY
    for _ in range(3):
        _, at = _varint(event, at)
    _, at = _field(event, at, 0)
    raw = bytearray()
    at = _expect(event, at, 1)
    for _ in range(16):
        byte, at = _varint(event, at)
        raw.append(byte)
    number, at = _field(event, at, 2)
    tag, at = _tag(event, _expect(event, at, 3))
    time = 0
    # Logical clocks, then commit times: the original last.
    while event[at] in (4 << 1, 5 << 1, 6 << 1, 7 << 1):
        time, at = _varint(event, at + 1)
    # The number's lowest bit is its sign.
    return _uuid(bytes(raw)), tag, -1 if number & 1 else number >> 1, _field(event, at, 8)[0], time


def _expect(data: bytes, at: int, field: int) -> int:
    if data[at] != field << 1:
        raise ValueError(f"field {field} is missing")
    return at + 1


def _field(data: bytes, at: int, field: int) -> tuple[int, int]:
    return _varint(data, _expect(data, at, field))


def _varint(data: bytes, at: int) -> tuple[int, int]:
    """Return a number and the offset after it. The first byte's trailing ones count the bytes that follow."""
    first = data[at]
    if first == 0xFF:
        return int.from_bytes(data[at + 1 : at + 9], "little"), at + 9
    width = (first ^ (first + 1)).bit_length()
    return int.from_bytes(data[at : at + width], "little") >> width, at + width


def _tag(data: bytes, at: int) -> tuple[str, int]:
    size, at = _varint(data, at)
    tag = data[at : at + size].decode("ascii")
    if size > 32 or (size and not tag.isidentifier()):
        raise ValueError("a tag is not a name")
    return tag, at + size


def gtid_set(body: bytes) -> GtidSet:
    """Parse the body of a Previous_gtids event."""
    (count,) = struct.unpack_from("<Q", body)
    tagged = body[7] == 1  # Then the count sits between two format bytes.
    entries = []
    at = 8
    for _ in range(count >> 8 & (2**48 - 1) if tagged else count):
        uuid = _uuid(body[at : at + 16])
        tag, at = _tag(body, at + 16) if tagged else ("", at + 16)
        end = at + 8 + 16 * struct.unpack_from("<Q", body, at)[0]
        intervals = (f"{first}-{after - 1}" for first, after in struct.iter_unpack("<QQ", body[at + 8 : end]))
        entries.append(":".join(filter(None, [uuid, tag, *intervals])))
        at = end
    if at != len(body):
        raise ValueError("its length is wrong")
    return GtidSet.parse(",".join(entries))
