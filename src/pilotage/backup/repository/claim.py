"""Lists and writes the files of a store that is a mounted claim. Every function here may block for good.

obstore would not sync a file, and its listing fails on any folder that it may not read.
"""

import contextlib
import errno
import os
import secrets
import stat
from collections.abc import Callable, Iterator
from pathlib import Path

from pilotage.pilot import durable

_ABSENT = (errno.ENOENT, errno.ENOTDIR, errno.ELOOP)


def write(root: Path, path: Path, content: bytes) -> None:
    """Write a file and sync it, with any new folders."""
    new = [parent for parent in path.parents if parent.is_relative_to(root) and not parent.exists()]
    path.parent.mkdir(parents=True, exist_ok=True)
    for folder in new:
        durable.sync(folder.parent)
    durable.write(path, content, f".{secrets.token_hex(4)}")


def names(folder: Path) -> list[str]:
    """Return the names in a folder, or none if there is no such folder. Any other error is raised."""
    try:
        return [path.name for path in folder.iterdir()]
    except OSError as error:
        if error.errno in _ABSENT:
            return []
        raise


def files(folder: Path, skip: Callable[[str], bool]) -> dict[str, os.stat_result]:
    """Return the files below a folder, by their paths from there. Names that `skip` picks are not opened."""
    return {str(path.relative_to(folder)): status for path, status in _walk(folder, skip)}


def _walk(folder: Path, skip: Callable[[str], bool]) -> Iterator[tuple[Path, os.stat_result]]:
    for path in (folder / name for name in names(folder) if not skip(name)):
        try:
            status = path.lstat()  # Not through links: what is listed may be deleted next.
        except FileNotFoundError:
            continue
        if stat.S_ISDIR(status.st_mode):
            yield from _walk(path, skip)
        elif stat.S_ISREG(status.st_mode):
            yield path, status


def make_open_folder(folder: Path) -> None:
    """Make a folder that every user may add files to, where the file system has modes."""
    with contextlib.suppress(OSError):
        folder.mkdir()
        folder.chmod(0o1777)
