"""Databases and users, as the primary makes them.

Each account's attributes say what Pilotage last gave it. So a new primary changes nothing, and an
account without them is someone else's and is never dropped.
"""

from collections.abc import Awaitable, Callable

import msgspec

from pilotage.api.mysql_accounts import Grant
from pilotage.engines.mysql.orders import Account, Orders
from pilotage.engines.mysql.pilot import sql

_OURS = (
    "SELECT User, User_attributes->'$.metadata.pilotage' FROM mysql.user "
    "WHERE Host = '%' AND User_attributes->'$.metadata.pilotage' IS NOT NULL"
)


class Given(msgspec.Struct, frozen=True):
    format: int = 1
    password: str = ""  # The revision of its Secret.
    grants: tuple[Grant, ...] = ()
    settled: bool = True  # If not, `grants` is the most that it may have.
    overlap: str = ""  # The rotation for which it has a second password.


async def sync(
    session: sql.Session, orders: Orders, read: Callable[[Account], Awaitable[tuple[str, str]]]
) -> list[str]:
    """Returns what MySQL refused. One refusal does not hold up the rest.

    `read` gives an account's password, and the revision of the Secret in which it was found.
    """
    refused = []
    existing = {name for (name,) in await session.run("SELECT SCHEMA_NAME FROM information_schema.SCHEMATA")}
    given = {name: msgspec.json.decode(text, type=Given) for name, text in await session.run(_OURS)}

    async def attempt(what: str, work: Awaitable[object]) -> None:
        try:
            await work
        except sql.Error as error:
            refused.append(f"MySQL refuses {what}: {sql.message(error).partition(' near ')[0]}.")

    for name in orders.databases:
        if name not in existing:
            await attempt(
                f"the database {name!r}", session.run(f"CREATE DATABASE IF NOT EXISTS {sql.identifier(name)}")
            )
    for account in orders.accounts:
        old = given.pop(account.name, None)
        if account.secret.revision and old != _wanted(account):
            password, revision = await read(account)
            due = account if revision == account.secret.revision else _keeping_password(account, old)
            await attempt(f"the user {account.name!r}", _give(session, due, old, password))
    for name in given:
        await attempt(f"to drop the user {name!r}", session.run(f"DROP USER IF EXISTS {sql.text(name)}@'%'"))
    return refused


async def forget_passwords(session: sql.Session) -> None:
    """In restored data, a Secret's revision is another cluster's, and may equal that of ours by chance."""
    for name, text in await session.run(_OURS):
        given = msgspec.structs.replace(msgspec.json.decode(text, type=Given), password="")
        await session.run(f"ALTER USER {sql.text(name)}@'%' ACCOUNT LOCK {_attribute(given)}")


def _wanted(account: Account) -> Given:
    return Given(password=account.secret.revision, grants=account.grants, overlap=account.overlap)


def _keeping_password(account: Account, old: Given | None) -> Account:
    """A Secret that is ahead of the orders waits for its own, which may ask for an overlap."""
    if not old or old.password in ("", account.secret.revision):
        return account
    secret = msgspec.structs.replace(account.secret, revision=old.password)
    return msgspec.structs.replace(account, secret=secret, overlap=old.overlap)


async def _give(session: sql.Session, account: Account, old: Given | None, password: str) -> None:
    user, had = f"{sql.text(account.name)}@'%'", old.grants if old else ()
    # Record first what is about to be granted, so that it can be revoked whenever this is cut short.
    both = msgspec.structs.replace(
        old or Given(), grants=tuple(dict.fromkeys(had + account.grants)), settled=False
    )
    await session.run(
        f"CREATE USER IF NOT EXISTS {user} ACCOUNT LOCK", f"ALTER USER {user} {_attribute(both)}"
    )
    ((literal,),) = await session.run("SELECT @@partial_revokes")
    wanted = _pairs(account.grants)
    for database, privilege in sorted(_pairs(had) - wanted):
        await session.run(f"REVOKE IF EXISTS {privilege} ON {_scope(database, literal)} FROM {user}")
    for grant in account.grants:
        privileges = [each for each in grant.privileges if each != "GRANT OPTION"] or ["USAGE"]
        option = " WITH GRANT OPTION" * ("GRANT OPTION" in grant.privileges)
        listed = "ALL" if "ALL" in privileges else ", ".join(privileges)
        await session.run(f"GRANT {listed} ON {_scope(grant.database, literal)} TO {user}{option}")
    secret = f"IDENTIFIED BY {sql.text(password)}" * (both.password != account.secret.revision)
    if both.overlap and not account.overlap:
        await session.run(f"ALTER USER {user} DISCARD OLD PASSWORD")
    # Once for each rotation: a second time would put the new password in the old one's place.
    if secret and both.password and account.overlap not in ("", both.overlap):
        secret += " RETAIN CURRENT PASSWORD"
    await session.run(f"ALTER USER {user} {secret} ACCOUNT UNLOCK {_attribute(_wanted(account))}")


def _pairs(grants: tuple[Grant, ...]) -> set[tuple[str, str]]:
    return {(grant.database, privilege) for grant in grants for privilege in grant.privileges}


def _attribute(given: Given) -> str:
    return "ATTRIBUTE " + sql.text(msgspec.json.encode({"pilotage": given}).decode())


def _scope(database: str, literal: bool) -> str:
    """In a grant, `_` and `%` are wildcards unless partial_revokes is on."""
    if database == "*":
        return "*.*"
    escaped = database if literal else database.translate({ord(each): f"\\{each}" for each in "\\_%"})
    return f"{sql.identifier(escaped)}.*"
