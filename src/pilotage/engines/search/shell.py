"""`pilotage connect`, inside a member's pod: send requests, logged in with the named Secret.

The servers have no shell of their own. Only their answers go to stdout.
"""

import signal
import sys
from collections.abc import Sequence

from pilotage.client import stdin
from pilotage.engines.search.login import FAILURES, Login
from pilotage.errors import Refusal

METHODS = ("GET", "HEAD", "PUT", "POST", "PATCH", "DELETE")
USAGE = "A request is METHOD PATH [BODY], such as GET /_cat/nodes?v."
TIMEOUT = 24 * 3600  # A request may wait for a snapshot, or a merge.


class Misuse(Refusal):
    """A request is not of the form METHOD PATH [BODY]."""


def send(login: Login, words: Sequence[str], piped: bool = False) -> None:
    """Send the request METHOD PATH [BODY], and print the answer.

    With `piped`, a BODY of `-` is stdin, and so is the missing BODY of a method that takes one.
    """
    if len(words) not in (2, 3) or (method := words[0].upper()) not in METHODS:
        raise Misuse(USAGE)
    path, body = words[1], "".join(words[2:]).encode(errors="surrogateescape")
    if piped and (body == b"-" or (len(words) == 2 and method.startswith("P"))):
        body = sys.stdin.buffer.read()
    if body := body.strip():
        body += b"\n"  # The bulk API insists on it.
    try:
        with login.connect(connect_timeout=10, timeout=TIMEOUT) as connection:
            response = connection.exchange(method, path, body)
            answer = response.read()
    except FAILURES as error:
        raise Refusal(f"{login.host} did not answer: {error}.") from error
    sys.stdout.buffer.write(answer + b"\n" if answer and not answer.endswith(b"\n") else answer)
    sys.stdout.buffer.flush()
    if response.status >= 300:
        raise Refusal(f"{method} {path}: {response.status} {response.reason}")


def _run_line(login: Login, line: str) -> None:
    if line.strip() and not line.lstrip().startswith("#"):
        send(login, line.strip().split(maxsplit=2))


def _prompt(login: Login) -> None:
    print(f"{USAGE} Ctrl-D leaves.", file=sys.stderr)
    while True:
        try:
            line = input(f"{login.username}@{login.host.partition('.')[0]}> ")
            if line.strip() in ("exit", "quit"):
                return
            _run_line(login, line)
        except Refusal as refusal:
            print(refusal, file=sys.stderr)
        except KeyboardInterrupt:
            print()
        except EOFError:
            print()
            return


def run(login: Login, arguments: Sequence[str]) -> None:
    """Send the request in `arguments`, or else those on stdin. A script ends at its first failure."""
    if arguments:
        send(login, arguments, piped=True)
    elif sys.stdin.isatty():
        _prompt(login)
    else:
        for line in sys.stdin.buffer:
            _run_line(login, line.decode(errors="surrogateescape"))


def main(secret: str, *arguments: str) -> None:
    try:
        run(Login.from_api(secret), arguments)
    except Refusal as refusal:
        print(refusal, file=sys.stderr)
        sys.exit(2 if isinstance(refusal, Misuse) else 1)
    except BrokenPipeError:
        sys.exit(128 + signal.SIGPIPE)


if __name__ == "__main__":
    with stdin.discarded():
        main(*sys.argv[1:])
