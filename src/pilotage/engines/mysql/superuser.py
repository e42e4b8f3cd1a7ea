"""`pilotage connect --superuser`: the command that opens a shell with full rights in a member's container."""

from collections.abc import Sequence

from pilotage.client.engine import MEMBER_PYTHON
from pilotage.engines.mysql import names

# Whole in the command, so that it needs neither the Kubernetes API nor a pilot of this release.
_PROGRAM = """\
import os, signal, sys
file, *arguments = sys.argv[1:]
if not os.path.exists(file):
    sys.exit("This member has no superuser: its mysqld has not started, or its pod is from an earlier release.")
signal.signal(signal.SIGPIPE, signal.SIG_DFL)
variables = os.environ | {"LC_ALL": "C.UTF-8", "MYSQL_HISTFILE": os.devnull}
os.execvpe("mysql", ["mysql", "--defaults-file=" + file, *arguments], variables)
"""


def shell(arguments: Sequence[str]) -> list[str]:
    """Return the command that runs `mysql` as the superuser, with these arguments."""
    return [*MEMBER_PYTHON, "-S", "-c", _PROGRAM, names.SUPERUSER_FILE, *arguments]
