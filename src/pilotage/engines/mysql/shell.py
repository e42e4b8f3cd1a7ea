"""`pilotage connect`, inside a member's pod: become `mysql`, logged in with the named Secret."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from pilotage.api.pod import PRIVATE, RUNTIME
from pilotage.client import stdin
from pilotage.engines.mysql import settings
from pilotage.engines.mysql.login import Login
from pilotage.errors import Refusal


def options(login: Login, authority_file: str) -> str:
    """Return the client's option file.

    Unlike arguments and the environment, a file in memory shows in no process list.
    """
    values = {
        "host": login.host,
        "port": str(login.port),
        "protocol": "TCP",
        "user": login.username,
        "password": login.password,
        "database": login.database,
        "ssl-mode": "VERIFY_IDENTITY",
        "ssl-ca": authority_file,
        "default-character-set": "utf8mb4",
    }
    return settings.render({name: (value,) for name, value in values.items() if value}, "mysql")


def command(login: Login, arguments: list[str]) -> list[str]:
    """Return the command line of a `mysql` that logs in as `login`."""
    authority = _in_memory(login.authority) if login.authority else f"{RUNTIME}/ssl/cert.pem"
    return ["mysql", f"--defaults-file={_in_memory(options(login, authority))}", *arguments]


def _in_memory(text: str) -> str:
    """Put the text in an unlinked file, and return a path by which a child process can read it."""
    descriptor, name = tempfile.mkstemp(dir=PRIVATE)
    Path(name).unlink()
    os.set_inheritable(descriptor, True)
    os.write(descriptor, text.encode())
    return f"/proc/self/fd/{descriptor}"


def main(secret: str, *arguments: str) -> None:
    try:
        argv = command(Login.from_api(secret), list(arguments))
    except Refusal as refusal:
        sys.exit(str(refusal))
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    variables = os.environ | {"LC_ALL": "C.UTF-8", "MYSQL_HISTFILE": os.devnull}
    if sys.stdin.isatty():
        os.execvpe(argv[0], argv, variables)
    sys.exit(_run_script(argv, variables))


def _run_script(argv: list[str], variables: dict[str, str]) -> int:
    """Run the client, and explain the error that a dump gets when it tries to turn the binlog off."""
    with subprocess.Popen(argv, env=variables, stderr=subprocess.PIPE, close_fds=False) as client:
        for line in client.stderr or ():
            sys.stderr.buffer.write(line)
            if line.startswith(b"ERROR 1227") and b"SESSION_VARIABLES_ADMIN" in line:
                sys.stderr.buffer.write(
                    b"Load a dump with `pilotage import`, adding --seed for seed: Manual.\n"
                )
            sys.stderr.buffer.flush()
    return client.returncode if client.returncode >= 0 else 128 - client.returncode


if __name__ == "__main__":
    with stdin.discarded():
        main(*sys.argv[1:])
