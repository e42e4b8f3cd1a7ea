"""What `pilotage import` and the loader in the pod send each other, over the streams of `kubectl exec`.

The file goes in as frames, each with its length, and an empty frame ends it. So the loader can tell the file's end
from a command that was interrupted. Reports come back, as one JSON object on each line.
"""

import io
import struct
from collections.abc import Iterator

import msgspec

from pilotage.errors import Refusal

_LENGTH = struct.Struct("!I")


class Request(msgspec.Struct, frozen=True):
    """The loader's one argument."""

    secret: str
    database: str = ""
    seed: bool = False


class Report(msgspec.Struct):
    """The loader's progress, and at the end its result."""

    received: int = 0  # Bytes of the file, before decompression.
    statements: int = 0  # That have run.
    line: int = 0  # On which the last of them begins.
    gtids: str = ""  # The file's GTID_PURGED.
    notes: list[str] = []
    error: str = ""
    done: bool = False


def frame(data: bytes) -> bytes:
    """Return the data with its length before it."""
    return _LENGTH.pack(len(data)) + data


def frames(stream: io.BufferedIOBase) -> Iterator[bytes]:
    """Yield the data of each frame up to the empty one. Raise Refusal if the stream ends before that."""

    def exactly(count: int) -> bytes:
        data = stream.read(count)
        if len(data) < count:
            raise Refusal("The import was interrupted before the file's end.")
        return data

    while length := _LENGTH.unpack(exactly(_LENGTH.size))[0]:
        yield exactly(length)
