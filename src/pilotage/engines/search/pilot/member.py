"""The pilot of one search node: runs the server, watches it, and reports.

Invariant: a node is ready for clients only in the cluster whose UUID is on record.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable

import msgspec

from pilotage.api import search
from pilotage.api.pilot import PilotStatus
from pilotage.api.schema import as_json
from pilotage.backup.pilot.runner import BackupRunner
from pilotage.engines.search import flavours
from pilotage.engines.search.orders import GREEN, Orders, Report, Survey
from pilotage.engines.search.pilot import metrics, server, sign_on
from pilotage.engines.search.pilot.accounts import Accounts
from pilotage.engines.search.pilot.backup import Snapshots
from pilotage.engines.search.pilot.coordinator import Coordinator
from pilotage.engines.search.pilot.file_realm import FileRealm
from pilotage.engines.search.pilot.http import OVERLOADED, Api, Error
from pilotage.engines.search.pilot.keyring import Keyring
from pilotage.engines.search.pilot.keys import CertificateCheck
from pilotage.engines.search.pilot.overrides import Overrides
from pilotage.engines.search.pilot.registry import Registry
from pilotage.engines.search.pilot.remotes import Remotes
from pilotage.engines.search.pilot.restore import Restorer
from pilotage.engines.search.pilot.security_plugin import SecurityPlugin
from pilotage.errors import Refusal
from pilotage.kube.client import ApiError
from pilotage.pilot.run import PilotContext
from pilotage.pilot.wakeup import Wakeup
from pilotage.telemetry.figures import Source

log = logging.getLogger(__name__)

BUSY, IDLE = 0.25, 2.0  # Seconds between two rounds of a job.
SECRETS = 10.0  # No watch covers the user's own.
NO_UUID = "_na_"
NO_STATE = (
    "state not recovered"  # How Elasticsearch refuses to show its state, until it has first had a master.
)


class SearchPilot:
    """Runs a search pilot's jobs side by side, and reports after each round of any of them."""

    def __init__(self, context: PilotContext) -> None:
        self._context = context
        self._api = Api()
        self._orders = msgspec.convert(context.pilot.spec.orders, Orders)
        self._flavour = flavours.BY_NAME[self._orders.flavour]
        elastic = self._flavour is flavours.ELASTICSEARCH
        self._security = (FileRealm if elastic else SecurityPlugin)(self._api)
        self._sign_on = (sign_on.Elasticsearch if elastic else sign_on.OpenSearch)(self._api)
        self._server = server.Server(context, self._api, self._flavour, self._security)
        self._accounts = Accounts(context, self._security)
        self._coordinator = Coordinator(self._api, has_tiers=elastic)
        self._remotes = Remotes(self._api)
        self._overrides = Overrides(self._api)
        salt = context.environment.cluster_id
        base = self._flavour.base(context.environment.cluster)
        registry = Registry(self._api, self._flavour, salt)
        self._backup_runner = BackupRunner(
            context, base, Snapshots(self._api, registry, lambda: self._elected)
        )
        self._keyring = Keyring(self._server, self._backup_runner, salt)
        self._restorer = Restorer(self._api, registry, self._backup_runner, lambda: self._elected)
        self._wakeups: list[Wakeup] = []
        self._survey: Survey | None = None
        self._version = self._uuid = self._master = self._last_error = ""
        self._answers = self._security_ready = self._accounts_applied = self._stopping = False
        self._generation = context.pilot.metadata.generation
        self._observed_generation = 0

    def metrics(self) -> list[Source]:
        return metrics.sources(self._api, self._server, lambda: self._elected)

    async def run(self) -> None:
        """Follow the orders until the pod is deleted, and then stop the server."""
        async with asyncio.TaskGroup() as group:
            jobs = (
                self._supervise,
                self._watch_server,
                self._sync_accounts,
                self._steer,
                self._sync_sign_on,
                self._sync_remotes,
                self._sync_overrides,
                self._sync_secure_settings,
                self._sync_store_keys,
                self._restore,
                CertificateCheck(self._context, self._api, self._server.process).confirm,
            )
            tasks = [
                group.create_task(loop) for loop in (*map(self._repeat, jobs), self._backup_runner.run())
            ]
            while not self._context.leaving_since:
                pilot = self._context.pilot
                self._orders = msgspec.convert(pilot.spec.orders, Orders)
                self._generation = pilot.metadata.generation
                self._wake()
                await self._context.wakeup.wait()
            for task in tasks:
                task.cancel()
        await self._stop_server()

    async def _stop_server(self) -> None:
        """Leave the Service, and then stop the server."""
        self._stopping, self._survey = True, None
        self._report()
        await self._context.leave_service()
        await self._server.process.stop(server.STOP_TIMEOUT)
        self._stopping = self._answers = self._security_ready = False
        self._master = ""

    def _wake(self) -> None:
        for wakeup in self._wakeups:
            wakeup.notify()

    async def _repeat(self, job: Callable[[], Awaitable[float]]) -> None:
        """Run a job for ever. It returns the seconds until its next round, which a wakeup cuts short.

        Each job has its own loop, so that a slow answer to one holds up no other.
        """
        self._wakeups.append(wakeup := Wakeup())
        while True:
            pause = await job()
            self._report()
            await wakeup.wait(pause)

    @property
    def _elected(self) -> bool:
        return self._master == self._context.environment.pod and not self._in_foreign_cluster

    @property
    def _configures(self) -> bool:
        """Whether this pilot may change the cluster's settings now. A restore replaces them with its source's."""
        return self._elected and (not self._orders.restoring or bool(self._restorer.restored))

    @property
    def _in_foreign_cluster(self) -> bool:
        return bool(self._uuid and self._orders.uuid and self._uuid != self._orders.uuid)

    async def _supervise(self) -> float:
        orders, process = self._orders, self._server.process
        if (
            orders.restart
            and process.up
            and (orders.setup != self._server.setup or self._server.keystore.stale)
        ):
            log.info("Restarting the server for its new settings")
            await self._stop_server()
        elif process.running and self._reform_is_due():
            log.warning("Stopping the server, for a forced recovery")
            await self._stop_server()
        await self._server.ensure_running(self._orders)
        return 1.0

    def _reform_is_due(self) -> bool:
        try:
            return bool(self._server.reformer.due(self._orders, self._uuid if self._master else ""))
        except (Refusal, OSError):
            return True  # The next start fails, and says why.

    async def _watch_server(self) -> float:
        process = self._server.process
        before = (self._master, self._security_ready)
        try:
            if not process.running:
                raise Error(0, "")
            await self._read_cluster_state()
        except Error as error:
            if error.status == OVERLOADED and process.up:
                return IDLE / 2  # Out of the Service, it would only put its load on the others.
            self._answers = NO_STATE in str(error)
            self._master = ""
            self._last_error = str(error) if error.status else ""
            self._security_ready = self._security_ready and process.up
        if (self._master, self._security_ready) != before:
            self._wake()
        return IDLE / 2 if self._master and self._security_ready else BUSY

    async def _read_cluster_state(self) -> None:
        """Learn the elected master from the server, and on joining, the cluster's UUID and the version."""
        metric = f"{self._flavour.master}_node"
        wanted = f"cluster_uuid,{metric},nodes.*.name"
        query = "&".join(filter(None, (self._server.local, f"filter_path={wanted}")))
        state = await self._api.call("GET", f"/_cluster/state/{metric},nodes?{query}")
        master = state["nodes"].get(state.get(metric), {}).get("name", "")
        if master and state["cluster_uuid"] != NO_UUID and not self._server.process.up:
            own = await self._api.call("GET", "/_nodes/_local?filter_path=nodes.*.version")
            self._version = next(iter(own["nodes"].values()))["version"].partition("-")[0]
            self._uuid = state["cluster_uuid"]
            self._server.process.came_up()
            log.info("Joined the cluster %s, whose master is %s", self._uuid, master)
        self._answers = True
        self._master = master if self._server.process.up else ""
        if self._master:
            self._server.accepted = None
        if self._master and not self._security_ready:
            self._security_ready = await self._security.open()

    async def _sync_accounts(self) -> float:
        if self._security_ready and self._master:
            try:
                await self._accounts.sync(self._orders.accounts, self._elected)
                self._accounts_applied = True
            except (Error, ApiError) as error:
                log.warning("Cannot set up the users yet: %s", error)
        return IDLE

    async def _steer(self) -> float:
        steering = self._orders.steering
        survey = None
        try:
            # A restore that waits for a member is not ordered, and that member may have to be replaced.
            if self._configures or (self._elected and not self._orders.restore):
                survey = await self._coordinator.survey(steering, self._server.setup.settings)
            elif self._elected:
                survey = await self._coordinator.observe_only(steering, "no node can leave during a restore")
        except (Error, msgspec.ValidationError) as error:
            log.warning("Cannot survey the cluster: %s", error)
        self._survey = survey
        calm = survey and (survey.health == GREEN or survey.quiet) and not steering.hold
        if calm and steering.draining:
            return 1.0
        return IDLE if calm or not self._elected else 2 * BUSY

    async def _sync_sign_on(self) -> float:
        await self._sign_on.sync(self._orders, self._server.setup, self._configures and self._security_ready)
        return IDLE

    async def _sync_remotes(self) -> float:
        try:
            await self._remotes.sync(self._orders.remotes, self._configures)
        except Error as error:
            log.warning("Cannot set up the remote clusters yet: %s", error)
        return IDLE

    async def _sync_overrides(self) -> float:
        try:
            await self._overrides.sync(self._orders.overrides, self._configures)
        except Error as error:
            log.warning("Cannot try the new settings yet: %s", error)
        return IDLE

    async def _sync_secure_settings(self) -> float:
        keystore = self._server.keystore
        await keystore.sync(self._orders.secure_settings, self._security_ready and bool(self._master))
        return IDLE if keystore.problem else SECRETS

    async def _sync_store_keys(self) -> float:
        if self._security_ready and self._master:
            await self._keyring.sync(self._orders.stores)
        return IDLE

    async def _restore(self) -> float:
        if self._orders.restore and self._elected and not self._restorer.restored:
            await self._restorer.attempt(self._orders.restore)
            if self._restorer.restored:
                self._wake()
        return IDLE

    def _report(self) -> None:
        """Set the pod's readiness, and publish the Pilot's status."""
        process = self._server.process
        orders = self._orders
        running = process.running
        state, message = self._state(running)
        known = bool(self._uuid) and self._uuid == orders.uuid
        serves = process.up and self._answers and self._security_ready and self._accounts_applied and known
        self._context.ready = serves and not orders.restoring and not self._stopping
        keystore = self._server.keystore
        settled = (
            self._accounts.settled(orders.accounts, self._elected)
            and self._remotes.settled(orders.remotes, self._configures)
            and self._sign_on.settled(orders, self._configures)
            and keystore.sources == orders.secure_settings
        )
        if not serves or settled:
            self._observed_generation = self._generation
        refusing = (self._accounts, self._sign_on, self._remotes, self._overrides, keystore)
        report = Report(
            setup=self._server.setup.revision,
            started_with=self._server.setup if self._server.setup.revision else None,
            overridden=self._overrides.answer,
            up=process.up,
            uuid=self._uuid,
            master=self._master,
            survey=self._survey if self._elected else None,
            accepted=None if self._master else self._server.accepted,
            reformed=self._server.reformer.done,
            pending=next(filter(None, (part.refusal for part in refusing)), ""),
            keystore_stale=running and keystore.stale,
            keystore_problem=keystore.problem,
            unlocked=orders.restoring and self._keyring.tried(orders.stores),
            restored=self._restorer.restored if settled else "",
        )
        status = PilotStatus(
            observed_generation=self._observed_generation,
            role=self._role(),
            state=state,
            message=message,
            version=self._version,
            healthy=state == "Serving",
            failing=bool(process.failure),
            report=as_json(report),
        )
        self._context.resource.report(status)

    def _role(self) -> str:
        roles = self._server.setup.roles
        if search.votes(roles):
            return "master" if self._elected else "master-eligible"
        return "data" if search.holds_data(roles) else "coordinating"

    def _state(self, running: bool) -> tuple[str, str]:
        """Return the state and the message for the Pilot's status."""
        process = self._server.process
        orders = self._orders
        title = self._flavour.title
        if self._context.leaving_since:
            return "Stopping", f"{title} is shutting down."
        if self._stopping and not orders.reform:
            return "Restarting", f"{title} is restarting for its new settings."
        if process.failure:
            return "StartFailed", f"{title} does not start: {process.failure.rstrip('.')}."
        if orders.reform and (self._stopping or self._in_foreign_cluster):
            return "Recovering", "It is moving to the cluster that a forced recovery forms."
        if self._in_foreign_cluster:
            message = f"Its volume belongs to the cluster {self._uuid}, not to {orders.uuid}, so it serves no client."
            return "ForeignCluster", f"{message} Bring back the right volume, or run `pilotage replace`."
        if not running or not (self._answers or process.up):
            return "Starting", f"Waiting for {title} to start. {self._last_error}".strip()
        if not self._answers:
            return "NotAnswering", f"{title} runs, and does not answer its pilot. {self._last_error}".strip()
        if not self._master and orders.bootstrap:
            return (
                "NoMaster",
                f"Waiting for a majority of the first masters to form the cluster: {', '.join(orders.bootstrap)}.",
            )
        if not self._master:
            message = (
                "Waiting for a master, which takes a majority of the voting masters, with their volumes."
            )
            return "NoQuorum", f"{message} Bring those masters back, or see `pilotage recover`."
        if not self._security_ready:
            return "SecurityStarting", "Waiting for the security index, which needs a data node."
        if not self._accounts_applied or not orders.uuid:
            return "Joining", "Waiting for the users, and for the cluster's UUID to be on record."
        if orders.restoring:
            return "Restoring", "It serves no client until the backup is restored."
        return "Serving", "It has joined the cluster."
