"""The server as a process: starting it, keeping its files current, and stopping it cleanly."""

import contextlib
import logging
import os
import re

import msgspec

from pilotage.api.pilot import SecretRevision
from pilotage.api.schema import Json
from pilotage.engines.cassandra import dynamic, settings
from pilotage.engines.cassandra.launch import Launch
from pilotage.engines.cassandra.orders import Orders
from pilotage.engines.cassandra.pilot import conf
from pilotage.engines.cassandra.pilot.jolokia import JmxError
from pilotage.engines.cassandra.pilot.server import GOSSIPER, MESSAGING, Facts, Server
from pilotage.pilot.run import PilotContext
from pilotage.pilot.supervisor import Supervisor

log = logging.getLogger(__name__)

# Seconds. Together they fit in the pod's grace period.
DRAIN_TIMEOUT = 80.0
STOP_TIMEOUT = 25.0
_STARTUP_ERROR = re.compile(
    r"encountered during startup: (.+)|^((?:Error|Unrecognized|Invalid|Exception in thread .main)\b.*)"
)


class Process:
    """The server's process, and what it was started with."""

    def __init__(self, context: PilotContext, server: Server, password: str) -> None:
        self._context = context
        self._server = server
        self._conf = conf.Conf(context.environment.pod_ip, password)
        self.supervisor = Supervisor(context.children, self._read_log_line, context.resource.problems)
        self.orders = Orders()
        """The orders that it was last started with, but with the settings that it has taken since."""
        self.address_taken = self.join_failed = False
        self._launch: Launch | None = None
        self._offered = ""  # The revision of the last settings that this run was offered.
        self._seeds_read = self._serving = False
        self._certificates: SecretRevision | None = None

    def start(self, orders: Orders, launch: Launch) -> None:
        """Write the configuration, and start the server."""
        log.info("Starting Cassandra with the seeds %s", ", ".join(launch.seeds))
        self.orders = orders
        self._launch = launch
        self._offered = orders.revision
        self._seeds_read = True
        self._serving = False
        self.join_failed = False
        self._certificates = self._context.certificates.loaded
        try:
            self._conf.prepare(orders, launch)
        except OSError as error:
            self.supervisor.fail(
                f"{error.filename} cannot be used ({error.strerror}): is this the right image?"
            )
            return
        variables = conf.variables(self._context.environment.memory, orders, launch, os.environ)
        self.supervisor.start(["cassandra", "-f"], variables)

    def update_seeds(self, launch: Launch) -> None:
        """Write new seeds to cassandra.yaml. `apply_changes` has the server read them."""
        if not self._launch or launch.seeds != self._launch.seeds:
            self._conf.write_settings(self.orders, launch)
            self._launch = launch
            self._seeds_read = False

    async def take_settings(self, orders: Orders) -> None:
        """Set the ordered settings that a normal server can take while it runs. Each revision is tried once."""
        if orders.revision == self._offered:
            return
        self._offered = orders.revision
        running, wanted = self.orders.settings, orders.settings
        changed = dynamic.differing(running, wanted)
        taken = [name for name in changed if await self._set(name, settings.over(self._conf.stock, wanted))]
        now = dynamic.taking(running, wanted, taken)
        revision = orders.revision if now == wanted else f"part of {orders.revision}"
        self.orders = msgspec.structs.replace(self.orders, settings=now, revision=revision)

    async def _set(self, name: str, config: Json) -> bool:
        """Set one setting through JMX, and return whether the server took it."""
        if (value := dynamic.attribute_value(name, config)) is None:
            return False
        attribute = dynamic.ATTRIBUTES[name]
        try:
            await self._server.set(attribute.bean, attribute.name, value)
        except JmxError as error:
            log.warning("The server does not take %s while it runs: %s", name, error)
            return False
        log.info("Set %s with no restart", name)
        return True

    async def reload_certificates(self, facts: Facts) -> None:
        """Have the server load new certificates, even while it joins or leaves, which may outlast one."""
        loaded = self._context.certificates.loaded
        if self.supervisor.running and loaded != self._certificates:
            if facts.sight.mode in ("", "STARTING"):
                return
            self._conf.write_keys()
            try:
                await self._server.execute("reloadSslCertificates", bean=MESSAGING)
            except JmxError as error:
                log.warning("The server cannot load its new certificates: %s", error)
                return
            self._certificates = loaded
        self._context.resource.report_tls(loaded.revision if loaded else "")

    async def apply_changes(self, serve: bool) -> None:
        """Have a normal server read its new seeds, and open or close its port for clients."""
        if not self._seeds_read:
            await self._server.execute("reloadSeeds", bean=GOSSIPER)
            self._seeds_read = True
        if serve != self._serving:
            await self._server.execute("startNativeTransport" if serve else "stopNativeTransport()")
            self._serving = serve

    async def stop(self, drain: bool) -> None:
        """Stop the server.

        A drain first flushes every table, so that the next start replays no commit log.
        """
        if drain and self.supervisor.running:
            log.info("Draining")
            with contextlib.suppress(JmxError):
                await self._server.execute("drain", timeout=DRAIN_TIMEOUT)
        await self.supervisor.stop(STOP_TIMEOUT)

    def _read_log_line(self, line: str) -> str:
        """Return the startup error in a log line, if any, and note a failed join or a taken address."""
        # After this the server stays up, out of the ring, until a person tells it to resume.
        if "Some data streaming failed" in line:
            self.join_failed = True
        found = _STARTUP_ERROR.search(line)
        if not found:
            return ""
        cause = found[1] or found[2]
        if re.match(r"A node with address .* already exists", cause):
            self.address_taken = True
        return cause
