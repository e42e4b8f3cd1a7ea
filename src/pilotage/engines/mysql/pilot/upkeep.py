"""Keeping a running server in step with its orders: settings, certificates, databases and users.

None of this bears on elections, so it runs beside them, on sessions of its own.
"""

import logging
import time
from typing import NamedTuple

from pilotage.api.pilot import SecretRevision
from pilotage.engines.mysql.orders import Account, Orders, Settings
from pilotage.engines.mysql.pilot.accounts import confinement, databases, grant_tables, users
from pilotage.engines.mysql.pilot.server import dynamic, mysqld, options, sql
from pilotage.kube import kinds, secrets
from pilotage.kube.client import ApiError
from pilotage.pilot.run import PilotContext
from pilotage.pilot.wakeup import Wakeup

log = logging.getLogger(__name__)
RETRY = 5.0
WATCH = 1.0  # How often a primary looks for accounts and databases that were changed by hand.
# A reload, unlike a start, would refuse a certificate whose root it lacks. The operator has checked the key.
_RELOAD_TLS = [
    f"ALTER INSTANCE RELOAD TLS FOR CHANNEL {each} NO ROLLBACK ON ERROR"
    for each in ("mysql_main", "mysql_admin")
]


class Goal(NamedTuple):
    server: mysqld.Mysqld
    orders: Orders
    certificates: SecretRevision | None
    writable: bool


class Upkeep:
    def __init__(self, context: PilotContext) -> None:
        self._context = context
        self._wakeup = Wakeup()
        self._goal: Goal | None = None
        self._reached: Goal | None = None
        self._session: tuple[mysqld.Mysqld, sql.Session] | None = None
        self._synced: object = (
            None  # The grant tables and databases, when a pass last left them as they were.
        )
        self._glimpsed: object = None  # And at the last look.
        self._verdict: tuple[Settings, str] | None = None
        self.needs_restart: tuple[str, ...] = ()
        self.problem = ""

    def aim(self, goal: Goal | None) -> None:
        if goal != self._goal:
            self._goal = goal
            self._wakeup.notify()

    @property
    def current(self) -> bool:
        """`needs_restart` and `problem` describe the present orders."""
        return self._goal == self._reached

    async def run(self) -> None:
        tried = 0.0
        while True:
            watching = self._goal and self._goal.writable
            await self._wakeup.wait(WATCH if watching or self.problem else None)
            goal = self._goal
            due = goal != self._reached or (self.problem and time.monotonic() - tried >= RETRY)
            if due or (goal and goal.writable and await self._has_drifted(goal)):
                self.needs_restart, self.problem = await self._reach(goal) if goal else ((), "")
                self._reached, tried = goal, time.monotonic()
                self._context.wakeup.notify()

    def _session_with(self, server: mysqld.Mysqld) -> sql.Session:
        """One that is kept, so that a look costs no login."""
        if self._session and self._session[0] is not server:
            self._session[1].close()
            self._session = None
        self._session = self._session or (server, server.session())
        return self._session[1]

    async def _look(self, goal: Goal) -> object:
        session = self._session_with(goal.server)
        return await grant_tables.checksums(session), await databases.read(session, goal.orders)

    async def _has_drifted(self, goal: Goal) -> bool:
        """Whether two looks in a row differ from what was synced. One might fall between a DROP and a CREATE."""
        try:
            before, self._glimpsed = self._glimpsed, await self._look(goal)
        except sql.Error:  # Someone holds a lock, or mysqld has ended, which the member's loop sees too.
            return False
        return self._synced not in (before, self._glimpsed)

    async def _reach(self, goal: Goal) -> tuple[tuple[str, ...], str]:
        server, problems = goal.server, []
        tunable = options.tunable(self._context.environment, goal.orders.settings)
        session = self._session_with(server)
        try:
            if server.certificates != goal.certificates:
                await session.run(*_RELOAD_TLS)
                server.certificates = goal.certificates
            self._context.resource.report_tls(goal.certificates.revision if goal.certificates else "")
            static = await dynamic.apply(session, server.settings, tunable)
            if static and (refusal := await self._refusal(tunable)):
                static, problems = (), [f"mysqld refuses the new settings: {refusal}"]
            if goal.writable:
                self._synced, before = None, await self._look(goal)
                problems += await confinement.confine(session)
                problems += await databases.sync(session, goal.orders)
                problems += await users.sync(session, goal.orders, self._password)
                self._glimpsed = await self._look(goal)
                if self._glimpsed == before:  # Otherwise someone else may have changed something too.
                    self._synced = before
        except sql.Error as error:
            return (), f"The orders cannot be carried out: {sql.message(error)}"
        except ApiError as error:
            return (), f"A password cannot be read: {error}"
        except Exception as error:  # Nothing here is worth the server's life.
            log.exception("Upkeep failed")
            return (), f"The pilot failed with {type(error).__name__}; see the pod's log."
        return static, " ".join(problems)

    async def _refusal(self, tunable: Settings) -> str:
        """Why a restart with these settings would fail, as far as mysqld can tell beforehand."""
        if not self._verdict or self._verdict[0] != tunable:
            try:
                await mysqld.validate(self._context, tunable)
                self._verdict = tunable, ""
            except mysqld.Failure as failure:
                self._verdict = tunable, str(failure)
        return self._verdict[1]

    async def _password(self, account: Account) -> tuple[str, str]:
        secret = await self._context.kube.get(
            kinds.SECRET, self._context.environment.namespace, account.secret.name
        )
        if not secret or not (password := secrets.values(secret).get("password")):
            raise ApiError(404, f"the Secret {account.secret.name} holds none")
        return password.decode(), secret["metadata"]["resourceVersion"]
