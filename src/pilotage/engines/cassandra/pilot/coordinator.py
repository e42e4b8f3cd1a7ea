"""The work of the one pilot that speaks CQL: logins, replication, grace periods, and a backup's schema and roles."""

import asyncio
import logging
import time
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypeVar

from pilotage.api.pilot import SecretRevision
from pilotage.engines.cassandra import names
from pilotage.engines.cassandra.orders import Accounts, Factors, Orders
from pilotage.engines.cassandra.pilot.description import Description
from pilotage.engines.cassandra.pilot.server import Facts
from pilotage.kube.client import ApiError
from pilotage.pilot.passwords import read_password
from pilotage.pilot.run import PilotContext
from pilotage.pilot.wakeup import Wakeup

log = logging.getLogger(__name__)
T = TypeVar("T")
CHECK_INTERVAL = 15.0  # Seconds between two looks for accounts that were changed by hand.


class CqlError(Exception):
    """Work through CQL failed, for any cause."""


def _catalog() -> Any:
    from pilotage.engines.cassandra.pilot import catalog  # With the driver, which is large.

    return catalog


def _roles() -> Any:
    from pilotage.engines.cassandra.pilot import roles  # Likewise.

    return roles


class Coordinator:
    """Does the ring's CQL work. Every pilot has one, which is idle unless its orders carry a `login`."""

    def __init__(self, context: PilotContext) -> None:
        self._context = context
        self._wakeup = Wakeup()
        self._lock = asyncio.Lock()
        self._orders = Orders()
        self._facts = Facts()
        self._password = ""  # The last that worked, so that a new one in the Secret can be put in force.
        # The schema version and the host IDs for which `graces` and `vanished` were read.
        self._surveyed: tuple[str, set[str]] = "", set()
        self.vanished: tuple[str, ...] = ()  # Datacenters that a system keyspace names, with no node.
        self.accounts = ""  # The digest of those that it has set.
        self.error = ""  # Why it cannot set them.
        self._address = ""
        self._login: tuple[SecretRevision | None, list[str]] = None, []  # With its passwords, as last read.
        self._hashes: dict[str, str] = {}  # Of the accounts' passwords, as it set or first saw them.
        self._next_check = 0.0
        self.graces: dict[str, int] = {}  # Each table's gc_grace_seconds.

    def follow(self, orders: Orders, facts: Facts, loopback: bool) -> None:
        """Take the latest orders and facts, and wake `run` to act on them. `loopback` is where the server listens."""
        self._orders = orders
        self._facts = facts
        self._address = names.LOOPBACK if loopback else self._context.environment.pod_ip
        if not orders.accounts:
            self.accounts = ""
            self.error = ""
            self._hashes = {}
        self._wakeup.notify()

    async def run(self) -> None:
        last = ""
        while True:
            await self._wakeup.wait()
            try:
                await self._step(self._orders, self._facts)
            except CqlError as error:
                if str(error) != last:
                    log.warning("A CQL request failed, and is tried again: %s", error)
                last = str(error)
                await asyncio.sleep(1)

    async def replicate(self, changes: Factors, now: Factors) -> None:
        """Alter the keyspaces' replication, from the factors that they have `now`."""
        await self._with_session(lambda statements, session: statements.replicate(session, changes, now))

    async def create(self, keyspaces: Factors) -> None:
        """Create those of the keyspaces that do not exist."""
        await self._with_session(lambda statements, session: statements.create_keyspaces(session, keyspaces))

    async def describe(self) -> Description:
        """Read the schema and the roles, for a backup."""
        ours = self._orders.host_ids
        ring: Description = await self._with_session(lambda _, session: _catalog().describe(session, ours))
        return ring

    async def create_tables(self, ring: Description, sizes: Mapping[str, int]) -> None:
        await self._with_session(lambda _, session: _catalog().create_tables(session, ring, sizes))

    async def create_derived(self, ring: Description) -> None:
        await self._with_session(lambda _, session: _catalog().create_derived(session, ring))

    async def restore_roles(self, ring: Description) -> None:
        if not (accounts := self._orders.accounts):
            raise CqlError("this member has no list of the accounts")
        await self._with_session(lambda _, session: _roles().replay(session, ring.roles, accounts.wanted))

    async def check(self, query: str) -> None:
        """Run a restore's check. Raise `CqlError` unless its first value is other than 0, false and null."""
        row = await self._with_session(lambda statements, session: statements.first_row(session, query))
        if row is None:
            raise CqlError("it returned no row")
        if row[0] is None or row[0] == 0:
            raise CqlError(f"its first value is {'null' if row[0] is None else str(row[0]).lower()}")

    async def _step(self, orders: Orders, facts: Facts) -> None:
        """Set the accounts if they are new, read the schema again if it or the ring has changed, or keep them."""
        if not orders.login or not facts.serves:
            return
        accounts = orders.accounts
        if accounts and not accounts.in_force and accounts.digest != self.accounts:
            await self._set_accounts(accounts)
        elif (now := (facts.sight.schema, {*facts.sight.owners})) != self._surveyed:
            # By itself, since it must work while the roles have no quorum: see `vanished`.
            self.graces, self.vanished = await self._with_session(
                lambda statements, session: (
                    statements.graces(session),
                    statements.vanished(session, facts.sight.keyspaces),
                )
            )
            self._surveyed, self._next_check = now, 0.0
        elif accounts and time.monotonic() >= self._next_check:
            self._next_check = time.monotonic() + CHECK_INTERVAL
            await self._keep_accounts(accounts)

    async def _keep_accounts(self, accounts: Accounts) -> None:
        """Undo what has been done to the accounts by hand."""
        if changed := await self._with_session(
            lambda statements, session: statements.keep_accounts(session, accounts.wanted, self._hashes)
        ):
            log.warning("Setting %s again, as the spec says", ", ".join(changed))
            await self._set_accounts(accounts, only=changed)
        self.error = ""

    async def _set_accounts(self, accounts: Accounts, only: Collection[str] = ()) -> None:
        try:
            passwords = {
                account.name: (await self._read_passwords(account.secret))[0]
                for account in accounts.wanted
                if account.secret.revision and (not only or account.name in only)
            }
            self._hashes = await self._with_session(
                lambda statements, session: statements.set_accounts(session, accounts.wanted, passwords)
            )
        except CqlError as error:
            self.error = str(error)
            raise
        self._password = passwords.get(names.PILOT, self._password)
        self.accounts, self.error = accounts.digest, ""
        self._context.wakeup.notify()

    async def _with_session(self, work: Callable[[Any, Any], T]) -> T:
        """Log in, and call `work` in a thread with the `statements` module and the session."""
        if not self._orders.login:
            raise CqlError("this member has no login")
        if self._login[0] != self._orders.login:
            self._login = self._orders.login, await self._read_passwords(self._orders.login)
        passwords = [*self._login[1], self._password]
        # A datacenter that has just joined another cluster's ring has no replica of the roles to log in by.
        remote = () if self._facts.serves else self._orders.external_seeds

        def run() -> T:
            from pilotage.engines.cassandra.pilot import statements  # With the driver, which is large.

            try:
                with statements.login(self._address, remote, passwords) as (session, password):
                    self._password = password
                    return work(statements, session)
            except Exception as error:  # The driver's errors have no common base.
                raise CqlError(statements.explain(error)) from error

        async with self._lock:
            return await asyncio.to_thread(run)

    async def _read_passwords(self, secret: SecretRevision) -> list[str]:
        """Return a Secret's password, and the one from before a rotation, which may still be in force."""
        try:
            password = await read_password(self._context, secret.name)
        except ApiError as error:
            raise CqlError(f"the Secret {secret.name} cannot be read: {error}") from error
        if not password:
            raise CqlError(f"the Secret {secret.name} has no password")
        return [password.current, password.previous]
