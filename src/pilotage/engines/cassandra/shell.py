"""`pilotage connect`, inside a member's pod: run `cqlsh`, logged in with the named Secret."""

import os
import signal
import subprocess
import sys
import tempfile
from pathlib import Path

from pilotage.api.pod import PRIVATE, RUNTIME
from pilotage.client import stdin
from pilotage.client.login import Login
from pilotage.errors import Refusal


def credentials(login: Login) -> str:
    """Return the text of cqlsh's credentials file."""
    for value in (login.username, login.password):
        if value != value.strip() or not value.isprintable():
            raise Refusal(
                "cqlsh cannot read a name or password with a control character, or a space at its end."
            )
    return f"[PlainTextAuthProvider]\nusername = {login.username}\npassword = {login.password}\n"


def run(login: Login, arguments: tuple[str, ...]) -> int:
    """Run cqlsh, and return its exit status.

    Its home directory is in memory and is removed afterwards, with the password and the history.
    """
    with tempfile.TemporaryDirectory(dir=PRIVATE) as name:
        secret = Path(name, "credentials")
        authority = Path(name, "ca.crt")
        secret.touch(0o600)
        secret.write_text(credentials(login))
        authority.write_text(login.authority or Path(RUNTIME, "ssl/cert.pem").read_text())
        Path(name, ".cassandra").mkdir()
        environment = os.environ | {"HOME": name, "SSL_CERTFILE": str(authority), "SSL_VALIDATE": "true"}
        environment |= {"CQLSH_HOST": os.environ["PILOTAGE_POD_IP"], "CQLSH_PORT": str(login.port)}
        keyspace = [f"--keyspace={login.database}"] if login.database else []
        argv = ["cqlsh", "--ssl", f"--credentials={secret}", *keyspace, *arguments]
        signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C is for cqlsh.
        return subprocess.run(argv, env=environment, check=False).returncode


def main(secret: str, *arguments: str) -> None:
    try:
        sys.exit(run(Login.from_api(secret), arguments))
    except Refusal as refusal:
        sys.exit(str(refusal))


if __name__ == "__main__":
    with stdin.discarded():
        main(*sys.argv[1:])
