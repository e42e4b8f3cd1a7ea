"""`pilotage restore --only`, inside the throwaway cluster's pod: do what stdin asks, and report on stdout."""

import contextlib
import dataclasses
import os
import signal
import sys
import threading

import msgspec
import pymysql

from pilotage.engines.mysql import names
from pilotage.engines.mysql.dump.sessions import Connect, Connection
from pilotage.engines.mysql.login import Login
from pilotage.engines.mysql.partial import wire
from pilotage.engines.mysql.partial.copier import Copier
from pilotage.errors import Refusal

REPORT_EVERY = 10.0
STATEMENT_TIMEOUT = 7 * 24 * 3600  # The checksum of a large table can take hours.


def serve(source: Connect, target: Connect, request: wire.Request) -> None:
    """Copy, until that is done or stdin ends. The last report is marked `done`, and has any error."""
    report = wire.Report()
    copier = Copier(source, target, request.staging, report)
    finished = threading.Event()
    main_thread = threading.get_ident()

    def report_progress() -> None:
        while not finished.wait(REPORT_EVERY):
            _send(wire.Report(progress=report.progress))

    def interrupt_at_end_of_input() -> None:
        while os.read(sys.stdin.fileno(), 1024):
            pass
        signal.pthread_kill(main_thread, signal.SIGINT)

    progress = threading.Thread(target=report_progress, daemon=True)
    progress.start()
    try:
        signal.signal(signal.SIGINT, signal.default_int_handler)
        threading.Thread(target=interrupt_at_end_of_input, daemon=True).start()
        copier.copy(request.selections)
    except Refusal as refusal:
        report.error = str(refusal)
    except KeyboardInterrupt:
        report.error = "The restore was interrupted."
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    finished.set()
    progress.join()
    report.notes = copier.notes.sentences()
    report.done = True
    _send(report)


def _send(report: wire.Report) -> None:
    with contextlib.suppress(BrokenPipeError):  # The command has ended, and so has stdin.
        sys.stdout.buffer.write(msgspec.json.encode(report) + b"\n")
        sys.stdout.buffer.flush()


def _superuser() -> Connection:
    return pymysql.connect(read_default_file=names.SUPERUSER_FILE, autocommit=True, charset="utf8mb4")


def main() -> None:
    request = msgspec.json.decode(sys.stdin.buffer.readline(), type=wire.Request)
    login = dataclasses.replace(Login.from_secret({"data": request.secret}), database="")
    serve(_superuser, lambda: login.connect(connect_timeout=10, timeout=STATEMENT_TIMEOUT), request)


if __name__ == "__main__":
    main()
