"""Keeps a running server in step with its orders: settings, certificates, databases and users.

None of this bears on elections, so it runs beside them, on sessions of its own.
"""

import logging
import time
from typing import NamedTuple

from pilotage.api.pilot import SecretRevision
from pilotage.engines.mysql.orders import Account, Orders, Settings
from pilotage.engines.mysql.pilot.accounts import confinement, databases, grant_tables, users
from pilotage.engines.mysql.pilot.observation import EACH_SECOND
from pilotage.engines.mysql.pilot.server import dynamic, mysqld, options, sql
from pilotage.engines.mysql.pilot.server.recheck import Recheck
from pilotage.kube.client import ApiError
from pilotage.pilot.passwords import read_password
from pilotage.pilot.run import PilotContext
from pilotage.pilot.wakeup import Wakeup

log = logging.getLogger(__name__)
RETRY_AFTER = 5.0
# A reload, unlike a start, would refuse a certificate whose root it lacks. The operator has checked the key.
_RELOAD_TLS = [
    f"ALTER INSTANCE RELOAD TLS FOR CHANNEL {channel} NO ROLLBACK ON ERROR"
    for channel in ("mysql_main", "mysql_admin")
]


class Goal(NamedTuple):
    """What one run of mysqld should be brought to. Databases and users are synced only if it is `writable`."""

    server: mysqld.Mysqld
    orders: Orders
    certificates: SecretRevision | None
    writable: bool


class Upkeep:
    """Applies each new goal, retries what failed, and undoes changes that were made by hand."""

    def __init__(self, context: PilotContext) -> None:
        self._context = context
        self._wakeup = Wakeup()
        self._goal: Goal | None = None
        self._applied: Goal | None = None
        self._session: tuple[mysqld.Mysqld, sql.Session] | None = None
        # Fingerprints of the accounts and databases: when a sync last changed nothing, and as last read.
        self._synced: object = None
        self._last_read: object = None
        self._recheck = Recheck()
        self._validated: tuple[Settings, str] | None = None  # The settings last validated, and the error.
        self.needs_restart: tuple[str, ...] = ()
        self.problem = ""

    def set_goal(self, goal: Goal | None) -> None:
        """Take in one pass of the member's loop, which also paces the retries and the checks for drift."""
        self._goal = goal
        self._wakeup.notify()

    @property
    def current(self) -> bool:
        """Whether `needs_restart` and `problem` describe the present goal."""
        return self._goal == self._applied

    async def run(self) -> None:
        tried = 0.0
        while True:
            await self._wakeup.wait()
            goal = self._goal
            due = goal != self._applied or (self.problem and time.monotonic() - tried >= RETRY_AFTER)
            if due or (goal and goal.writable and await self._has_drifted(goal)):
                self.needs_restart, self.problem = await self._apply(goal) if goal else ((), "")
                self._applied = goal
                self._recheck.repeat()
                tried = time.monotonic()
                self._context.wakeup.notify()

    def _session_with(self, server: mysqld.Mysqld) -> sql.Session:
        """Return a session that is kept open, so that a check for drift costs no login."""
        if self._session and self._session[0] is not server:
            self._session[1].close()
            self._session = None
        self._session = self._session or (server, server.session())
        return self._session[1]

    async def _fingerprint(self, goal: Goal) -> object:
        session = self._session_with(goal.server)
        return await grant_tables.checksums(session), await databases.read(session, goal.orders)

    async def _has_drifted(self, goal: Goal) -> bool:
        """Whether two reads in a row differ from what was synced. One might fall between a DROP and a CREATE."""
        if not self._recheck.due(goal.server.written, EACH_SECOND):
            return False
        try:
            before, self._last_read = self._last_read, await self._fingerprint(goal)
        except sql.Error:  # Someone holds a lock, or mysqld has ended, which the member's loop sees too.
            self._recheck.repeat()
            return False
        if self._last_read != self._synced:
            self._recheck.repeat()
        return self._synced not in (before, self._last_read)

    async def _apply(self, goal: Goal) -> tuple[tuple[str, ...], str]:
        """Bring the server to the goal. Return the settings that need a restart, and what went wrong."""
        server = goal.server
        problems = []
        tunable = options.tunable(self._context.environment, goal.orders.settings)
        session = self._session_with(server)
        try:
            if server.certificates != goal.certificates:
                await session.run(*_RELOAD_TLS)
                server.certificates = goal.certificates
            self._context.resource.report_tls(goal.certificates.revision if goal.certificates else "")
            static = await dynamic.apply(session, server.settings, tunable)
            if static and (refusal := await self._validate(tunable)):
                static = ()
                problems.append(f"mysqld refuses the new settings: {refusal}")
            if goal.writable:
                before = await self._fingerprint(goal)
                self._synced = None
                problems += await confinement.confine(session)
                problems += await databases.sync(session, goal.orders)
                problems += await users.sync(session, goal.orders, self._password)
                self._last_read = await self._fingerprint(goal)
                if self._last_read == before:  # Otherwise someone else may have changed something too.
                    self._synced = before
        except sql.Error as error:
            return (), f"Settings, certificates, databases or users cannot be applied: {sql.message(error)}"
        except ApiError as error:
            return (), f"A password cannot be read: {error}"
        except Exception as error:  # An error here must not end the pilot, and mysqld with it.
            log.exception("Failed to apply settings, certificates, databases or users")
            return (), f"The pilot failed with {type(error).__name__}; see the pod's log."
        return static, " ".join(problems)

    async def _validate(self, tunable: Settings) -> str:
        """Return why a restart with these settings would fail, as far as mysqld can tell beforehand, or ""."""
        if not self._validated or self._validated[0] != tunable:
            try:
                await mysqld.validate(self._context, tunable)
                self._validated = tunable, ""
            except mysqld.Failure as failure:
                self._validated = tunable, str(failure)
        return self._validated[1]

    async def _password(self, account: Account) -> tuple[str, str]:
        """Return the account's password, and the resource version of its Secret."""
        if not (password := await read_password(self._context, account.secret.name)):
            raise ApiError(404, f"the Secret {account.secret.name} is missing, or has no password")
        return password.current, password.revision
