"""`pilotage connect --superuser`: the command that opens a shell with full rights in a member's container."""

from collections.abc import Sequence

from pilotage.client.engine import MEMBER_PYTHON
from pilotage.engines.mysql import names

# In the command, so that a pod of an earlier release, which lacks this module, says why it cannot run it.
_PROGRAM = """\
import os, signal, subprocess, sys
file, *arguments = sys.argv[1:]
if not os.path.exists(file):
    sys.exit("This member has no superuser: its mysqld has not started, or its pod is from an earlier release.")
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
variables = os.environ | {"LC_ALL": "C.UTF-8", "MYSQL_HISTFILE": os.devnull}
argv = ["mysql", "--defaults-file=" + file, *arguments]
if sys.stdin.isatty():
    os.execvpe("mysql", argv, variables)
from pilotage.client import stdin
with stdin.discarded():
    status = subprocess.call(argv, env=variables)
    sys.exit(status if status >= 0 else 128 - status)
"""


def shell(arguments: Sequence[str]) -> list[str]:
    """Return the command that runs `mysql` as the superuser, with these arguments."""
    return [*MEMBER_PYTHON, "-c", _PROGRAM, names.SUPERUSER_FILE, *arguments]
