"""Uploads and downloads files, each cut into pieces. `frames` has the stored form of one piece."""

import asyncio
import itertools
from collections import defaultdict
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, TypeVar

from pilotage.api.schema import Model
from pilotage.backup.repository import frames, threads
from pilotage.backup.repository.bucket import Bucket
from pilotage.errors import Refusal
from pilotage.pilot import durable

PIECE = 8 * 2**20
AT_ONCE = 4  # With PIECE, this bounds the memory.
T = TypeVar("T")


class File(Model, frozen=True, kw_only=True):
    """One file of a backup, and the digests of its pieces."""

    path: str
    size: int
    modified: int = 0  # Nanoseconds. With the size, it tells a file that an earlier backup has.
    pieces: tuple[str, ...] = ()
    graded: bool = False  # See `piece_size`. It needs format 2.


class Piece(NamedTuple):
    """The content of one piece, on its way to the store. `file` is any name that tells its file from others."""

    file: str
    content: bytes | bytearray


class BadPiece(Refusal):
    """A piece is missing or damaged."""

    def __init__(self, message: str, key: str) -> None:
        super().__init__(message)
        self.key = key


class Progress:
    """Counts the bytes of a job: to do, done, and really sent after compression and sharing."""

    def __init__(self, changed: Callable[[], None] = lambda: None) -> None:
        self._changed = changed
        self.total = self.done = self.uploaded = 0

    def add(self, total: int = 0, done: int = 0, uploaded: int = 0) -> None:
        self.total += total
        self.done += done
        self.uploaded += uploaded
        self._changed()


