"""The ring's logins. The coordinator is ordered to set them, and once they are in force, to keep them so."""

from msgspec.structs import replace

from pilotage.api.reasons import Reason
from pilotage.cluster.actions import Record
from pilotage.cluster.plan.rollout import has_current_pilot
from pilotage.controller.applied_hash import digest
from pilotage.controller.result import Wait
from pilotage.engines.cassandra import names
from pilotage.engines.cassandra.operator import restore_source, restore_steps
from pilotage.engines.cassandra.operator.state import Ring
from pilotage.engines.cassandra.orders import Account, Accounts


def wanted(ring: Ring) -> Accounts:
    """Return the accounts that the spec asks for. A grant is left out until its keyspace exists."""
    view = ring.view
    grantable = {"*", *ring.keyspaces}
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
    """Return the accounts that are still to be set, if any.

    A ring that another cluster founded has that cluster's logins, and gets none from this one.
    """
    if ring.spec.external_seeds or not ring.keyspaces:
        return None
    accounts = wanted(ring)
    return accounts if accounts.digest != ring.record.accounts else None


def for_coordinator(ring: Ring) -> Accounts | None:
    """Return the accounts for the coordinator's orders."""
    if (
        ring.spec.external_seeds
        or not ring.keyspaces
        or not has_current_pilot(ring.view.member(ring.coordinator))
    ):
        return pending(ring)  # An earlier release's pilot would set whatever it is given.
    return pending(ring) or replace(wanted(ring), in_force=True)


def needs_loopback(ring: Ring, name: str) -> bool:
    """Say whether a member may take clients only on loopback.

    That is the first node of a new ring while the default login works, which no other joins until then. It is
    also the first member of a restore, until the data is whole.
    """
    if ring.view.restore:
        whole = ring.record.accounts and restore_steps.are_done(ring)
        return not whole and name == restore_source.first_member(ring)
    return not ring.record.accounts and not ring.spec.external_seeds and ring.nodes.keys() <= {name}


def record_applied(ring: Ring) -> Record | None:
    """Record that the accounts are in force, once the coordinator reports so."""
    accounts = pending(ring)
    if (
        accounts
        and ring.view.member(ring.coordinator).answered
        and ring.report(ring.coordinator).accounts == accounts.digest
    ):
        return ring.update_record(
            Reason.ACCOUNTS_SET, "The logins are as the spec says.", accounts=accounts.digest
        )
    return None


def waiting(ring: Ring) -> Wait | None:
    """Say why the accounts are not as the spec says."""
    if error := ring.report(ring.coordinator).accounts_error:
        return Wait(
            Reason.ACCOUNTS_FAILED, f"{ring.coordinator} cannot set the logins, and tries again: {error}"
        )
    if not pending(ring):
        return None
    return Wait(Reason.ACCOUNTS_PENDING, f"Waiting for {ring.coordinator} to set the logins.")


def remark(ring: Ring) -> str:
    """Name the grants that wait for their keyspace, for the Healthy condition's message."""
    named = {grant.keyspace for user in ring.spec.users for grant in user.grants}
    missing = sorted(named - {"*", *ring.keyspaces})
    return f"Grants on {', '.join(missing)} wait for the keyspace to be created." if missing else ""
