"""Writes that survive a power cut."""

import os
from pathlib import Path


def sync(path: Path) -> None:
    """Flush a file, or the names in a directory."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def write(path: Path, data: bytes, writer: str = "") -> None:
    """Replace a file, whole or not at all. Where several may write it at once, each passes its own `writer`."""
    draft = path.with_name(f"{path.name}{writer}.draft")
    try:
        draft.write_bytes(data)
        sync(draft)
    except OSError:
        draft.unlink(missing_ok=True)  # Or it would keep a full disk full.
        raise
    draft.replace(path)
    sync(path.parent)
