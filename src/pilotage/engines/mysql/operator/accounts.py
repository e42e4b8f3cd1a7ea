"""A MySQL cluster's databases and users: their Secrets, their orders, and what is refused in them."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from pilotage.api.mysql import MySQLCluster, MySQLSpec
from pilotage.api.mysql_accounts import Database, Grant, MySQLUser
from pilotage.api.schema import Problem
from pilotage.cluster import validation
from pilotage.cluster.engine import Credential
from pilotage.cluster.security import rotation_state
from pilotage.cluster.validation import Path
from pilotage.cluster.view import View
from pilotage.engines.mysql import names, settings
from pilotage.engines.mysql.operator import privileges
from pilotage.engines.mysql.orders import Account, Encoding, Orders, Permit
from pilotage.kube import kinds

SYSTEM_DATABASES = ("mysql", "sys", "information_schema", "performance_schema")
# The pilot gives only the safe part of a global ALL.
_ADMIN = MySQLUser(name=names.ADMIN, grants=(Grant(database="*", privileges=("ALL", "GRANT OPTION")),))


def credentials(view: View[MySQLCluster]) -> tuple[Credential, ...]:
    """Return the credential Secrets to keep: admin's, and one for each user."""
    spec = view.cluster.spec
    name = view.name
    writes = names.primary_service(view.name)
    users = (
        Credential(
            secret=names.user_secret(name, user),
            username=user.name,
            service=writes,
            database=next((grant.database for grant in user.grants if grant.database not in ("", "*")), ""),
            source=user.password_secret,
        )
        for user in spec.users
    )
    return Credential(secret=names.admin_secret(name), username=names.ADMIN, service=writes), *users


def added_to(orders: Orders, view: View[MySQLCluster]) -> Orders:
    """Return the orders with the spec's databases and users added."""
    spec = view.cluster.spec
    users = [_account(view, names.user_secret(view.name, user), user) for user in spec.users]
    return replace(
        orders,
        databases=tuple(database.name for database in spec.databases),
        encodings={
            database.name: _encoding(database)
            for database in spec.databases
            if database.character_set or database.collation
        },
        accounts=(_account(view, names.admin_secret(view.name), _ADMIN), *users),
    )


def _encoding(database: Database) -> Encoding:
    """Return a database's character set and collation, spelled as MySQL reports them."""
    character_set, collation = (
        re.sub(r"^utf8(?=_|$)", "utf8mb3", name.lower())
        for name in (database.character_set, database.collation)
    )
    return Encoding(character_set=character_set, collation=collation)


def _account(view: View[MySQLCluster], secret: str, user: MySQLUser) -> Account:
    """Return the order for one user. A user whose Secret is missing has no revision, and is left as it is."""
    grants = []
    permits = []
    for grant in user.grants:
        listed = tuple(map(privileges.normal, grant.privileges))
        if grant.database_pattern:
            permits.append(Permit(database=grant.database_pattern[:-1], prefix=True, privileges=listed))
        elif grant.table:
            permits.append(Permit(database=grant.database, table=grant.table, privileges=listed))
        else:
            grants.append(Grant(database=grant.database, privileges=listed))
    rotation = rotation_state.read(view.objects.get((kinds.SECRET, secret)))
    return Account(
        name=user.name,
        secret=view.secret(secret),
        grants=tuple(grants),
        permits=tuple(permits),
        max_connections=user.max_connections,
        overlap=rotation.by if rotation.until else "",
    )


def problems(cluster: MySQLCluster) -> Iterator[Problem]:
    """Yield what is wrong in the spec's databases, users and grants."""
    yield from _database_problems(cluster.spec)
    yield from _user_problems(cluster.metadata.name, cluster.spec)


def _database_problems(spec: MySQLSpec) -> Iterator[Problem]:
    yield from validation.repeats(("spec", "databases"), spec.databases)
    for index, database in enumerate(spec.databases):
        path = ("spec", "databases", index, "name")
        name = database.name
        yield from _identifier_problems(path, name)
        if name.lower() in SYSTEM_DATABASES or name == "*":
            yield Problem(path, f"{name!r} is reserved")
        encoding = _encoding(database)
        if encoding.collation and encoding.character_set not in ("", encoding.collation.partition("_")[0]):
            yield Problem(
                ("spec", "databases", index, "collation"),
                f"{database.collation} is not a collation of {database.character_set}",
            )


def _is_reserved(user: str) -> bool:
    return user.lower() in ("root", names.ADMIN) or user.lower().startswith(("pilotage_", "mysql."))


def _user_problems(cluster: str, spec: MySQLSpec) -> Iterator[Problem]:
    yield from validation.users(names.base(cluster), spec.users, _is_reserved)
    for index, user in enumerate(spec.users):
        path = ("spec", "users", index)
        yield from _identifier_problems((*path, "name"), user.name)
        for position, grant in enumerate(user.grants):
            yield from _grant_problems((*path, "grants", position), grant)
            if grant.database_pattern and _has_partial_revokes(spec):
                yield Problem(
                    (*path, "grants", position, "databasePattern"),
                    "MySQL has no patterns while config sets partial_revokes",
                )


def _has_partial_revokes(spec: MySQLSpec) -> bool:
    return any(
        settings.variable(settings.option(key)) == "partial_revokes"
        and str(value).lower() in ("on", "true", "1")
        for key, value in spec.config.items()
    )


def _grant_problems(path: Path, grant: Grant) -> Iterator[Problem]:
    pattern = grant.database_pattern
    yield from _identifier_problems((*path, "database"), grant.database)
    yield from _identifier_problems((*path, "databasePattern"), pattern)
    yield from _identifier_problems((*path, "table"), grant.table)
    if bool(grant.database) == bool(pattern):
        yield Problem(path, "give either database or databasePattern")
    elif pattern and pattern.find("*") != len(pattern) - 1:
        yield Problem(
            (*path, "databasePattern"), f'{pattern!r} must end in "*" and have no other, as in "test_*"'
        )
    elif grant.table and grant.database in ("", "*"):
        yield Problem((*path, "table"), "a table needs the exact name of its database")
    elif grant.table == "*":
        yield Problem((*path, "table"), "leave it out to grant on every table")
    for index, privilege in enumerate(grant.privileges):
        if cause := privileges.refusal(privilege, grant):
            yield Problem((*path, "privileges", index), cause)


def _identifier_problems(path: Path, name: str) -> Iterator[Problem]:
    if name != name.rstrip() or any(ord(character) > 0xFFFF or ord(character) < 0x20 for character in name):
        yield Problem(
            path,
            f"{name!r} cannot be used: it ends in a space, or has a control character or one beyond U+FFFF",
        )
