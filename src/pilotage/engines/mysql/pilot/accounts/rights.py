"""The grants that carry out an account's orders."""

from collections.abc import Iterable

from pilotage.engines.mysql.orders import Permit
from pilotage.engines.mysql.pilot.accounts.confinement import shield
from pilotage.engines.mysql.pilot.accounts.grant_tables import (
    EVERY_DATABASE,
    GLOBAL,
    SYSTEM,
    GrantTables,
    Name,
    Rights,
    Scope,
)
from pilotage.engines.mysql.privileges import OF_A_DATABASE, OF_A_TABLE, OF_ADMIN, SUBSTITUTES, WRITES

_ESCAPES = str.maketrans({"\\": "\\\\", "_": "\\_", "%": "\\%"})


def asked(permits: Iterable[Permit], tables: GrantTables) -> Rights:
    """Return the permits as they are written, in MySQL's terms. Global ALL means all that admin may hold."""
    rights: Rights = {}
    for permit in permits:
        scope = _scope(permit, tables)
        listed = set(permit.privileges)
        if "ALL" in listed:
            listed |= _all_privileges(scope)
        rights.setdefault(scope, set()).update(listed - {"ALL", "USAGE"})
    return rights


def _all_privileges(scope: Scope) -> frozenset[str]:
    if scope == GLOBAL:
        return OF_ADMIN
    return OF_A_TABLE if scope.table else OF_A_DATABASE


def wanted(name: Name, permits: Iterable[Permit], tables: GrantTables) -> Rights:
    """Return what the account is to hold: the safe form of each permit, with grants that overlap added up."""
    permits = tuple(permits)
    rights = asked(permits, tables)
    everywhere = rights.setdefault(GLOBAL, set())
    for privilege in everywhere & tables.unsafe:
        everywhere |= SUBSTITUTES.get(privilege, set())
    everywhere -= tables.unsafe
    if not tables.partial_revokes:
        patterns = {_scope(permit, tables) for permit in permits if permit.prefix}
        if moved := everywhere & WRITES:
            everywhere -= moved
            rights[EVERY_DATABASE] = moved
            patterns.add(EVERY_DATABASE)
        rights = _added_up(rights, patterns, tables.database_scopes(name) if patterns else set())
        if reaching := [rights[pattern] for pattern in patterns if pattern.covers(SYSTEM.database)]:
            rights[SYSTEM] = shield(rights.get(SYSTEM, set()).union(*reaching))
    return {scope: privileges for scope, privileges in rights.items() if privileges}


def _added_up(rights: Rights, patterns: set[Scope], others: set[Scope]) -> Rights:
    """Add to each grant the privileges of the patterns that cover it, since MySQL uses only the closest."""
    total = dict(rights)
    for scope in rights.keys() | others:
        for pattern in patterns:
            covered = scope.is_database and scope.database.startswith(pattern.database[:-1])
            if covered and (share := scope.share_of(rights[pattern])):
                total[scope] = total.get(scope, set()) | share
    return total


def _scope(permit: Permit, tables: GrantTables) -> Scope:
    database = permit.database
    table = permit.table
    if tables.lower_case:
        database = database.lower()
        table = table.lower()
    if permit.prefix:
        return Scope(database.translate(_ESCAPES) + "%")
    if database == "*":
        return GLOBAL
    return Scope(database if table or tables.partial_revokes else database.translate(_ESCAPES), table)
