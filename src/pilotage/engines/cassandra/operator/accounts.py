"""The ring's logins. The coordinator is given them while the record says that others are in force."""

from pilotage.cluster.actions import Record
from pilotage.controller.applied_hash import digest
from pilotage.controller.result import Wait
from pilotage.engines.cassandra import names
from pilotage.engines.cassandra.operator.state import Ring
from pilotage.engines.cassandra.orders import Account, Accounts


def wanted(ring: Ring) -> Accounts:
    """A grant on a keyspace waits until there is one."""
    view, grantable = ring.view, {"*", *ring.keyspaces}
    accounts = (
        Account(name=names.PILOT, secret=view.secret(names.pilot_secret(view.name)), superuser=True),
        Account(name=names.ADMIN, secret=view.secret(names.admin_secret(view.name)), superuser=True),
        *(
            Account(
                name=user.name,
                secret=view.secret(user.secret(ring.base)),
                grants=tuple(grant for grant in user.grants if grant.keyspace in grantable),
            )
            for user in ring.spec.users
        ),
    )
    return Accounts(digest=digest(accounts), wanted=accounts)


def pending(ring: Ring) -> Accounts | None:
    """A ring that another cluster founded has that cluster's logins."""
    if ring.spec.external_seeds or not ring.keyspaces:
        return None
    accounts = wanted(ring)
    return accounts if accounts.digest != ring.memory.accounts else None


def note(ring: Ring) -> Record | None:
    accounts = pending(ring)
    if (
        accounts
        and ring.view.member(ring.coordinator).answered
        and ring.report(ring.coordinator).accounts == accounts.digest
    ):
        return ring.write("AccountsSet", "The logins are as the spec says.", accounts=accounts.digest)
    return None


def waiting(ring: Ring) -> Wait | None:
    if not pending(ring):
        return None
    if error := ring.report(ring.coordinator).accounts_error:
        return Wait("AccountsFailed", f"{ring.coordinator} cannot set the logins, and tries again: {error}")
    return Wait("AccountsPending", f"Waiting for {ring.coordinator} to set the logins.")


def remark(ring: Ring) -> str:
    named = {grant.keyspace for user in ring.spec.users for grant in user.grants}
    missing = sorted(named - {"*", *ring.keyspaces})
    return f"Grants on {', '.join(missing)} wait for the keyspace to be created." if missing else ""
