"""Keeps the server's accounts as they are ordered."""

import time

from pilotage.engines.search.orders import Account
from pilotage.engines.search.pilot.security import Security
from pilotage.pilot.passwords import read_password
from pilotage.pilot.run import PilotContext

# Seconds until the accounts are applied again. That undoes changes by hand, and a refused role may exist by then.
REPEAT_AFTER = 10.0


class Accounts:
    """Reads the accounts' passwords from their Secrets, and hands them to the flavour's Security."""

    def __init__(self, context: PilotContext, security: Security) -> None:
        self._context = context
        self._security = security
        self._applied: object = None
        self._applied_at = 0.0
        self._passwords: dict[str, str] = {}
        self.refusal = ""

    def settled(self, accounts: tuple[Account, ...], elected: bool) -> bool:
        """Return whether these accounts have been applied, even if one of them was refused."""
        return self._applied == (accounts, elected, self._context.certificates.loaded)

    async def sync(self, accounts: tuple[Account, ...], elected: bool) -> None:
        """Apply the accounts if anything has changed, and on the elected master, again now and then."""
        settled = self.settled(accounts, elected)
        if settled and (not elected or time.monotonic() < self._applied_at + REPEAT_AFTER):
            return
        loaded = self._context.certificates.loaded
        if not settled or self.refusal:
            self._passwords = await self._read_passwords(accounts)
        self.refusal = await self._security.apply(accounts, self._passwords, elected)
        self._applied = (accounts, elected, loaded)
        self._applied_at = time.monotonic()

    async def _read_passwords(self, accounts: tuple[Account, ...]) -> dict[str, str]:
        by_account = {}
        for account in accounts:
            if account.secret.revision and (
                password := await read_password(self._context, account.secret.name)
            ):
                by_account[account.name] = password.current
        return by_account
