"""Keeping a running server in step with its orders: settings, certificates, databases and users.

None of this bears on elections, so it runs beside them, on sessions of its own.
"""

import logging
from typing import NamedTuple

from pilotage.api.pilot import SecretRevision
from pilotage.engines.mysql.orders import Account, Orders, Settings
from pilotage.engines.mysql.pilot import accounts, dynamic, mysqld, options, sql
from pilotage.kube import kinds, secrets
from pilotage.kube.client import ApiError
from pilotage.pilot.bell import Bell
from pilotage.pilot.run import Bridge

log = logging.getLogger(__name__)
RETRY = 5.0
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
    def __init__(self, bridge: Bridge) -> None:
        self._bridge = bridge
        self._bell = Bell()
        self._goal: Goal | None = None
        self._reached: Goal | None = None
        self._verdict: tuple[Settings, str] | None = None
        self.needs_restart: tuple[str, ...] = ()
        self.problem = ""

    def aim(self, goal: Goal | None) -> None:
        if goal != self._goal:
            self._goal = goal
            self._bell.ring()

    @property
    def current(self) -> bool:
        """`needs_restart` and `problem` describe the present orders."""
        return self._goal == self._reached

    async def run(self) -> None:
        while True:
            await self._bell.wait(RETRY if self.problem else None)
            goal = self._goal
            self.needs_restart, self.problem = await self._reach(goal) if goal else ((), "")
            self._reached = goal
            self._bridge.bell.ring()

    async def _reach(self, goal: Goal) -> tuple[tuple[str, ...], str]:
        server, problems = goal.server, []
        tunable = options.tunable(self._bridge.environment, goal.orders.settings)
        try:
            with server.session() as session:
                if server.certificates != goal.certificates:
                    await session.run(*_RELOAD_TLS)
                    server.certificates = goal.certificates
                self._bridge.desk.report_tls(goal.certificates.revision if goal.certificates else "")
                static = await dynamic.apply(session, server.settings, tunable)
                if static and (refusal := await self._refusal(tunable)):
                    static, problems = (), [f"mysqld refuses the new settings: {refusal}"]
                if goal.writable:
                    problems += await accounts.sync(session, goal.orders, self._password)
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
                await mysqld.validate(self._bridge, tunable)
                self._verdict = tunable, ""
            except mysqld.Failure as failure:
                self._verdict = tunable, str(failure)
        return self._verdict[1]

    async def _password(self, account: Account) -> tuple[str, str]:
        secret = await self._bridge.kube.get(
            kinds.SECRET, self._bridge.environment.namespace, account.secret.name
        )
        if not secret or not (password := secrets.values(secret).get("password")):
            raise ApiError(404, f"the Secret {account.secret.name} holds none")
        return password.decode(), secret["metadata"]["resourceVersion"]
