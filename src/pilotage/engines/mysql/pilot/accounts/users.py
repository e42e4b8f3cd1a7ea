"""The spec's users, admin and the definers of dumps, as the primary makes them.

Each account's attributes say what Pilotage last gave it. So a new primary changes nothing, grants that
were added by hand stay, and an account without the attributes is someone else's and is never dropped.
"""

import logging
from collections.abc import Awaitable, Callable

import msgspec
from msgspec.structs import replace
from pymysql.constants import ER

from pilotage.api.mysql_accounts import Grant
from pilotage.engines.mysql.orders import Account, Orders, Permit
from pilotage.engines.mysql.pilot.accounts import confinement, grant_tables, rights
from pilotage.engines.mysql.pilot.accounts.grant_tables import (
    GLOBAL,
    SYSTEM,
    GrantTables,
    Holder,
    Name,
    Rights,
    Scope,
    create_locked,
    grant,
    revoke,
)
from pilotage.engines.mysql.pilot.server import sql
from pilotage.engines.mysql.privileges import OF_A_DEFINER, WRITES

log = logging.getLogger(__name__)

_ANY_ROOT = Name("root")  # The definer in dumps from most container images.
_DEFINER = "pilotage_definer"  # An attribute: Pilotage made this account.
_DEFINER_PERMITS = (Permit(database="*", privileges=tuple(OF_A_DEFINER)),)

Recorded = tuple[tuple[Scope, tuple[str, ...]], ...]


class Given(msgspec.Struct, frozen=True):
    """What Pilotage last gave an account, as stored in its attributes.

    Pilots of earlier releases read this too, and know the fields up to `overlap`.
    """

    format: int = 1
    password: str = ""  # The revision of its Secret.
    grants: tuple[Grant, ...] = ()
    settled: bool = True  # If not, `grants` and `rights` are the most that it may have.
    overlap: str = ""  # The rotation for which it has a second password.
    rights: Recorded = ()  # What was granted for its orders.
    max_connections: int = 0
    password_hash: str = ""  # What MySQL made of the password, which shows a change by hand.


async def sync(
    session: sql.Session, orders: Orders, read: Callable[[Account], Awaitable[tuple[str, str]]]
) -> list[str]:
    """Bring the accounts in line. Returns what MySQL refused; one refusal does not hold up the rest.

    `read` gives an account's password, and the revision of the Secret in which it was found.
    """
    tables = await grant_tables.read(session)
    refused = []
    given = _read_given(tables)

    async def attempt(what: str, work: Awaitable[object]) -> None:
        try:
            await work
        except sql.Error as error:
            refused.append(f"MySQL refuses {what}: {sql.message(error).partition(' near ')[0]}.")

    for account in orders.accounts:
        old = given.pop(account.name, None)
        if tables.partial_revokes and any(permit.prefix for permit in account.permits):
            refused.append(
                f"The user {account.name!r} has a databasePattern, which partial_revokes rules out."
            )
            account = replace(
                account, permits=tuple(permit for permit in account.permits if not permit.prefix)
            )
        if account.secret.revision and not _is_current(account, old, tables):
            password, revision = await read(account)
            ahead = revision != account.secret.revision
            due = _keeping_password(account, old) if ahead else account
            await attempt(
                f"the user {account.name!r}", _apply_account(session, due, old, password, ahead, tables)
            )
    for user in given:
        await attempt(f"to drop the user {user!r}", session.run(f"DROP USER IF EXISTS {Name(user)}"))
    for definer in (confinement.ROOT, _ANY_ROOT):
        await attempt(f"the definer {definer}", _ensure_definer(session, definer, tables))
    return refused


async def forget_passwords(session: sql.Session) -> None:
    """Make the accounts of restored data safe to open: none unsafe, and the spec's locked until their turn.

    There a Secret's revision is another cluster's, and may equal that of ours by chance.
    """
    await confinement.confine(session)  # The primary tries again what is refused, and reports it.
    for user, given in _read_given(await grant_tables.read(session)).items():
        await session.run(f"ALTER USER {Name(user)} ACCOUNT LOCK {_attribute(replace(given, password=''))}")


def _read_given(tables: GrantTables) -> dict[str, Given]:
    """Return what was given to each account that Pilotage manages, by user name."""
    found = {}
    for name, holder in tables.holders.items():
        if name.host == "%" and "pilotage" in holder.attributes:
            try:
                found[name.user] = msgspec.convert(holder.attributes["pilotage"], Given)
            except msgspec.ValidationError:
                log.warning("The attributes of %s were changed by hand, and are ignored", name)
    return found


def _permits(grants: tuple[Grant, ...]) -> tuple[Permit, ...]:
    return tuple(Permit(database=item.database, privileges=item.privileges) for item in grants)


def _rights(account: Account, tables: GrantTables) -> Rights:
    return rights.wanted(Name(account.name), _permits(account.grants) + account.permits, tables)


def _settled(account: Account, wanted: Rights, password_hash: str) -> Given:
    """Return what an account's attributes say once its order is carried out."""
    return Given(
        password=account.secret.revision,
        grants=account.grants,
        overlap=account.overlap,
        rights=_recorded(wanted),
        max_connections=account.max_connections,
        password_hash=password_hash,
    )


def _is_current(account: Account, old: Given | None, tables: GrantTables) -> bool:
    holder = tables.holders.get(Name(account.name))
    wanted = _rights(account, tables)
    return (
        holder is not None
        and old == _settled(account, wanted, holder.password_hash)
        and account.max_connections in (0, holder.max_connections)
        and not _lacking(wanted, holder.rights)
    )


