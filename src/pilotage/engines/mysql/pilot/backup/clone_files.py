"""Turns a clone into the files of a backup as it arrives, and those files back into a data directory.

Each InnoDB file is stored as the first stage read it, so its unchanged pieces are shared with other backups. What
the later stages send, changed pages and the redo log, goes into one file, `CHANGES`. `INDEX` has a line for each
block in it: `FILE OFFSET LENGTH`, where FILE is a position in `Layout.files`. A restore writes the blocks in order.
"""

import os
import shutil
import struct
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path

from msgspec import Struct

from pilotage.api.schema import Model
from pilotage.backup.repository import pieces
from pilotage.backup.repository.pieces import File, Piece
from pilotage.engines.mysql.pilot.backup.clone_protocol import Began, Block, Described, Stage, Unsupported
from pilotage.errors import Refusal
from pilotage.pilot import durable

FOLDER = "#pilotage"
CHANGES, INDEX = f"{FOLDER}/changes", f"{FOLDER}/index"
# It has mysqld make the folders of empty databases, and the tables that InnoDB does not hold.
_NEEDS_FIXING = "#clone/#status_fix"
_NO_FLAGS = 2**32 - 1  # Of a file that is no tablespace.
_NO_CHECKSUM = 0xDEADBEEF
_NEW_FILE_PAGES = 7


class Target(Model, frozen=True):
    """A file of the data directory, and the size that it must have in the end. A dropped one has no path."""

    path: str
    size: int


class Layout(Model, frozen=True, kw_only=True):
    """What a restore needs beside the files: the `details` of a backup's part."""

    folders: tuple[str, ...] = ()  # Those that are to exist even if they are empty.
    files: tuple[Target, ...] = ()  # Only if there are changes to write.


class _Stream:
    """Cuts the bytes of one file into pieces."""

    def __init__(self, name: str, graded: bool) -> None:
        self.name, self.graded = name, graded
        self.size = 0
        self._pending = bytearray()

    def write(self, content: bytes | memoryview) -> Iterator[Piece]:
        rest = memoryview(content)
        while rest:
            room = pieces.piece_size(self.size - len(self._pending), self.graded) - len(self._pending)
            self._pending += rest[:room]
            self.size += min(room, len(rest))
            if len(rest) >= room:
                yield from self.flush()
            rest = rest[room:]

    def flush(self) -> Iterator[Piece]:
        """Yield the piece in progress. Nothing may be written after one that is not full."""
        if content := self._pending:
            self._pending = bytearray()
            yield Piece(self.name, content)

    def file(self, path: str, digests: Mapping[str, tuple[str, ...]]) -> File:
        return File(path=path, size=self.size, pieces=digests.get(self.name, ()), graded=self.graded)


class _ClonedFile(Struct):
    position: int
    path: str
    size: int
    flags: int
    stream: _Stream
    written: int = 0  # The end of its last block.


