"""The server's process: when it starts, and with what.

Invariant: it is given the first masters only while its orders have them, which ends when a UUID is on record.
"""

import logging
import os
import re
import time
from pathlib import Path

from pilotage.api import units
from pilotage.engines.search.flavours import ELASTICSEARCH, Flavour
from pilotage.engines.search.orders import Orders, Setup
from pilotage.engines.search.pilot import files, plugins, tools, workload_identity
from pilotage.engines.search.pilot.http import Api
from pilotage.engines.search.pilot.keystore import Keystore
from pilotage.engines.search.pilot.reform import Reformer
from pilotage.engines.search.pilot.security import Security
from pilotage.engines.search.pilot.truststore import Truststore
from pilotage.errors import Refusal
from pilotage.pilot.run import PilotContext
from pilotage.pilot.supervisor import Supervisor

log = logging.getLogger(__name__)

STOP_TIMEOUT = 100.0  # For a clean stop, within the pod's grace period.
JOIN_GRACE = 60.0
_COMPLAINT = re.compile(
    r"(?:^ERROR|Exception|Error|^\[1\]|failure \[1\] of \[\d+\]): (.+)|^(Unrecognized .+)"
)
# A master-eligible server logs this every ten seconds while it has no master. No API tells it then.
_ACCEPTED = re.compile(r"last-accepted version ([0-9]+) in term ([0-9]+)")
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

    def __init__(self, context: PilotContext, api: Api, flavour: Flavour, security: Security) -> None:
        self._context = context
        self.flavour = flavour
        self._security = security
        self._bootstrap: tuple[str, ...] = ()
        self._outdated_since: float | None = None
        self.process = Supervisor(context.children, self._read_log_line, context.resource.problems)
        self.setup = Setup()
        self.accepted: tuple[int, int] | None = None  # See `Report.accepted`.
        self.runs = 0
        self._home = Path(flavour.home)
        self._version = self._image_version()
        self._mounted = files.Mounted(flavour)
        self._env = {f"{flavour.env_prefix}_PATH_CONF": str(files.CONFIG), "HOME": "/tmp"}
        reloadable = [pattern for pattern, since in flavour.reloadable.items() if self._version >= since]
        self.keystore = Keystore(context, api, self.tool, reloadable)
        self.truststore = Truststore(context.children, flavour)
        self.reformer = Reformer(Path(flavour.data), self._node_tool)

    @property
    def local(self) -> str:
        """The query that has the server answer from its own state. Elasticsearch 9 always does, and deprecates it."""
        return "" if self.flavour is ELASTICSEARCH and self._version >= (9,) else "local=true"

    def has(self, plugin: str) -> bool:
        """Return whether the server has this plugin or module."""
        return any((self._home / folder / plugin).is_dir() for folder in ("plugins", "modules"))

    async def tool(self, name: str, *arguments: str) -> str:
        """Run one of the server's own programs, and return why it failed, or ""."""
        return await tools.run(self._context.children, [self._program(name), *arguments], self._env)

    async def _node_tool(self, command: str) -> str:
        """Run the tool for a stopped server's volume, and answer its question. It loads the whole cluster state."""
        variable = self.flavour.tool_options
        options = f"{os.environ.get(variable, '')} -Xmx{files.heap(self._context.environment.memory)}m"
        argv = ["sh", "-c", 'echo y | "$@"', "sh", self._program("node"), command]
        return await tools.run(self._context.children, argv, self._env | {variable: options})

    def _program(self, name: str) -> str:
        return str(self._home / "bin" / f"{self.flavour.name}-{name}")

    async def ensure_running(self, orders: Orders) -> None:
        """Start the server if it is down. One that has not joined is restarted at once for new settings."""
        process = self.process
        if not (process.running and process.up) and (
            orders.setup != self.setup or self.keystore.stale or self._bootstrap_is_stale(orders)
        ):
            await process.stop(STOP_TIMEOUT)
            process.reset_failures()
            self.keystore.forget()
            self.setup = orders.setup
            self._bootstrap = ()
            self._outdated_since = None
        if process.may_start and orders.zone:
            try:
                await self._start(orders)
            except (plugins.Failure, Refusal, OSError) as error:
                process.fail(str(error))
        elif process.running:
            files.refresh(self._context.environment, orders)
            try:
                self._mounted.copy_changes()
                workload_identity.copy_tokens()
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
        flavour = self.flavour
        environment = self._context.environment
        self.setup, self._bootstrap = orders.setup, orders.bootstrap
        self.accepted = None
        self._require_readable_image()
        async with self.keystore.lock:
            files.prepare(flavour, environment)
            self.truststore.reset()
            values = self._security.prepare(self._version) | files.settings(flavour, environment, orders)
            files.write_yaml(f"{flavour.name}.yml", values)
            files.refresh(environment, orders)
            home = await plugins.provide(self._context.children, flavour, orders.setup.plugins, self._env)
            self._home = home
            await self.keystore.fill(orders.secure_settings)
            workload_identity.copy_tokens()
            if flavour is not ELASTICSEARCH and self.has(
                "repository-s3"
            ):  # Only the plugin knows the setting.
                identity = workload_identity.opensearch_settings(self.keystore.names)
                files.write_yaml(f"{flavour.name}.yml", identity | values)
        if reform := self.reformer.due(orders, joined=""):
            await self.reformer.carry_out(reform)
        self.runs += 1
        log.info("Starting %s%s", flavour.title, " as one of the first masters" if self._bootstrap else "")
        variables = workload_identity.variables() | {f"{flavour.env_prefix}_HOME": str(home)}
        self.process.start([str(home / "bin" / flavour.name)], self._env | variables)

    def _require_readable_image(self) -> None:
        home = Path(self.flavour.home)
        if home.is_dir() and not os.access(home, os.R_OK | os.X_OK):
            raise Refusal(
                f"only the UID {home.stat().st_uid} may read {home} in this image, and the pod runs as {os.getuid()}. "
                "Run it as that user, or give an image whose files the group 0 may read"
            )

    def _read_log_line(self, line: str) -> str:
        if found := _ACCEPTED.search(line):
            self.accepted = int(found[2]), int(found[1])
        return complaint(line)

    def _image_version(self) -> tuple[int, ...]:
        jars = Path(self.flavour.home, "lib").glob(f"{self.flavour.name}-[0-9]*.jar")
        return max((units.version(jar.stem.partition("-")[2]) for jar in jars), default=())
