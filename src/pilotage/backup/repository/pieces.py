"""Uploads and downloads files. Each is cut into pieces: zstd frames named by their SHA-256 and length."""

import asyncio
import hashlib
import os
import re
from collections.abc import Awaitable, Callable, Collection, Iterable, Iterator, Mapping
from pathlib import Path
from typing import TypeVar

from pilotage.api.schema import Model
from pilotage.backup.repository import threads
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
    pieces: tuple[str, ...] = ()  # Each but the last holds PIECE bytes.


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


def name(digest: str) -> str:
    """Return the object name of the piece with this digest."""
    return f"{digest}.zst"


async def whole(bucket: Bucket, folder: str) -> set[str]:
    """Return the names of the pieces in a folder, except any that was cut short."""
    return {
        key for key, entry in (await bucket.files(folder)).items() if key.endswith(name(f"-{entry.size}"))
    }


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
    digests: dict[tuple[str, int], str] = {}
    sent: set[str] = set()

    def wanted() -> Iterator[tuple[str, int]]:
        for path, stat in stats.items():
            old = known.get((path, stat.st_size, stat.st_mtime_ns))
            if old and all(name(digest) in present for digest in old.pieces):
                digests.update({(path, at * PIECE): digest for at, digest in enumerate(old.pieces)})
                progress.add(done=old.size)
            else:
                yield from ((path, offset) for offset in range(0, stat.st_size, PIECE))

    async def send(piece: tuple[str, int]) -> None:
        path, offset = piece
        size = min(PIECE, stats[path].st_size - offset)
        frame, digests[piece] = await threads.run(_pack, sources[path], offset, size)
        key = name(digests[piece])
        is_new = key not in present and key not in sent
        if is_new:
            sent.add(key)
            await bucket.put(f"{folder}/{key}", frame)
        progress.add(done=size, uploaded=len(frame) if is_new else 0)

    await run_concurrently(wanted(), send)
    return [
        File(
            path=path,
            size=stat.st_size,
            modified=stat.st_mtime_ns,
            pieces=tuple(digests[path, offset] for offset in range(0, stat.st_size, PIECE)),
        )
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

    async def fetch(piece: tuple[File, int]) -> None:
        file, number = piece
        key = f"{folder}/{name(file.pieces[number])}"
        size = min(PIECE, file.size - number * PIECE)
        if (frame := await bucket.get(key)) is None:
            raise Refusal(f"A piece of {file.path} is missing from the store: {key}.")
        if not await threads.run(_unpack, frame, file.pieces[number], targets[file.path], number, size):
            raise Refusal(f"A piece of {file.path} is damaged: {key} does not match its checksum.")
        progress.add(done=size)

    await run_concurrently(((file, number) for file in files for number in range(len(file.pieces))), fetch)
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
    expected = -(-file.size // PIECE)  # Rounded up.
    well_formed = all(re.fullmatch("[0-9a-f]{64}-[0-9]+", digest) for digest in file.pieces)
    if len(file.pieces) != expected or not well_formed:
        raise Refusal(f"The backup's list of the pieces of {file.path} is damaged.")
    return within(root, file.path)


def _digest(frame: bytes | memoryview) -> str:
    return f"{hashlib.sha256(frame).hexdigest()}-{len(frame)}"


def _pack(source: Path, offset: int, size: int) -> tuple[bytes, str]:
    import zstandard

    with source.open("rb") as file:
        content = os.pread(file.fileno(), size, offset)
    if len(content) != size:
        raise Refusal(f"{source} shrank while it was being read.")
    frame = zstandard.compress(content, level=1)
    return frame, _digest(frame)


def _unpack(frame: memoryview, digest: str, target: Path, number: int, size: int) -> bool:
    """Write a piece into its file. Return False, and write nothing, if the piece is damaged."""
    import zstandard

    if _digest(frame) != digest or zstandard.frame_content_size(frame) != size:
        return False
    with target.open("r+b") as file:
        file.seek(number * PIECE)
        file.write(zstandard.decompress(frame))
    return True
