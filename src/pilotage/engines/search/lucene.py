"""Checks and opens the files of a snapshot repository, which all but `index-N` frame as Lucene does. No I/O."""

import struct
import zlib
from typing import Any

from pilotage.engines.search import smile

MISMATCH = "it does not match its checksum"
_FOOTER = struct.Struct(">IIQ")  # A constant, the algorithm, and the CRC32 of all before the last field.
_FOOTER_MAGIC = 0xC02893E8
_CRC_BYTES = 8
_DEFLATED = b"DFL\0"


class Checksum:
    """Follows a file that is read in pieces, and compares it with its footer."""

    def __init__(self) -> None:
        self._crc = 0
        self._tail = b""  # The last bytes so far, which may be the footer. They are not in `_crc`.

    def add(self, piece: bytes | memoryview) -> None:
        rest = memoryview(self._tail + piece)
        self._crc = zlib.crc32(rest[: -_FOOTER.size], self._crc)
        self._tail = bytes(rest[-_FOOTER.size :])

    def confirmed(self) -> int | None:
        """Return the file's CRC32 if its footer has the same, and otherwise None."""
        crc = zlib.crc32(self._tail[:-_CRC_BYTES], self._crc)
        return crc if self._tail == _FOOTER.pack(_FOOTER_MAGIC, 0, crc) else None


def check(content: bytes | memoryview) -> None:
    """Raise ValueError unless a whole file matches its footer."""
    checksum = Checksum()
    checksum.add(content)
    if checksum.confirmed() is None:
        raise ValueError(MISMATCH)


def document(content: bytes | memoryview) -> Any:
    """Return the value in one of the server's own `.dat` files, or raise ValueError."""
    check(content)
    # The header is a constant of four bytes, the length and the name of the codec, and a version of four bytes.
    body = bytes(content[4 + 1 + content[4] + 4 : -_FOOTER.size])
    if body.startswith(_DEFLATED):
        try:
            body = zlib.decompress(body.removeprefix(_DEFLATED), wbits=-zlib.MAX_WBITS)
        except zlib.error as error:
            raise ValueError(f"it cannot be inflated ({error})") from None
    return smile.decode(body)
