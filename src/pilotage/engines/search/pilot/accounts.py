"""Keeping the server's accounts as they are ordered."""

import time

from pilotage.engines.search.orders import Account
from pilotage.engines.search.pilot.security import Security
from pilotage.kube import kinds, secrets
from pilotage.pilot.run import PilotContext

AGAIN = 10.0  # After a refusal, such as of a role that may have been created since.


class Accounts:
    def __init__(self, context: PilotContext, security: Security) -> None:
        self._context, self._security = context, security
        self._applied: object = None
        self._at = 0.0
        self.refusal = ""

    def settled(self, accounts: tuple[Account, ...], elected: bool) -> bool:
        return self._applied == (accounts, elected, self._context.certificates.loaded)

    async def keep(self, accounts: tuple[Account, ...], elected: bool) -> None:
        if self.settled(accounts, elected) and (not self.refusal or time.monotonic() < self._at + AGAIN):
            return
        loaded, passwords = self._context.certificates.loaded, {}
        for account in accounts:
            if account.secret.revision:
                found = await self._context.kube.get(
                    kinds.SECRET, self._context.environment.namespace, account.secret.name
                )
                if password := secrets.values(found).get("password"):
                    passwords[account.name] = password.decode()
        self.refusal = await self._security.apply(accounts, passwords, elected)
        self._applied, self._at = (accounts, elected, loaded), time.monotonic()
