"""A cache on disk of downloads and builds, kept between runs."""

import fcntl
import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from pilotage.errors import Refusal

# Raise this when a recipe changes in a way that its inputs do not show.
REVISION = 1


def root() -> Path:
    """Return the cache's folder: $PILOTAGE_CACHE, or else `pilotage` in the user's cache."""
    if chosen := os.environ.get("PILOTAGE_CACHE"):
        return Path(chosen).resolve()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "pilotage").resolve()


def folder(name: str) -> Path:
    """Return a folder of the cache, creating it if it is missing."""
    path = root() / name
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Refusal(f"Cannot use {root()} as the cache: {error.strerror}.") from error
    return path


def fingerprint(inputs: object) -> str:
    """Return a short hash of a build's inputs, which must be encodable as JSON."""
    return hashlib.sha256(json.dumps([REVISION, inputs], sort_keys=True).encode()).hexdigest()[:12]


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Hold an exclusive lock on the file `path`, waiting while another process has it."""
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def entry(name: str, inputs: object, build: Callable[[Path], object]) -> Path:
    """Return the folder for these inputs, calling `build` to fill it unless it is cached.

    An interrupted build starts again from nothing.
    """
    path = folder(name) / fingerprint(inputs)
    complete = path / ".complete"
    with locked(path.parent / ".lock"):
        if not complete.exists():
            shutil.rmtree(path, ignore_errors=True)
            path.mkdir()
            build(path)
            complete.touch()
    return path
