"""Keeps the server's accounts as they are ordered."""

import time

from pilotage.engines.search.orders import Account
from pilotage.engines.search.pilot.security import Security
from pilotage.pilot.passwords import read_password
from pilotage.pilot.run import PilotContext

RETRY_AFTER = 10.0  # After a refusal, such as of a role that may have been created since.


class Accounts:
    """Reads the accounts' passwords from their Secrets, and hands them to the flavour's Security."""

    def __init__(self, context: PilotContext, security: Security) -> None:
        self._context = context
        self._security = security
        self._applied: object = None
        self._applied_at = 0.0
        self.refusal = ""

    def settled(self, accounts: tuple[Account, ...], elected: bool) -> bool:
        """Return whether these accounts have been applied, even if one of them was refused."""
        return self._applied == (accounts, elected, self._context.certificates.loaded)

    async def sync(self, accounts: tuple[Account, ...], elected: bool) -> None:
        """Apply the accounts if anything has changed, or if it is time to retry a refused one."""
        if self.settled(accounts, elected) and (
            not self.refusal or time.monotonic() < self._applied_at + RETRY_AFTER
        ):
            return
        loaded = self._context.certificates.loaded
        by_account = {}
        for account in accounts:
            if account.secret.revision and (
                password := await read_password(self._context, account.secret.name)
            ):
                by_account[account.name] = password.current
        self.refusal = await self._security.apply(accounts, by_account, elected)
        self._applied = (accounts, elected, loaded)
        self._applied_at = time.monotonic()
