"""`pilotage import`, inside the primary's pod: load the file that arrives on stdin, and report on stdout."""

import dataclasses
import io
import os
import sys
import threading
from collections.abc import Iterator

import msgspec
import pymysql

from pilotage.engines.mysql import names
from pilotage.engines.mysql.dump import files, wire
from pilotage.engines.mysql.dump.loader import Loader
from pilotage.engines.mysql.dump.sessions import Connect, Connection
from pilotage.engines.mysql.login import Login
from pilotage.errors import Refusal

REPORT_EVERY = 0.25
STATEMENT_TIMEOUT = 7 * 24 * 3600  # One ALTER TABLE can take hours.


def serve(connect: Connect, request: wire.Request, superuser: Connect) -> None:
    """Load the dump from stdin, and write reports to stdout. The last is marked `done`, and has any error."""
    report = wire.Report()
    finished = threading.Event()
    loader = Loader(connect, request.database, report, superuser if request.seed else None)

    def received() -> Iterator[bytes]:
        for data in wire.frames(open(sys.stdin.fileno(), "rb", closefd=False)):  # noqa: SIM115
            report.received += len(data)
            yield data

    def report_progress() -> None:
        while not finished.wait(REPORT_EVERY):
            _send(report)

    progress = threading.Thread(target=report_progress, daemon=True)
    progress.start()
    try:
        loader.load(files.read(io.BufferedReader(files.Joined(received()))))
    except Refusal as refusal:
        report.error = str(refusal)
    finished.set()
    progress.join()
    report.notes = loader.notes.sentences()
    report.done = True
    _send(report)


def _send(report: wire.Report) -> None:
    try:
        sys.stdout.buffer.write(msgspec.json.encode(report) + b"\n")
        sys.stdout.buffer.flush()
    except BrokenPipeError:  # The command was interrupted, so what is still on its way must not run.
        os._exit(1)


def _superuser() -> Connection:
    return pymysql.connect(read_default_file=names.SUPERUSER_FILE, autocommit=True, charset="utf8mb4")


def main(argument: str) -> None:
    request = msgspec.json.decode(argument, type=wire.Request)
    try:
        login = dataclasses.replace(Login.from_api(request.secret), database="")
    except Refusal as refusal:
        sys.exit(str(refusal))
    serve(lambda: login.connect(connect_timeout=10, timeout=STATEMENT_TIMEOUT), request, _superuser)


if __name__ == "__main__":
    main(*sys.argv[1:])
