"""Taking unsafe privileges from every account that is not Pilotage's or MySQL's own.

A global INSERT reaches the database mysql, and with it every account. partial_revokes could except that
database, but would change what `_` and `%` mean in existing grants. So such a privilege moves from `*.*`
to the pattern `%`, and a grant on mysql itself that only reads hides the pattern there.
"""

import contextlib
import json
import logging
import re
from collections.abc import Iterator

from pilotage.engines.mysql import names
from pilotage.engines.mysql.pilot.accounts import grant_tables
from pilotage.engines.mysql.pilot.accounts.grant_tables import (
    EVERY_DATABASE,
    GLOBAL,
    SYSTEM,
    GrantTables,
    Holder,
    Name,
    Rights,
    grant,
    revoke,
)
from pilotage.engines.mysql.pilot.server import sql
from pilotage.engines.mysql.privileges import HARMLESS, SUBSTITUTES, WRITES

log = logging.getLogger(__name__)

ROOT = Name("root", "localhost")
_SHIELD = "pilotage_on_mysql"
_STATIC = {*SUBSTITUTES, "FILE"}
_OF_MYSQL = {Name(f"mysql.{user}", "localhost") for user in ("infoschema", "session", "sys")}
OF_PILOTAGE = re.compile(rf"{sql.PILOT}|{names.SUPERUSER}|pilotage_replica_[0-9]+")


async def confine(session: sql.Session) -> list[str]:
    """Change what is unsafe, and return what MySQL refused. With nothing unsafe, it writes nothing."""
    tables = await grant_tables.read(session)
    refused = []
    for name, holder in tables.holders.items():
        if _is_system(name) or not (statements := list(remedies(name, tables))):
            continue
        log.warning("Confining the account %s: %s", name, "; ".join(statements))
        try:
            if name == ROOT:  # A replica with an earlier pilot has none, and could not apply a grant to it.
                await session.run(grant_tables.create_locked(name))
            await session.run(*statements)
            lost = holder.rights[GLOBAL] & ((WRITES - holder.restricted) | (tables.unsafe & _STATIC))
            if lost and not OF_PILOTAGE.fullmatch(name.user):
                await _end_sessions(session, name)
        except sql.Error as error:
            refused.append(f"MySQL refuses to confine the account {name}: {sql.message(error)}.")
    return refused


def shield(pattern: set[str]) -> set[str]:
    """Return the privileges to grant on the database mysql, so that a pattern's do not apply there.

    MySQL keeps no empty grant, so the least is SHOW VIEW: mysql has no view.
    """
    return pattern & HARMLESS or {"SHOW VIEW"}


def _is_system(name: Name) -> bool:
    home = "localhost" if name.user == names.SUPERUSER else "%"
    return name in _OF_MYSQL or (name.host == home and bool(OF_PILOTAGE.fullmatch(name.user)))


def remedies(name: Name, tables: GrantTables) -> Iterator[str]:
    """Yield the statements that confine an account. They grant before they revoke, so a break loses nothing."""
    holder = tables.holders[name]
    # MySQL prefers the closer host, so it would take the pilot or a replica for such an account.
    if OF_PILOTAGE.fullmatch(name.user) or (not name.user and name.host not in ("", "%", "localhost")):
        yield f"DROP USER IF EXISTS {name}"
        return
    if name == ROOT and not holder.locked:
        yield f"ALTER USER IF EXISTS {name} ACCOUNT LOCK"
    everywhere = holder.rights[GLOBAL]
    unsafe = everywhere & tables.unsafe
    if substitutes := {safe for privilege in unsafe for safe in SUBSTITUTES.get(privilege, ())} - everywhere:
        yield grant(name, GLOBAL, substitutes | everywhere & {"GRANT OPTION"})
    if tables.partial_revokes:
        if unrestricted := everywhere & WRITES - holder.restricted:
            yield revoke(name, SYSTEM, unrestricted)
    else:
        yield from _patterns_for_globals(name, tables)
        unsafe |= everywhere & WRITES
    if unsafe:
        yield revoke(name, GLOBAL, unsafe)
    for scope, held in holder.rights.items():
        if scope.literal == SYSTEM.database and held & WRITES:
            yield revoke(name, scope, held & WRITES)
    for role in sorted(filter(_is_system, holder.roles)):
        yield f"REVOKE IF EXISTS {role} FROM {name} IGNORE UNKNOWN USER"
    for proxied in sorted(holder.proxied):
        if not proxied.user or _is_system(proxied):
            yield f"REVOKE IF EXISTS PROXY ON {proxied} FROM {name} IGNORE UNKNOWN USER"


def _patterns_for_globals(name: Name, tables: GrantTables) -> Iterator[str]:
    """Yield the grants that repeat an account's global write privileges on `%` and its databases."""
    held = tables.holders[name].rights
    wanted = {scope: privileges for scope, privileges in held.items() if scope.is_database}
    if moved := held[GLOBAL] & WRITES:
        for scope in tables.database_scopes(name) | {EVERY_DATABASE}:
            if share := scope.share_of(moved):
                wanted[scope] = wanted.get(scope, set()) | share
    yield from _shield_statements(name, tables.holders[name], wanted)
    for scope in sorted(wanted):
        if missing := wanted[scope] - held.get(scope, set()):
            yield grant(name, scope, missing)


def _shield_statements(name: Name, holder: Holder, rights: Rights) -> Iterator[str]:
    """Keep a grant on mysql while a pattern covers it. An attribute lists what was added, to be revoked later."""
    held = holder.rights.get(SYSTEM, set())
    noted = str(holder.attributes.get(_SHIELD, ""))
    added = held & set(noted.split(","))
    patterns = [
        scope for scope in rights if scope.literal != SYSTEM.database and scope.covers(SYSTEM.database)
    ]
    due = set()
    if patterns and not (held - added) & HARMLESS:
        closest = max(
            patterns, key=lambda scope: (len(re.split("[%_]", scope.database)[0]), scope.database != "%")
        )
        due = shield(rights[closest])
    if due - held:
        yield _record_shield(name, added | due)
        yield grant(name, SYSTEM, due - held)
    if added - due:
        yield revoke(name, SYSTEM, added - due)
    if added - due or (noted and not due):
        yield _record_shield(name, due)


def _record_shield(name: Name, added: set[str]) -> str:
    """Return the statement that records which privileges on mysql were added."""
    attribute = json.dumps({_SHIELD: ",".join(sorted(added)) or None})
    return f"ALTER USER IF EXISTS {name} ATTRIBUTE {sql.text(attribute)}"


async def _end_sessions(session: sql.Session, name: Name) -> None:
    """Kill the sessions of an account's user.

    A session keeps the static global privileges that it logged in with.
    """
    for (thread,) in await session.run(
        "SELECT PROCESSLIST_ID FROM performance_schema.threads "
        f"WHERE NAME = 'thread/sql/one_connection' AND PROCESSLIST_USER = {sql.text(name.user)}"
    ):
        with contextlib.suppress(sql.Error):  # It may have ended by now.
            await session.run(f"KILL {thread}")
