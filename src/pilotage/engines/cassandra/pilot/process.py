"""The server as a process: starting it, keeping its files current, and stopping it cleanly."""

import contextlib
import logging
import os
import re

from pilotage.api.pilot import SecretRevision
from pilotage.engines.cassandra.launch import Launch
from pilotage.engines.cassandra.orders import Orders
from pilotage.engines.cassandra.pilot import conf
from pilotage.engines.cassandra.pilot.jolokia import JmxError
from pilotage.engines.cassandra.pilot.server import GOSSIPER, MESSAGING, Facts, Server
from pilotage.pilot.run import PilotContext
from pilotage.pilot.supervisor import Supervisor

log = logging.getLogger(__name__)

# Together they fit in the pod's grace period.
DRAIN, PATIENCE = 80.0, 25.0
_COMPLAINT = re.compile(
    r"encountered during startup: (.+)|^((?:Error|Unrecognized|Invalid|Exception in thread .main)\b.*)"
)


class Process:
    def __init__(self, context: PilotContext, server: Server, password: str) -> None:
        self._context, self._server = context, server
        self._conf = conf.Conf(context.environment.pod_ip, password)
        self.supervisor = Supervisor(context.children, self._complaint, context.resource.problems)
        self.orders = Orders()
        """Those that it was last started with."""
        self.address_taken = self.join_failed = False
        self._seeds: tuple[str, ...] = ()
        self._seeds_read = self._serving = False
        self._keys: SecretRevision | None = None

    def start(self, orders: Orders, launch: Launch) -> None:
        log.info("Starting Cassandra with the seeds %s", ", ".join(launch.seeds))
        self.orders, self._seeds, self._seeds_read, self._serving = orders, launch.seeds, True, orders.serve
        self.join_failed, self._keys = False, self._context.certificates.loaded
        try:
            self._conf.prepare(orders, launch)
        except OSError as error:
            self.supervisor.fail(
                f"{error.filename} cannot be used ({error.strerror}): is this the right image?"
            )
            return
        variables = conf.variables(
            self._context.environment.memory, orders, launch, os.environ.get("JVM_EXTRA_OPTS", "")
        )
        self.supervisor.start(["cassandra", "-f"], variables)

    def reseed(self, launch: Launch) -> None:
        if launch.seeds != self._seeds:
            self._conf.write_settings(self.orders, launch)
            self._seeds, self._seeds_read = launch.seeds, False

    async def rekey(self, facts: Facts) -> None:
        """Also while it joins or leaves, which may outlast a certificate."""
        keys = self._context.certificates.loaded
        if self.supervisor.running and keys != self._keys:
            if facts.sight.mode in ("", "STARTING"):
                return
            self._conf.write_keys()
            try:
                await self._server.do("reloadSslCertificates", bean=MESSAGING)
            except JmxError as error:
                return log.warning("The server does not take up its certificates: %s", error)
            self._keys = keys
        self._context.resource.report_tls(keys.revision if keys else "")

    async def tend(self, facts: Facts, serve: bool) -> None:
        """For a node that is normal."""
        if not self._seeds_read:
            await self._server.do("reloadSeeds", bean=GOSSIPER)
            self._seeds_read = True
        # One that was started to serve opens its port by itself, once it has reached its peers.
        if serve != self._serving and (serve or facts.serves):
            await self._server.do("startNativeTransport" if serve else "stopNativeTransport()")
            self._serving = serve

    async def stop(self, drain: bool) -> None:
        """A drain flushes every table, so that the next start replays no commit log."""
        if drain and self.supervisor.running:
            log.info("Draining")
            with contextlib.suppress(JmxError):
                await self._server.do("drain", timeout=DRAIN)
        await self.supervisor.stop(PATIENCE)

    def _complaint(self, line: str) -> str:
        # After this the server stays up, out of the ring, until a person tells it to resume.
        self.join_failed |= "Some data streaming failed" in line
        found = _COMPLAINT.search(line)
        cause = (found[1] or found[2]) if found else ""
        self.address_taken |= bool(re.match(r"A node with address .* already exists", cause))
        return cause
