"""Finding, starting and awaiting the lab's processes."""

import os
import signal
import subprocess
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from pilotage.errors import Refusal
from pilotage.lab import layout


def spawn(log: str, argv: Sequence[str]) -> subprocess.Popen[bytes]:
    with (layout.LOGS / f"{log}.log").open("ab") as file:
        return subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=file, stderr=file)


def wait_for(what: str, condition: Callable[[], object], seconds: float = 180) -> None:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise Refusal(f"Gave up waiting for {what} after {seconds:.0f} s: see {layout.LOGS.resolve()}.")
        time.sleep(0.1)


def everyone() -> Iterator[int]:
    return (int(path.name) for path in Path("/proc").iterdir() if path.name.isdigit())


def parent(pid: int) -> int | None:
    try:
        # The name, in parentheses, may hold anything; the state and the parent follow it.
        return int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1])
    except OSError:
        return None


def children(pid: int) -> list[int]:
    return [other for other in everyone() if parent(other) == pid]


def network(pid: int) -> int | None:
    """The identity of a process's network namespace, or None once the process has ended."""
    try:
        return Path(f"/proc/{pid}/ns/net").stat().st_ino
    except OSError:
        return None


def kill(pid: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)
