"""The container's memory limit, as its cgroup has it."""

import contextlib
from pathlib import Path

CGROUP = Path("/sys/fs/cgroup")
_UNLIMITED = 2**60  # Version 1 has a number above this for no limit, and version 2 the word "max".


def read() -> int:
    """Return the limit in bytes, or 0 if there is none.

    It is for a limit that the spec does not have, as when a LimitRange adds it.
    """
    for file in ("memory.max", "memory/memory.limit_in_bytes"):
        with contextlib.suppress(OSError, ValueError):
            limit = int((CGROUP / file).read_text())
            return limit if limit < _UNLIMITED else 0
    return 0
