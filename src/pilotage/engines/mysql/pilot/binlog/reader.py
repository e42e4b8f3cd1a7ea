"""Reads the transactions of a binlog or relay log, as MySQL 8.4 and 9 write them with CRC32 checksums.

A transaction is whole if its events pass their checksums and fill the length that its GTID event declares.
So nothing needs decompressing, and DDL and XA need no rules of their own.
"""

import os
import re
import struct
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, NamedTuple
from zlib import crc32

from pilotage.engines.mysql.gtid import LARGEST, GtidSet
from pilotage.engines.mysql.pilot.binlog import gtid_events

MAGIC = b"\xfebin"
CHUNK = 1 << 20  # No more than this is read at once, however large an event is.

_QUERY = 2
_STOP = 3
_ROTATE = 4
_FORMAT = 15
_XID = 16
_INCIDENT = 26
_HEARTBEAT = 27
_GTID = 33
_ANONYMOUS = 34
_PREVIOUS = 35
_XA_PREPARE = 38
_PAYLOAD = 40
_HEARTBEAT_2 = 41
_TAGGED = 42
_BETWEEN = frozenset({_STOP, _ROTATE, _FORMAT, _PREVIOUS, _HEARTBEAT, _HEARTBEAT_2})
_BOUNDARY = _BETWEEN | {_GTID, _ANONYMOUS, _TAGGED}
_FINAL = frozenset({_QUERY, _XID, _XA_PREPARE, _PAYLOAD, _INCIDENT})

_HEADER = struct.Struct("<IBIIIH")  # Time, type, server ID, size, end offset, flags.
_KIND_AND_SIZE = struct.Struct("<4xB4xI")
_BODY = gtid_events.BODY
_FLAGS = 17
_SMALLEST = 23
_IN_USE = 0x01
_RELAY = 0x40
_IGNORABLE = 0x80
_VALID_CRC = 0x2144DF1C  # The CRC32 of any bytes that end in their own CRC32.
_LIKE_A_GTID = re.compile(rb"(?=.{4}[\x21\x2a].{4}[\x30-\xff]\0\0\0)", re.DOTALL)

# The body of 8.4's format description, for when no file's own can be read.
_STOCK_FORMAT = b"\4\0" + b"8.4.0".ljust(54, b"\0")
_STOCK_FORMAT += bytes.fromhex(
    "13000d0008000000000400040000006300041a08000000000000020000000a0a0a2a2a001234000a28000001"
)


class BinlogError(Exception):
    """The file cannot be trusted from `offset` on."""

    def __init__(self, cause: str, offset: int) -> None:
        super().__init__(f"{cause} at offset {offset}")
        self.offset = offset


class Transaction(NamedTuple):
    """A transaction's GTID, and where it lies in its file."""

    uuid: str
    tag: str
    number: int
    start: int
    end: int  # If it is not whole: where it breaks off.
    whole: bool
    empty: bool  # Only BEGIN and COMMIT.
    time: int = 0  # When it was committed on its primary, in microseconds since 1970.

    @property
    def gtid(self) -> GtidSet:
        return GtidSet.of(self.uuid, self.number, tag=self.tag)


class Head(NamedTuple):
    """What the first events of a file say about it."""

    description: bytes  # The body of the format description event.
    in_use: bool  # mysqld did not close the file, and will run crash recovery on it.
    relay: bool
    previous: GtidSet | None  # What earlier files hold. None if the file does not say.


@contextmanager
def opened(path: Path) -> Iterator["Binlog"]:
    with path.open("rb", buffering=1 << 16) as file:
        yield Binlog(file)


def preamble(description: bytes | None) -> bytes:
    """Return the start of a closed binlog with no history, to which whole transactions can be appended."""
    body = description or _STOCK_FORMAT
    # A creation time would tell whoever replays the file that the server restarted.
    start = MAGIC + _event(_FORMAT, body[:52] + bytes(4) + body[56:], len(MAGIC), 0)
    return start + _event(_PREVIOUS, bytes(8), len(start), _IGNORABLE)


