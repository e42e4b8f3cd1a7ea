"""Receives a clone from mysqld, as another server would, but writes no file. All of it blocks.

A clone has three stages. The donor first sends every InnoDB file from start to end, while it goes on working. It
then sends the pages that changed meanwhile, and then the redo log of the time that those took. It waits after each
stage for an acknowledgement on a second connection. Files that DDL creates, renames or drops are announced between
the stages.

The layouts are those of version 100 of InnoDB's descriptors, which every release since 8.0.27 speaks. The plugin's
numbers are little-endian, and InnoDB's big-endian.
"""

import contextlib
import socket
import struct
from collections.abc import Callable, Iterator
from enum import IntEnum
from typing import Any, NamedTuple

import pymysql

Connect = Callable[[], "pymysql.Connection[Any]"]

_COM_CLONE = 32
_INIT, _EXECUTE, _ACK, _EXIT = 1, 4, 5, 6
_LOCATORS, _DESCRIPTOR, _DATA, _COMPLETE, _FAILED, _ERROR = 1, 2, 3, 99, 100, 255
_LOCATOR_TYPE, _STATE_TYPE, _FILE_TYPE, _DATA_TYPE = 1, 3, 4, 5
_PROTOCOL, _DESCRIPTORS, _INNODB = 0x0102, 100, 12
_DDL_GOES_ON = 1 << 31 | 300  # No backup lock. The seconds are the default of clone_ddl_timeout.
_LONGEST_PACKET = 2**24 - 1

_HEADER = struct.Struct(">III")  # Version, length and type.
_STATE = struct.Struct(">IIIIQQH")
_FILE = struct.Struct(">IQQIIHIIIII")
_BLOCK = struct.Struct(">IIIIIIQQ")
_STARTS, _IS_ACK = 1, 2
_ENCRYPTED, _DELETED = 4, 16


class Stage(IntEnum):
    NONE = 0
    INIT = 1
    FILES = 2
    PAGES = 3
    REDO = 4
    DONE = 5


class Began(NamedTuple):
    """A stage begins."""

    stage: Stage
    estimate: int  # Its bytes.


class Described(NamedTuple):
    """A file is announced, or its name has changed. Redo files have no name, and numbers of their own."""

    stage: Stage  # For DDL, the stage that is about to begin.
    number: int
    name: str
    size: int
    space: int
    flags: int  # The tablespace's.
    deleted: bool


class Block(NamedTuple):
    """Bytes for one place in a file."""

    number: int
    offset: int
    file_size: int  # With the first page, the size that the file has grown to.
    content: memoryview


class Unsupported(Exception):
    """This server's clone cannot be received here."""


class _Channel:
    """A connection that has logged in, and has switched to the clone protocol."""

    def __init__(self, connect: Connect) -> None:
        connection: Any = connect()
        self._connection = connection
        self._socket: socket.socket = connection._sock
        try:
            self.send(_COM_CLONE)
            self.receive()
        except BaseException:
            self.close()
            raise

    def send(self, command: int, payload: bytes = b"") -> None:
        with _as_sql_error():
            self._socket.sendall(struct.pack("<IB", len(payload) + 1, command) + payload)

    def receive(self) -> tuple[int, memoryview]:
        """Return the type and the content of the next packet, or raise the error that it holds."""
        packet = part = self._read_packet()
        while len(part) == _LONGEST_PACKET:
            part = self._read_packet()
            packet += part
        if packet[0] == _ERROR:
            raise pymysql.OperationalError(packet[1] | packet[2] << 8, packet[9:].decode(errors="replace"))
        if packet[0] == _FAILED:
            raise pymysql.OperationalError(0, "the clone failed")
        return packet[0], memoryview(packet)[1:]

    def request(self, command: int, payload: bytes = b"") -> Iterator[tuple[int, memoryview]]:
        """Send a command, and yield the packets of its answer."""
        self.send(command, payload)
        while (packet := self.receive())[0] != _COMPLETE:
            yield packet

    def finish(self) -> None:
        list(self.request(_EXIT))

    def interrupt(self) -> None:
        with contextlib.suppress(OSError):
            self._socket.shutdown(socket.SHUT_RDWR)

    def close(self) -> None:
        self._connection._force_close()

    def _read_packet(self) -> bytearray:
        return self._read(int.from_bytes(self._read(4)[:3], "little"))

    def _read(self, size: int) -> bytearray:
        rest = memoryview(content := bytearray(size))
        with _as_sql_error():
            while rest:
                if not (count := self._socket.recv_into(rest)):
                    raise ConnectionError("it was closed")
                rest = rest[count:]
        del rest
        return content