def piece_size(offset: int, graded: bool) -> int:
    """Return the size of the piece that begins at this offset of a file.

    A file that changes in place is `graded`: its pieces have 1 MiB up to 256 MiB, and double at each doubling of
    the offset, up to 8 MiB. So a small change sends a small part of it, and a large file needs few objects.
    """
    if not graded:
        return PIECE
    return max(PIECE // 8, min(PIECE, 1 << max(offset.bit_length() - 8, 0)))


def spans(size: int, graded: bool) -> Iterator[tuple[int, int]]:
    """Yield the offset and size of each piece of a file."""
    offset = 0
    while offset < size:
        length = min(piece_size(offset, graded), size - offset)
        yield offset, length
        offset += length


async def whole(bucket: Bucket, folder: str) -> set[str]:
    """Return the names of the pieces in a folder, except any that was cut short."""
    return {key for key, entry in (await bucket.files(folder)).items() if frames.is_whole(key, entry.size)}


async def send(
    bucket: Bucket, folder: str, source: Iterator[Piece], progress: Progress, present: Collection[str] = ()
) -> dict[str, tuple[str, ...]]:
    """Upload the pieces that are not named in `present`, and return the digests of each file's, in order.

    `source` may block, as it is read in a thread. It is read no faster than the store takes the pieces.
    """
    key = bucket.keys.current
    digests: dict[str, list[str]] = defaultdict(list)
    sent: set[str] = set()
    reading = asyncio.Lock()

    async def worker(_: int) -> None:
        while True:
            async with reading:
                if not (piece := await threads.run(next, source, None)):
                    return
                listed, size = digests[piece.file], len(piece.content)
                number = len(listed)
                listed.append("")
            frame, listed[number] = await threads.run(frames.compress, piece.content, key)
            del piece
            if (name := frames.name(listed[number])) not in present and name not in sent:
                sent.add(name)
                frame = await threads.run(key.encrypt, frame) if key else frame
                await bucket.put(f"{folder}/{name}", frame)
                progress.add(uploaded=len(frame))
            del frame
            progress.add(done=size)

    await run_concurrently(range(AT_ONCE), worker)
    return {file: tuple(listed) for file, listed in digests.items()}


async def upload(
    bucket: Bucket,
    folder: str,
    sources: Mapping[str, Path],
    progress: Progress,
    present: Collection[str] = (),
    earlier: Iterable[File] = (),
) -> list[File]:
    """Upload the files as pieces in a folder, and return their descriptions.

    The pieces named in `present` are not sent, and a file that is as it was `earlier` is not even read.
    """
    known = {(file.path, file.size, file.modified): file for file in earlier}
    stats = {path: source.stat() for path, source in sources.items()}
    progress.add(total=sum(stat.st_size for stat in stats.values()))
    unchanged = {}
    for path, stat in stats.items():
        old = known.get((path, stat.st_size, stat.st_mtime_ns))
        if old and all(
            frames.name(digest) in present and frames.is_written_with(digest, bucket.keys.current)
            for digest in old.pieces
        ):
            unchanged[path] = old
            progress.add(done=old.size)
    changed = (_read(path, sources[path], stats[path].st_size) for path in stats if path not in unchanged)
    digests = await send(bucket, folder, itertools.chain.from_iterable(changed), progress, present)
    return [
        unchanged.get(path)
        or File(path=path, size=stat.st_size, modified=stat.st_mtime_ns, pieces=digests.get(path, ()))
        for path, stat in stats.items()
    ]


async def download(
    bucket: Bucket, folder: str, files: Collection[File], root: Path, progress: Progress
) -> None:
    """Download and verify the files, into a directory that holds none of them, and sync them to disk."""
    targets = {file.path: _target(root, file) for file in files}
    progress.add(total=sum(file.size for file in files))
    for target in targets.values():
        target.parent.mkdir(parents=True, exist_ok=True)
        target.touch(exist_ok=False)

    async def fetch(piece: tuple[File, str, tuple[int, int]]) -> None:
        file, digest, (offset, size) = piece
        key = f"{folder}/{frames.name(digest)}"
        if (stored := await bucket.get(key)) is None:
            raise BadPiece(f"A piece of {file.path} is missing from the store: {key}.", key)
        frame = await threads.run(frames.verified, stored, digest, bucket.keys)
        del stored
        if frame is None or not await threads.run(_write, frame, targets[file.path], offset, size):
            raise BadPiece(f"A piece of {file.path} is damaged: {key} does not match its checksum.", key)
        progress.add(done=size)

    await run_concurrently(
        (
            (file, digest, span)
            for file in files
            for digest, span in zip(file.pieces, spans(file.size, file.graded), strict=True)
        ),
        fetch,
    )
    folders = {
        parent for target in targets.values() for parent in target.parents if parent.is_relative_to(root)
    }
    await run_concurrently([*targets.values(), *folders], lambda path: threads.run(durable.sync, path))


async def run_concurrently(items: Iterable[T], work: Callable[[T], Awaitable[object]]) -> None:
    """Run `work` on every item, a few at a time. The first failure stops the rest, and is raised as it is."""
    queue = iter(items)

    async def worker() -> None:
        for item in queue:
            await work(item)

    try:
        async with asyncio.TaskGroup() as group:
            for _ in range(AT_ONCE):
                group.create_task(worker())
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None


def within(root: Path, path: str) -> Path:
    """Return `root / path`, or refuse a path that would leave `root`. Use it on any path from a store."""
    if "\0" in path or any(part in ("", ".", "..") for part in path.split("/")):
        raise Refusal(f"The backup names the path {path!r}, which is not within the data directory.")
    return root / path


def _target(root: Path, file: File) -> Path:
    expected = len(list(itertools.islice(spans(file.size, file.graded), len(file.pieces) + 1)))
    if len(file.pieces) != expected or not all(map(frames.is_piece, map(frames.name, file.pieces))):
        raise Refusal(f"The backup's list of the pieces of {file.path} is damaged.")
    return within(root, file.path)


def _read(path: str, source: Path, size: int) -> Iterator[Piece]:
    for offset, length in spans(size, graded=False):
        with source.open("rb") as file:
            file.seek(offset)
            content = file.read(length)
        if len(content) != length:
            raise Refusal(f"{source} shrank while it was being read.")
        yield Piece(path, content)


def _write(frame: bytes | memoryview, target: Path, offset: int, size: int) -> bool:
    """Write a piece into its file. Return False, and write nothing, if it has another size."""
    if (content := frames.decompress(frame, size)) is None:
        return False
    with target.open("r+b") as file:
        file.seek(offset)
        file.write(content)
    return True