def rotation(offset: int) -> bytes:
    """Return a Rotate event, as a source sends first.

    When it opens a channel, mysqld may delete a relay log that has none.
    """
    return _event(_ROTATE, len(MAGIC).to_bytes(8, "little") + b"archive.000001", offset, 0)


class Binlog:
    """An open binlog or relay log, up to the size that it had when it was opened."""

    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._size = file.seek(0, os.SEEK_END)
        self._relay = False
        self.ended = False  # The scan has passed a Rotate or Stop event.

    def head(self) -> Head:
        event = self._description()
        flags = event[_FLAGS]
        after = len(MAGIC) + len(event)
        return Head(event[_BODY:-4], bool(flags & _IN_USE), bool(flags & _RELAY), self._previous(after))

    def transactions(self, start: int = 0) -> Iterator[Transaction]:
        """Yield each transaction in order, the torn ones too. One torn inside its GTID event is left out."""
        event = self._description()
        self._relay = bool(event[_FLAGS] & _RELAY)
        yield from self._scan(start or len(MAGIC) + len(event))

    def salvage(self) -> Iterator[Transaction]:
        """Yield each transaction that can be read, going on at the next GTID event after any damage."""
        offset = self._find_gtid(0)
        while offset < self._size:
            try:
                yield from self._scan(offset)
                return
            except BinlogError as error:
                offset = self._find_gtid(max(offset + 1, error.offset))

    def chunks(self, start: int, end: int) -> Iterator[bytes]:
        """Yield the bytes from `start` to `end`, at most CHUNK at a time."""
        for offset in range(start, end, CHUNK):
            yield self._read(offset, min(CHUNK, end - offset))

    def _read(self, offset: int, size: int) -> bytes:
        self._file.seek(offset)
        return self._file.read(size)

    def _description(self) -> bytes:
        magic = self._read(0, len(MAGIC))
        if magic != MAGIC:
            raise BinlogError("an encrypted binlog" if magic == b"\xfdbin" else "no binlog magic number", 0)
        start = len(MAGIC)
        kind, size = self._header(start)
        if kind != _FORMAT or not _SMALLEST + 58 <= size <= min(CHUNK, self._size - start):
            raise BinlogError("no whole format description", start)
        event = self._read(start, size)
        if event[_BODY : _BODY + 2] != b"\4\0" or event[-5] != 1:
            raise BinlogError("a format other than version 4 with CRC32 checksums", start)
        # mysqld sets and clears the in-use flag in place, so the checksum leaves it out.
        if crc32(event[:_FLAGS] + bytes([event[_FLAGS] & ~_IN_USE]) + event[_FLAGS + 1 :]) != _VALID_CRC:
            raise BinlogError("a wrong checksum", start)
        return event

    def _previous(self, offset: int) -> GtidSet | None:
        kind, size = self._header(offset)
        if kind != _PREVIOUS or offset + size > self._size:
            return None
        self._verify(offset, size)
        try:
            return gtid_events.gtid_set(self._read(offset + _BODY, size - _SMALLEST))
        except (ValueError, IndexError, struct.error) as error:
            raise BinlogError(f"a malformed Previous_gtids event ({error})", offset) from error

    def _header(self, offset: int) -> tuple[int, int]:
        """Return an event's type and size. A torn header has type 0, and a size that runs past the file's end."""
        header = self._read(offset, _BODY)
        if len(header) < _BODY:
            return 0, _BODY
        kind, size = _KIND_AND_SIZE.unpack_from(header)
        if size < _SMALLEST:
            raise BinlogError(f"an event of only {size} bytes", offset)
        return kind, size

    def _verify(self, offset: int, size: int) -> None:
        checksum = 0
        for chunk in self.chunks(offset, offset + size):
            checksum = crc32(chunk, checksum)
        if checksum != _VALID_CRC:
            raise BinlogError("a wrong checksum", offset)

    def _scan(self, offset: int) -> Iterator[Transaction]:
        while offset < self._size:
            kind, size = self._header(offset)
            if offset + size > self._size:
                self._check_torn(offset)
                return
            if kind in (_GTID, _TAGGED):
                transaction = self._transaction(offset, size)
                yield transaction
                offset = transaction.end
            else:
                self._skip_event(offset, kind, size)
                offset += size

    def _check_torn(self, offset: int) -> None:
        """Raise if an event that runs past the file's end has a damaged size, which would hide the rest."""
        header = self._read(offset, _BODY)
        if len(header) == _BODY:
            _, _, _, size, end, _ = _HEADER.unpack(header)
            # A relay log's events keep the offsets that they had at their source.
            plausible = size <= CHUNK if self._relay else end == (offset + size) % 2**32
            if not plausible:
                raise BinlogError("an event with a wrong size", offset)

    def _skip_event(self, offset: int, kind: int, size: int) -> None:
        self._verify(offset, size)
        if kind == _ANONYMOUS:
            raise BinlogError("a transaction with no GTID", offset)
        if kind not in _BETWEEN:
            raise BinlogError(f"an event of type {kind} outside any transaction", offset)
        self.ended |= kind in (_ROTATE, _STOP)

    def _transaction(self, start: int, size: int) -> Transaction:
        event = self._read(start, min(size, CHUNK))
        if crc32(event) != _VALID_CRC:
            raise BinlogError("a wrong checksum", start)
        try:
            uuid, tag, number, length, time = (
                gtid_events.plain_gtid(event) if event[4] == _GTID else gtid_events.tagged_gtid(event)
            )
        except (ValueError, IndexError, struct.error) as error:
            raise BinlogError(f"a malformed GTID event ({error})", start) from error
        if not 1 <= number <= LARGEST or length <= size:
            raise BinlogError("a GTID event with an impossible number or length", start)
        # Nearly every transaction is small and sound, and can be checked in one read.
        body = self._file.read(length - size) if length <= CHUNK else b""
        if count := _count_valid_events(body, length - size):
            return Transaction(
                uuid, tag, number, start, start + length, True, count == 2 and _is_empty(body), time
            )
        end, whole = self._walk(start + size, start + length)
        return Transaction(uuid, tag, number, start, end, whole, False, time)

    def _walk(self, offset: int, end: int) -> tuple[int, bool]:
        """Return where a transaction that should end at `end` does, and whether it is whole."""
        kind = 0
        while offset < end:
            kind, size = self._header(offset)
            if kind in _BOUNDARY and self._relay:
                return offset, False  # The receiver lost its source, which will send it all again.
            if kind in _BOUNDARY or offset + size > end:
                raise BinlogError("an event that does not fit its transaction", offset)
            if offset + size > self._size:
                return self._size, False
            self._verify(offset, size)
            offset += size
        if kind not in _FINAL:
            raise BinlogError("a transaction that ends with no commit", offset)
        return end, True

    def _find_gtid(self, start: int) -> int:
        for offset in range(start, self._size, CHUNK):
            for match in _LIKE_A_GTID.finditer(self._read(offset, CHUNK + _BODY)):
                found = offset + match.start()
                if crc32(self._read(found, self._header(found)[1])) == _VALID_CRC:
                    return found
        return self._size


def _event(kind: int, body: bytes, offset: int, flags: int) -> bytes:
    size = _SMALLEST + len(body)
    event = _HEADER.pack(0, kind, 1, size, offset + size, flags) + body
    return event + crc32(event).to_bytes(4, "little")


def _count_valid_events(body: bytes, length: int) -> int:
    """Count the events that follow the GTID event. Return 0 if any is damaged or missing."""
    offset = count = kind = 0
    last = len(body) - _SMALLEST
    while offset <= last:
        kind, size = _KIND_AND_SIZE.unpack_from(body, offset)
        if size < _SMALLEST or kind in _BOUNDARY or crc32(body[offset : offset + size]) != _VALID_CRC:
            return 0
        offset += size
        count += 1
    return count if offset == length == len(body) and kind in _FINAL else 0


def _is_empty(body: bytes) -> bool:
    """Whether these two events are BEGIN and a commit. A query's text follows a zero byte."""
    kind, size = _KIND_AND_SIZE.unpack_from(body)
    begins = kind == _QUERY and body.endswith(b"\0BEGIN", 0, size - 4)
    return begins and (body[size + 4] == _XID or body.endswith(b"\0COMMIT", 0, -4))