class Clone:
    """One clone. `connect` opens the connection for the data, and `connect_again` one for an acknowledgement."""

    def __init__(self, connect: Connect, connect_again: Connect) -> None:
        self._connect, self._connect_again = connect, connect_again
        self._channel: _Channel | None = None
        self._interrupted = False

    def interrupt(self) -> None:
        """End the clone, from any thread. mysqld gives it up once the connection is gone."""
        self._interrupted = True
        if self._channel:
            self._channel.interrupt()

    def events(self) -> Iterator[Began | Described | Block]:
        """Run the clone, and yield what it sends. It is whole only if this ends with no error."""
        with contextlib.closing(_Channel(self._connect)) as channel:
            self._channel = channel
            if self._interrupted:
                channel.interrupt()
            locator = _begin(channel)
            for kind, packet in channel.request(_EXECUTE):
                if kind != _DESCRIPTOR:
                    raise Unsupported(f"it sent a packet of type {kind}")
                descriptor = bytes(packet[2:])
                _, _, kind = _HEADER.unpack_from(descriptor)
                if kind == _DATA_TYPE:
                    yield _block(descriptor, *channel.receive())
                elif kind == _FILE_TYPE:
                    yield _described(descriptor)
                elif kind == _STATE_TYPE:
                    yield from self._on_state(locator, descriptor)
            channel.finish()

    def _on_state(self, locator: bytes, descriptor: bytes) -> Iterator[Began]:
        *fields, flags = _STATE.unpack_from(descriptor, _HEADER.size)
        if flags & _IS_ACK:  # It only keeps the connection alive.
            return
        if flags & _STARTS:
            yield Began(Stage(fields[0]), estimate=fields[4])
            return
        answer = descriptor[: _HEADER.size] + _STATE.pack(*fields, flags | _IS_ACK)
        with contextlib.closing(_Channel(self._connect_again)) as channel:
            list(channel.request(_ACK, bytes(4) + locator + struct.pack("<I", len(answer)) + answer))
            channel.finish()


def _begin(channel: _Channel) -> bytes:
    """Start a clone, and return InnoDB's locator of it, as an acknowledgement must repeat it."""
    offer = _HEADER.pack(_DESCRIPTORS, 34, _LOCATOR_TYPE).ljust(34, b"\0")  # It asks for this version.
    request = struct.pack("<IIBI", _PROTOCOL, _DDL_GOES_ON, _INNODB, len(offer)) + offer
    answer = bytes(dict(channel.request(_INIT, request))[_LOCATORS])
    protocol, engine, length = struct.unpack_from("<IBI", answer)
    version, _, _ = _HEADER.unpack_from(answer, 9)
    if (protocol, engine, version, len(answer)) != (_PROTOCOL, _INNODB, _DESCRIPTORS, 9 + length):
        raise Unsupported(f"it speaks protocol {protocol:#x} with descriptors of version {version}")
    return answer[4:]


def _block(descriptor: bytes, kind: int, content: memoryview) -> Block:
    *_, number, length, offset, file_size = _BLOCK.unpack_from(descriptor, _HEADER.size)
    if (kind, len(content)) != (_DATA, length):
        raise Unsupported("a block is not as its descriptor says")
    return Block(number, offset, file_size, content)


def _described(descriptor: bytes) -> Described:
    stage, size, _, space_flags, _, flags, space, number, _, _, length = _FILE.unpack_from(
        descriptor, _HEADER.size
    )
    if flags & _ENCRYPTED:  # Its key arrives in the clear, for a recipient's keyring to encrypt.
        raise Unsupported("a tablespace or a log is encrypted")
    name = descriptor[_HEADER.size + _FILE.size :][:length].rstrip(b"\0").decode().removeprefix("./")
    if name.startswith("/"):
        raise Unsupported("a file is outside the data directory")
    return Described(Stage(stage), number, name, size, space, space_flags, bool(flags & _DELETED))


@contextlib.contextmanager
def _as_sql_error() -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise pymysql.OperationalError(2013, f"lost the connection to mysqld: {error}") from None
