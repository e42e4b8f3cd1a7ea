"""The server's process: when it starts, and with what.

Invariant: it is given the first masters only while its orders have them, which ends when a UUID is on record.
"""

import logging
import re
import time
from pathlib import Path

from pilotage.api import units
from pilotage.engines.search.flavours import ELASTICSEARCH, Flavour
from pilotage.engines.search.orders import Orders, Setup
from pilotage.engines.search.pilot import files, plugins, tools
from pilotage.engines.search.pilot.security import Security
from pilotage.engines.search.settings import AWARENESS
from pilotage.pilot.run import PilotContext
from pilotage.pilot.supervisor import Supervisor

log = logging.getLogger(__name__)

STOP_TIMEOUT = 100.0  # For a clean stop, within the pod's grace period.
JOIN_GRACE = 60.0
_COMPLAINT = re.compile(
    r"(?:^ERROR|Exception|Error|^\[1\]|failure \[1\] of \[\d+\]): (.+)|^(Unrecognized .+)"
)
_UNINFORMATIVE = (
    "did not exit normally",
    "died while starting",
    "Could not create the Java",
    "A fatal exception",
)


def complaint(line: str) -> str:
    """Return the error in a line of the server's log, or "". Of a stack trace, the innermost cause comes
    last.
    """
    match = _COMPLAINT.search(line)
    if not match or any(phrase in line for phrase in _UNINFORMATIVE):
        return ""
    return (match[1] or match[2]).partition("\\n")[0].strip()


class Server:
    """Configures and starts the server's process. `runs` counts its starts."""

    def __init__(self, context: PilotContext, flavour: Flavour, security: Security) -> None:
        self._context = context
        self._flavour = flavour
        self._security = security
        self._bootstrap: tuple[str, ...] = ()
        self._outdated_since: float | None = None
        self.process = Supervisor(context.children, complaint, context.resource.problems)
        self.setup = Setup()
        self.awareness = ""
        self.runs = 0
        self._home = Path(flavour.home)
        self._version = self._image_version()
        self._mounted = files.Mounted(flavour)
        self._env = {f"{flavour.env_prefix}_PATH_CONF": str(files.CONFIG), "HOME": "/tmp"}

    @property
    def local(self) -> str:
        """The query that has the server answer from its own state. Elasticsearch 9 always does, and deprecates it."""
        return "" if self._flavour is ELASTICSEARCH and self._version >= (9,) else "local=true"

    def has(self, plugin: str) -> bool:
        """Return whether the server has this plugin or module."""
        return any((self._home / folder / plugin).is_dir() for folder in ("plugins", "modules"))

    async def tool(self, name: str, *arguments: str) -> str:
        """Run one of the server's own programs, and return why it failed, or ""."""
        program = self._home / "bin" / f"{self._flavour.name}-{name}"
        return await tools.run(self._context.children, [str(program), *arguments], self._env)

    async def ensure_running(self, orders: Orders) -> None:
        """Start the server if it is down. One that has not joined is restarted at once for new settings."""
        process = self.process
        if not (process.running and process.up) and (
            orders.setup != self.setup or self._bootstrap_is_stale(orders)
        ):
            await process.stop(STOP_TIMEOUT)
            process.reset_failures()
            self.setup = orders.setup
            self._bootstrap = ()
            self._outdated_since = None
        if process.may_start and orders.zone:
            try:
                await self._start(orders)
            except (plugins.Failure, OSError) as error:
                process.fail(str(error))
        elif process.running:
            files.refresh(self._context.environment, orders)
            try:
                self._mounted.copy_changes()
            except OSError as error:  # The kubelet is replacing them just now.
                log.info("The mounted files are copied next time: %s", error)

    def _bootstrap_is_stale(self, orders: Orders) -> bool:
        """Return whether the server must restart to forget an old list of first masters.

        With that list it could form a second cluster, together with members whose volumes are empty.
        """
        if not self.process.running or self._bootstrap == orders.bootstrap:
            return False
        self._outdated_since = self._outdated_since or time.monotonic()
        return not orders.uuid or time.monotonic() - self._outdated_since > JOIN_GRACE

    async def _start(self, orders: Orders) -> None:
        flavour = self._flavour
        environment = self._context.environment
        self.setup, self._bootstrap = orders.setup, orders.bootstrap
        values = files.settings(flavour, environment, orders)
        attributes = values[AWARENESS]
        self.awareness = ",".join(attributes) if isinstance(attributes, tuple) else str(attributes)
        files.prepare(flavour, environment)
        files.write_yaml(f"{flavour.name}.yml", self._security.prepare(self._version) | values)
        files.refresh(environment, orders)
        home = await plugins.provide(self._context.children, flavour, orders.setup.plugins, self._env)
        self._home = home
        self.runs += 1
        log.info("Starting %s%s", flavour.title, " as one of the first masters" if self._bootstrap else "")
        self.process.start(
            [str(home / "bin" / flavour.name)], self._env | {f"{flavour.env_prefix}_HOME": str(home)}
        )

    def _image_version(self) -> tuple[int, ...]:
        jars = Path(self._flavour.home, "lib").glob(f"{self._flavour.name}-[0-9]*.jar")
        return max((units.version(jar.stem.partition("-")[2]) for jar in jars), default=())