def _keeping_password(account: Account, old: Given | None) -> Account:
    """Return the order with the password that the account already has.

    A Secret that is ahead of the orders waits for its own orders, which may ask for an overlap.
    """
    if not old or old.password in ("", account.secret.revision):
        return account
    return replace(account, secret=replace(account.secret, revision=old.password), overlap=old.overlap)


async def _apply_account(
    session: sql.Session, account: Account, old: Given | None, password: str, ahead: bool, tables: GrantTables
) -> None:
    """Create or update one account. `ahead` says that `password` is from a later Secret than the order names."""
    name = Name(account.name)
    before = old or Given()
    wanted = _rights(account, tables)
    holder = tables.holders.get(name, Holder())
    log.info("%s the user %s", "Updating" if name in tables.holders else "Creating", name)
    had = _union(
        {scope: set(privileges) for scope, privileges in before.rights},
        rights.asked(_permits(before.grants), tables),
        rights.wanted(name, _permits(before.grants), tables),
    )
    # Record first what is about to be granted, so that it can be revoked whenever this is cut short.
    both = replace(
        before,
        grants=tuple(dict.fromkeys(before.grants + account.grants)),
        rights=_recorded(_union(had, wanted)),
        settled=False,
    )
    await session.run(
        create_locked(name),
        f"ALTER USER {name} {_attribute(both)}",
    )
    # Only what it holds: whoever may alter a user can write attributes, and so these are never put in SQL.
    stale = {
        scope: held & had.get(scope, set()) - wanted.get(scope, set())
        for scope, held in holder.rights.items()
    }
    for scope in sorted(stale, key=lambda scope: (scope == SYSTEM, scope)):
        if stale[scope]:
            await session.run(revoke(name, scope, stale[scope]))
    await _grant(session, name, wanted, tables)

    if before.overlap and not account.overlap:
        await session.run(f"ALTER USER {name} DISCARD OLD PASSWORD")
    clauses = []
    password_hash = before.password_hash or holder.password_hash
    if before.password != account.secret.revision or (password_hash != holder.password_hash and not ahead):
        clauses.append(f"IDENTIFIED BY {sql.text(password)}")
        password_hash = ""
        # Once for each rotation: a second time would put the new password in the old one's place.
        if before.password and account.overlap not in ("", before.overlap):
            clauses.append("RETAIN CURRENT PASSWORD")
    if account.max_connections or before.max_connections:
        clauses.append(f"WITH MAX_USER_CONNECTIONS {account.max_connections}")
    if before.password != account.secret.revision:  # Otherwise a lock is someone's decision.
        clauses.append("ACCOUNT UNLOCK")
    await session.run(
        f"ALTER USER {name} {' '.join(clauses)} {_attribute(_settled(account, wanted, password_hash))}"
    )
    if not password_hash:
        password_hash = await grant_tables.password_hash(session, name)
        await session.run(f"ALTER USER {name} {_attribute(_settled(account, wanted, password_hash))}")


async def _grant(session: sql.Session, name: Name, wanted: Rights, tables: GrantTables) -> None:
    """Grant what the account lacks. What hides a pattern from the database mysql comes first."""
    lacking = _lacking(wanted, tables.holders.get(name, Holder()).rights)
    for scope in sorted(lacking, key=lambda scope: (scope != SYSTEM, scope)):
        statements = [grant(name, scope, wanted[scope])]
        if scope == GLOBAL and wanted[scope] & WRITES:  # Only under partial_revokes.
            statements.append(revoke(name, SYSTEM, wanted[scope] & WRITES))
        try:
            await session.run(*statements)
        except sql.Error as error:
            if sql.code(error) != ER.NO_SUCH_TABLE:
                raise
            # A migration will make the table. Until then, MySQL takes a grant on it only with CREATE.
            await session.run(grant(name, scope, wanted[scope] | {"CREATE"}), revoke(name, scope, {"CREATE"}))


async def _ensure_definer(session: sql.Session, name: Name, tables: GrantTables) -> None:
    """Keep a locked root for imported objects to run as. A root@'%' that someone uses is theirs."""
    holder = tables.holders.get(name)
    if name == _ANY_ROOT:
        # MySQL would lend this one's database grants to a root at another host.
        others = [
            other
            for other in tables.holders
            if other.user == "root" and other not in (name, confinement.ROOT)
        ]
        if others or (holder and not (holder.locked and _DEFINER in holder.attributes)):
            return
    wanted = rights.wanted(name, _DEFINER_PERMITS, tables)
    if not holder or _lacking(wanted, holder.rights):
        log.info("%s the definer %s", "Updating" if holder else "Creating", name)
        # Also if it exists here: a replica with an earlier pilot has no root@localhost.
        await session.run(f"{create_locked(name)} PASSWORD EXPIRE NEVER ATTRIBUTE '{{\"{_DEFINER}\": true}}'")
        await _grant(session, name, wanted, tables)


def _lacking(wanted: Rights, held: Rights) -> set[Scope]:
    return {scope for scope, privileges in wanted.items() if privileges - held.get(scope, set())}


def _union(*several: Rights) -> Rights:
    scopes = {scope for one in several for scope in one}
    return {scope: {privilege for one in several for privilege in one.get(scope, ())} for scope in scopes}


def _recorded(held: Rights) -> Recorded:
    return tuple((scope, tuple(sorted(held[scope]))) for scope in sorted(held))


def _attribute(given: Given) -> str:
    return "ATTRIBUTE " + sql.text(msgspec.json.encode({"pilotage": given}).decode())