class Recorder:
    """Follows one clone. `expect` is told of the bytes that each stage is about to send."""

    def __init__(self, expect: Callable[[int], object]) -> None:
        self._expect = expect
        self._stage = Stage.INIT
        self._page_size = 0
        self._files: dict[tuple[bool, int], _ClonedFile] = {}  # By whether it is a redo file, and its number.
        self._open: _Stream | None = None
        self._changes, self._index = _Stream(CHANGES, graded=False), _Stream(INDEX, graded=False)

    def pieces(self, events: Iterable[Began | Described | Block]) -> Iterator[Piece]:
        """Yield the pieces of the backup's files."""
        for event in events:
            if isinstance(event, Began):
                self._stage = event.stage
                self._expect(event.estimate if event.stage != Stage.DONE else 0)
            elif isinstance(event, Described):
                yield from self._on_file(event)
            else:
                yield from self._on_block(event)
        if self._stage != Stage.DONE:
            raise Unsupported("it ended before its last stage")
        for stream in filter(None, (self._open, self._changes, self._index)):
            yield from stream.flush()

    def result(self, digests: Mapping[str, tuple[str, ...]]) -> tuple[list[File], Layout]:
        """Return the backup's files and layout, once all the pieces have been sent."""
        cloned = self._files.values()
        files = [file.stream.file(file.path, digests) for file in cloned if file.path]
        files += [stream.file(stream.name, digests) for stream in (self._changes, self._index)]
        files.append(File(path=_NEEDS_FIXING, size=0))
        targets = tuple(Target(file.path, self._final_size(file)) for file in cloned)
        return files, Layout(folders=("mysql",), files=targets)

    def _on_file(self, event: Described) -> Iterator[Piece]:
        redo = not event.name and self._stage == Stage.REDO
        by_ddl = event.stage > self._stage
        path = f"#innodb_redo/#ib_redo{event.number}" if redo else event.name
        if event.space == 0 and not redo:
            if self._page_size and (redo, event.number) not in self._files:
                raise Unsupported("its system tablespace has several files")
            self._page_size = _page_sizes(event.flags)[0]
        if file := self._files.get((redo, event.number)):
            if by_ddl or event.deleted:
                file.path = "" if event.deleted else path
                file.size = max(file.size, event.size)
            return
        position = len(self._files)
        file = _ClonedFile(
            position, "" if event.deleted else path, event.size, event.flags, _Stream(str(position), True)
        )
        self._files[redo, event.number] = file
        if by_ddl and file.path:
            file.size = max(file.size, _NEW_FILE_PAGES * _page_sizes(event.flags)[1])
            yield from self._change(file, 0, _first_page(event.space, event.flags))

    def _on_block(self, block: Block) -> Iterator[Piece]:
        file = self._files[self._stage == Stage.REDO, block.number]
        if not file.path:
            return
        if self._stage != Stage.FILES:
            if self._stage == Stage.PAGES and not block.offset:
                file.size = max(file.size, block.file_size)
            yield from self._change(file, block.offset, block.content)
            return
        if block.offset != file.stream.size or (self._open is not file.stream and block.offset):
            raise Unsupported("it sent a file out of order")
        if self._open and self._open is not file.stream:
            yield from self._open.flush()
        self._open = file.stream
        file.written = block.offset + len(block.content)
        yield from file.stream.write(block.content)

    def _change(self, file: _ClonedFile, offset: int, content: bytes | memoryview) -> Iterator[Piece]:
        file.written = max(file.written, offset + len(content))
        yield from self._index.write(f"{file.position} {offset} {len(content)}\n".encode())
        yield from self._changes.write(content)

    def _final_size(self, file: _ClonedFile) -> int:
        """Return a file's size. InnoDB's recovery wants one that has outgrown its header to end with an extent."""
        if file.written <= file.size or file.flags == _NO_FLAGS:
            return max(file.size, file.written)
        extent = _page_sizes(file.flags)[1] * max(64, 2**20 // self._page_size)
        return -(-file.written // extent) * extent if file.written > extent else file.written


def assemble(root: Path, layout: Layout) -> None:
    """Make a data directory of a backup's downloaded files: write the changes, and give each file its size."""
    for folder in layout.folders:
        pieces.within(root, folder).mkdir(parents=True, exist_ok=True)
    if not layout.files:
        return
    paths = [pieces.within(root, target.path) if target.path else None for target in layout.files]
    changed = set()
    with (root / INDEX).open() as index, (root / CHANGES).open("rb") as changes:
        for line in index:
            position, offset, length = map(int, line.split())
            if len(content := changes.read(length)) != length:
                raise Refusal(f"The backup's {CHANGES} is shorter than its index.")
            if path := paths[position]:
                with path.open("r+b") as file:
                    file.seek(offset)
                    file.write(content)
                changed.add(path)
    for path, target in zip(paths, layout.files, strict=True):
        if path and (size := path.stat().st_size) < target.size:
            with path.open("r+b") as file:
                os.posix_fallocate(file.fileno(), size, target.size - size)
            changed.add(path)
    for path in changed:
        durable.sync(path)
    shutil.rmtree(root / FOLDER)


def _page_sizes(flags: int) -> tuple[int, int]:
    """Return a tablespace's page size in memory, and on disk, where a compressed table's is smaller."""
    logical = 512 << (flags >> 6 & 15 or 5)
    compressed = flags >> 1 & 15
    return logical, 512 << compressed if compressed else logical


def _first_page(space: int, flags: int) -> bytes:
    """Return the least header by which InnoDB knows a tablespace. Later pages or the redo log replace it.

    The donor sends none for a file that is created during the clone.
    """
    page = bytearray(_page_sizes(flags)[1])
    struct.pack_into(">I", page, 0, _NO_CHECKSUM)
    struct.pack_into(">II", page, 34, space, space)
    struct.pack_into(">I", page, 54, flags)
    if not flags >> 1 & 15:
        struct.pack_into(">I", page, len(page) - 8, _NO_CHECKSUM)
    return bytes(page)
