"""What the command line needs from an engine."""

import re
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from pilotage.api.pod import RUNTIME
from pilotage.api.schema import Json
from pilotage.errors import Refusal

if TYPE_CHECKING:
    from pilotage.kube.client import Kube

MEMBER_PYTHON = (f"{RUNTIME}/bin/python3", "-I")
IMAGE_PYTHON = ("/opt/pilotage/runtime/bin/python3", "-I")
ADMIN = "admin"
# This script is passed whole in the command, so that it works whichever release of the pilot the pod has.
KILL = """\
import contextlib, os, pathlib, sys
killed = 0
for process in pathlib.Path("/proc").glob("[0-9]*"):
    with contextlib.suppress(OSError):
        if (process / "comm").read_text() == sys.argv[1] + "\\n":
            os.kill(int(process.name), 9)
            killed += 1
sys.exit(0 if killed else f"no {sys.argv[1]} is running")
"""


class Client:
    """An engine as seen from outside its pods. The defaults suit node pools with no primary.

    An engine's `client` module subclasses this. Beside it,
    the module `shell` is run in a member with a Secret's name and the user's arguments, and the
    module `ledger` in a drill's pod with the folder of the admin's Secret.
    """

    name: str  # In the label pilotage.dev/engine, and of the server's container.
    infix: str  # What follows the cluster's name in the names of its objects.
    process: str  # The server, as /proc/PID/comm has it.
    operations: tuple[str, ...] = ("restart", "replace", "rotate")
    has_primary = False
    highlights: tuple[str, ...] = ()  # The fields of a cluster's status that `status` adds to its headline.

    async def primary(self, kube: "Kube", namespace: str, name: str) -> tuple[str, str]:
        """Return the pod that clients reach, and a token that changes with every election."""
        return "", ""

    def victim(self, cluster: Any) -> str:
        """Return the member that a drill fails where there is no primary. "" means the last one."""
        return ""

    def failover_seconds(self, cluster: Any) -> float:
        """Return how long the cluster waits for a silent primary before it replaces it."""
        return 0

    def clusters_of(self, pod: str) -> list[str]:
        """Return the names of the clusters that a pod with this name could belong to."""
        marks = re.finditer(rf"(?<=.)(?=-{self.infix}-.+-[0-9]+$)", pod)
        return [pod[: mark.start()] for mark in marks]

    def credentials(self, cluster: Any, user: str | None) -> str:
        """Return the name of a user's Secret, or of the administrator's."""
        name = cluster.metadata.name
        base = f"{name}-{self.infix}"
        secrets = {ADMIN: f"{base}-{ADMIN}"} | {
            account.name: account.secret(base) for account in cluster.spec.users
        }
        if user is not None and user not in secrets:
            raise Refusal(f"{name} has no user {user!r}: it has {', '.join(map(repr, secrets))}.")
        return str(secrets[user or ADMIN])

    def shell(self, secret: str, arguments: Sequence[str]) -> list[str]:
        """Return the command that opens a logged-in shell in a member's container."""
        return [*MEMBER_PYTHON, "-m", self._module("shell"), secret, *arguments]

    def prompts(self, arguments: Sequence[str]) -> bool:
        """Whether the shell, given these arguments, may want what is typed at a terminal."""
        return True

    def crash(self) -> list[str]:
        """Return the command that kills the server in a member's container."""
        return [*MEMBER_PYTHON, "-S", "-c", KILL, self.process]

    def writers(self, credentials_folder: str) -> list[str]:
        """Return the command that runs a drill's writers in the pilot image."""
        return [*IMAGE_PYTHON, "-m", self._module("ledger"), credentials_folder]

    def columns(self, report: Json) -> Json:
        """Return more columns for a member in `pilotage status`, by their lower-case titles."""
        return {}

    def notes(self, report: Json) -> list[str]:
        """Return the sentences that `pilotage status` prints about a member's report."""
        return []

    def holdings(self, report: Json) -> Json:
        """Return what a member holds, by which a person picks the one to recover from."""
        return {}

    def _module(self, name: str) -> str:
        return f"{type(self).__module__.rpartition('.')[0]}.{name}"
