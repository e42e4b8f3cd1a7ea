"""Child processes. As PID 1 the pilot inherits every orphan, so it alone waits for all of them."""

import asyncio
import contextlib
import ctypes
import os
import re
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path

_EXITING = 0x404  # The kernel's PF_EXITING and PF_SIGNALED.
_SIGKILL_BIT = 1 << (signal.SIGKILL - 1)  # In a mask of pending signals.
_PIDFD_OPEN = 434  # The number of the system call.
_PIDFD_THREAD = os.O_EXCL


def _open_thread(thread: int) -> int:
    """Return a pidfd for a thread. A Python that is built for old kernels has no os.pidfd_open."""
    descriptor: int = ctypes.CDLL(None, use_errno=True).syscall(_PIDFD_OPEN, thread, _PIDFD_THREAD)
    if descriptor < 0:
        raise OSError(ctypes.get_errno(), "pidfd_open")
    return descriptor


class Child:
    """One running program. Its output goes to the pod's log and, line by line, to `on_line`."""

    def __init__(
        self, process: subprocess.Popen[bytes], on_line: Callable[[str], None], hidden: bytes
    ) -> None:
        self._hidden = hidden
        self._process, self._on_line = process, on_line
        self._partial_line = b""  # Output since the last newline.
        self.ended = asyncio.Event()
        self.pid = process.pid
        self.dying = False  # It has ended, or is about to.
        assert process.stdout
        self._output = process.stdout
        os.set_blocking(self._output.fileno(), False)
        asyncio.get_running_loop().add_reader(self._output, self._read_output)

    @property
    def status(self) -> int | None:
        """The exit status, or minus the signal that ended it. None while it runs."""
        return self._process.returncode

    def watch(self, on_death: Callable[[], None]) -> None:
        """Set `dying` as soon as a server with threads is killed, on Linux 6.9 and later.

        SIGCHLD comes only once all its memory is freed, which for a large server takes seconds. One thread
        does that work and the others end at once, so two are watched.
        """
        loop = asyncio.get_running_loop()
        folder = Path(f"/proc/{self.pid}")

        def check(descriptor: int) -> None:
            loop.remove_reader(descriptor)
            os.close(descriptor)
            with contextlib.suppress(OSError):
                flags = int((folder / "stat").read_text().rpartition(") ")[2].split()[6])
                pending = re.findall(r"^S..Pnd:\s*(\w+)", (folder / "status").read_text(), re.MULTILINE)
                if flags & _EXITING or any(int(mask, 16) & _SIGKILL_BIT for mask in pending):
                    self.dying = True
                    on_death()

        with contextlib.suppress(OSError):
            for thread in sorted(int(task.name) for task in (folder / "task").iterdir())[1:3]:
                descriptor = _open_thread(thread)
                loop.add_reader(descriptor, check, descriptor)

    def signal(self, number: int) -> None:
        """Send a signal to the child's process group, unless it has ended."""
        if self.status is None:
            os.killpg(self.pid, number)

    async def wait(self) -> int:
        await self.ended.wait()
        return self._process.returncode

    async def kill(self) -> None:
        self.signal(signal.SIGKILL)
        await self.wait()

    def reaped(self, status: int) -> None:
        """Take the exit status from `Children`, and pass on the last of the output."""
        self._process.returncode = status
        self.dying = True
        self._read_output()
        if self._partial_line:
            self._forward([self._partial_line])
        asyncio.get_running_loop().remove_reader(self._output)
        self._output.close()
        self.ended.set()

    def _read_output(self) -> None:
        chunk = self._output.read()
        if chunk == b"":
            asyncio.get_running_loop().remove_reader(self._output)
        *lines, self._partial_line = (self._partial_line + (chunk or b"")).split(b"\n")
        self._forward(lines)

    def _forward(self, lines: list[bytes]) -> None:
        """Copy lines to stdout unchanged, so that parsers of the server's format work. The pilot logs to
        stderr.
        """
        shown = (line for line in lines if not self._hidden or self._hidden not in line)
        sys.stdout.buffer.write(b"".join(line + b"\n" for line in shown))
        sys.stdout.buffer.flush()
        for line in lines:
            self._on_line(line.decode(errors="replace"))


class Children:
    """Starts and reaps child processes. `on_exit` is called when one that was started here ends."""

    def __init__(self, on_exit: Callable[[], None]) -> None:
        self._on_exit = on_exit
        self._running: dict[int, Child] = {}
        asyncio.get_running_loop().add_signal_handler(signal.SIGCHLD, self._reap)

    def start(
        self,
        argv: Sequence[str],
        on_line: Callable[[str], None],
        env: Mapping[str, str] | None = None,
        hidden: bytes = b"",
    ) -> Child:
        """Start a program. Lines of its output that contain `hidden` stay out of the log."""
        # A session of its own, so that no signal meant for the pilot reaches the server.
        process = subprocess.Popen(
            argv,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            env={**os.environ, **(env or {})},
            start_new_session=True,
        )
        child = self._running[process.pid] = Child(process, on_line, hidden)
        return child

    def _reap(self) -> None:
        with contextlib.suppress(ChildProcessError):
            while (ended := os.waitpid(-1, os.WNOHANG))[0]:
                if child := self._running.pop(ended[0], None):
                    child.reaped(os.waitstatus_to_exitcode(ended[1]))
                    self._on_exit()
