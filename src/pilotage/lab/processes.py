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
    """Start a process whose output is appended to the lab's log named `log`."""
    with (layout.LOGS / f"{log}.log").open("ab") as file:
        return subprocess.Popen(argv, stdin=subprocess.DEVNULL, stdout=file, stderr=file)


def wait_for(what: str, condition: Callable[[], object], seconds: float = 180) -> None:
    """Poll until `condition` is true, or refuse after `seconds`, naming `what`."""
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            raise Refusal(f"Gave up waiting for {what} after {seconds:.0f} s: see {layout.LOGS.resolve()}.")
        time.sleep(0.1)


def all_pids() -> Iterator[int]:
    return (int(path.name) for path in Path("/proc").iterdir() if path.name.isdigit())


def parent(pid: int) -> int | None:
    """Return the PID of a process's parent, or None once the process has ended."""
    try:
        # The name, in parentheses, may hold anything; the state and the parent follow it.
        return int(Path(f"/proc/{pid}/stat").read_bytes().rpartition(b")")[2].split()[1])
    except OSError:
        return None


def children(pid: int) -> list[int]:
    return [other for other in all_pids() if parent(other) == pid]


def network(pid: int) -> int | None:
    """Return the identity of a process's network namespace, or None once the process has ended."""
    try:
        return Path(f"/proc/{pid}/ns/net").stat().st_ino
    except OSError:
        return None


def kill(pid: int) -> None:
    with suppress(ProcessLookupError):
        os.kill(pid, signal.SIGKILL)
