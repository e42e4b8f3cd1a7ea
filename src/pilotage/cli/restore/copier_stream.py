"""Run the copier in a pod, and read its reports."""

import asyncio
import contextlib
from collections.abc import Coroutine, Sequence
from typing import Any

import msgspec

from pilotage.cli.output import say
from pilotage.engines.mysql.partial import wire

STOP_TIMEOUT = 60
_LONGEST_REPORT = 2**26  # It has a statement for each table.


async def run(argv: Sequence[str], request: wire.Request, aborted: Coroutine[Any, Any, str]) -> wire.Report:
    """Return the copier's last report. If `aborted` ends first, its result is the error.

    However this ends, the copier is first given time to stop, since it may be between a table and its triggers.
    """
    pipe = asyncio.subprocess.PIPE
    # In a session of its own, so that Ctrl-C reaches only this process.
    process = await asyncio.create_subprocess_exec(
        *argv, stdin=pipe, stdout=pipe, stderr=pipe, limit=_LONGEST_REPORT, start_new_session=True
    )
    assert process.stdin
    process.stdin.write(msgspec.json.encode(request) + b"\n")
    listening, watching = asyncio.create_task(_listen(process)), asyncio.create_task(aborted)
    try:
        await asyncio.wait((listening, watching), return_when=asyncio.FIRST_COMPLETED)
    finally:
        interrupted = not listening.done() and not watching.done()
        process.stdin.close()
        await asyncio.wait((listening,), timeout=STOP_TIMEOUT)
        for table in listening.result().tables if interrupted and listening.done() else ():
            say(f"{table.database}.{table.name} was restored whole before the interruption.")
        for task in (listening, watching):
            task.cancel()
        with contextlib.suppress(ProcessLookupError):
            process.kill()
        await process.wait()
    report = wire.Report(error="The copier does not stop.") if listening.cancelling() else listening.result()
    if report.error and not watching.cancelling():
        report.error = watching.result()
    return report


async def _listen(process: asyncio.subprocess.Process) -> wire.Report:
    assert process.stdout and process.stderr
    stderr = asyncio.create_task(process.stderr.read())
    shown = ""
    async for line in process.stdout:
        with contextlib.suppress(msgspec.DecodeError):  # The stream may break in the middle of a line.
            report = msgspec.json.decode(line, type=wire.Report)
            if report.done:
                return report
            if report.progress != shown:
                say(shown := report.progress)
    message = " ".join((await stderr).decode(errors="replace").split())[-1000:].rstrip(".")
    return wire.Report(error=f"The copier ended early: {message or 'its stream was closed'}.")
