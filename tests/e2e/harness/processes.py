"""The processes of the lab's pods, which share this kernel."""

import contextlib
import os
import signal
from pathlib import Path

from tests.e2e.harness import elsewhere
from tests.e2e.harness.kube import until


def find(variable, value, command):
    """The process whose environment has this value, and whose command line holds `command`."""
    elsewhere.require_lab()
    for folder in Path("/proc").glob("[0-9]*"):
        with contextlib.suppress(OSError):
            if command.encode() in (folder / "cmdline").read_bytes() and (
                f"{variable}={value}".encode() in (folder / "environ").read_bytes().split(b"\0")
            ):
                return int(folder.name)
    return None


def send(pid, number):
    with contextlib.suppress(ProcessLookupError):
        os.kill(pid, number)


@contextlib.contextmanager
def frozen(*pids):
    for pid in pids:
        send(pid, signal.SIGSTOP)
    try:
        until(lambda: all(map(_still, pids)), "processes to stop", every=0.01)
        yield
    finally:
        for pid in pids:
            send(pid, signal.SIGCONT)


def _still(pid):
    with contextlib.suppress(OSError):
        return all(stat(task)[0] in "TZ" for task in Path(f"/proc/{pid}/task").iterdir())
    return True


def stat(folder):
    """The fields of a process's stat file, from its state on."""
    return (folder / "stat").read_text().rpartition(") ")[2].split()
