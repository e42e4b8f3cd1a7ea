"""Downloads and builds, kept between runs."""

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
    if chosen := os.environ.get("PILOTAGE_CACHE"):
        return Path(chosen).resolve()
    return Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache", "pilotage").resolve()


def folder(name: str) -> Path:
    path = root() / name
    try:
        path.mkdir(parents=True, exist_ok=True)
    except OSError as error:
        raise Refusal(f"Cannot use {root()} as the cache: {error.strerror}.") from error
    return path


def fingerprint(inputs: object) -> str:
    return hashlib.sha256(json.dumps([REVISION, inputs], sort_keys=True).encode()).hexdigest()[:12]


@contextmanager
def locked(path: Path) -> Iterator[None]:
    with path.open("w") as file:
        fcntl.flock(file, fcntl.LOCK_EX)
        yield


def entry(name: str, inputs: object, build: Callable[[Path], object]) -> Path:
    """The folder that `build` fills for these inputs. An interrupted build starts again from nothing."""
    path = folder(name) / fingerprint(inputs)
    complete = path / ".complete"
    with locked(path.parent / ".lock"):
        if not complete.exists():
            shutil.rmtree(path, ignore_errors=True)
            path.mkdir()
            build(path)
            complete.touch()
    return path
