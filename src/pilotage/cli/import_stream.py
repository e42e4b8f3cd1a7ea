"""Send a file to the loader in a pod, and read the loader's reports."""

import asyncio
import contextlib
import io
import os
import threading
from collections.abc import Callable, Coroutine, Sequence
from typing import Any

import msgspec

from pilotage.engines.mysql.dump import files, wire

_LONGEST_REPORT = 2**24  # A GTID set can be long.


async def send(
    argv: Sequence[str],
    file: io.BufferedReader,
    on_report: Callable[[wire.Report], None],
    aborted: Coroutine[Any, Any, str],
) -> wire.Report:
    """Run the loader, and return its last report. If `aborted` ends first, its result is the error."""
    reading, writing = os.pipe()
    pipe = asyncio.subprocess.PIPE
    process = await asyncio.create_subprocess_exec(
        *argv, stdin=reading, stdout=pipe, stderr=pipe, limit=_LONGEST_REPORT
    )
    os.close(reading)
    report = wire.Report()
    read_errors: list[str] = []
    # A daemon thread with a descriptor of its own, because a read from a silent pipe cannot be cancelled.
    source = os.dup(file.fileno())
    if file.seekable():
        os.lseek(source, file.tell(), os.SEEK_SET)
    threading.Thread(target=_feed, args=(source, writing, read_errors), daemon=True).start()

    async def listen() -> str:
        nonlocal report
        assert process.stdout and process.stderr
        stderr = asyncio.create_task(process.stderr.read())
        async for line in process.stdout:
            with contextlib.suppress(msgspec.DecodeError):  # The stream may break in the middle of a line.
                report = msgspec.json.decode(line, type=wire.Report)
                on_report(report)
            if report.done:
                return ""
        message = " ".join((await stderr).decode(errors="replace").split())[-1000:].rstrip(".")
        return f"The loader in the primary's pod ended early: {message or 'its stream was closed'}."

    tasks = asyncio.create_task(listen()), asyncio.create_task(aborted)
    try:
        done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        if not report.done:
            report.error = done.pop().result()
    finally:
        for task in tasks:
            task.cancel()
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await process.wait()
    if read_errors:
        report.error = read_errors[0]
    return report


def _feed(source: int, sink: int, read_errors: list[str]) -> None:
    """Copy `source` to `sink` in frames, ending with an empty one. Runs in a thread."""
    with (
        contextlib.suppress(BrokenPipeError),
        os.fdopen(source, "rb", 0) as file,
        os.fdopen(sink, "wb") as pipe,
    ):
        while True:
            try:
                data = file.read(files.CHUNK)
            except OSError as error:
                read_errors.append(f"The file cannot be read: {error.strerror}.")
                return
            pipe.write(wire.frame(data))
            pipe.flush()
            if not data:
                return
