"""A MySQL cluster's databases and users: their Secrets, their orders, and what is refused in them."""

from collections.abc import Iterator

from msgspec.structs import replace

from pilotage.api.mysql import MySQLCluster, MySQLSpec
from pilotage.api.mysql_accounts import Grant
from pilotage.api.schema import Problem
from pilotage.engines.mysql import names
from pilotage.engines.mysql.operator import privileges
from pilotage.engines.mysql.orders import Account, Orders
from pilotage.kube import kinds
from pilotage.operator import marks, validation
from pilotage.operator.engine import Credential
from pilotage.operator.validation import Path
from pilotage.operator.view import View

SYSTEM_DATABASES = ("mysql", "sys", "information_schema", "performance_schema")
_EVERYTHING = (Grant(database="*", privileges=("ALL", "GRANT OPTION")),)


def credentials(view: View[MySQLCluster]) -> tuple[Credential, ...]:
    spec, name, writes = view.cluster.spec, view.name, names.primary_service(view.name)
    users = (
        Credential(
            secret=names.user_secret(name, user),
            username=user.name,
            service=writes,
            database=next((grant.database for grant in user.grants if grant.database != "*"), ""),
            source=user.password_secret,
        )
        for user in spec.users
    )
    return Credential(secret=names.admin_secret(name), username=names.ADMIN, service=writes), *users


def added_to(orders: Orders, view: View[MySQLCluster]) -> Orders:
    """The orders, with the spec's databases and users."""
    databases = tuple(database.name for database in view.cluster.spec.databases)
    return replace(orders, databases=databases, accounts=_accounts(view))


def _accounts(view: View[MySQLCluster]) -> tuple[Account, ...]:
    """A user whose Secret is missing has no revision, and is left as it is."""
    users = {user.name: (names.user_secret(view.name, user), user.grants) for user in view.cluster.spec.users}
    accounts = []
    for name, (secret, grants) in (
        {names.ADMIN: (names.admin_secret(view.name), _EVERYTHING)} | users
    ).items():
        normal = (
            Grant(database=each.database, privileges=tuple(map(privileges.normal, each.privileges)))
            for each in grants
        )
        mark = marks.read(view.objects.get((kinds.SECRET, secret)))
        overlap = mark.by if mark.until else ""
        accounts.append(Account(name=name, secret=view.secret(secret), grants=tuple(normal), overlap=overlap))
    return tuple(accounts)


def problems(cluster: MySQLCluster) -> Iterator[Problem]:
    yield from _databases(cluster.spec)
    yield from _users(cluster.metadata.name, cluster.spec)


def _databases(spec: MySQLSpec) -> Iterator[Problem]:
    yield from validation.repeats(("spec", "databases"), spec.databases)
    for index, database in enumerate(spec.databases):
        path, name = ("spec", "databases", index, "name"), database.name
        yield from _identifier(path, name)
        if name.lower() in SYSTEM_DATABASES or name == "*":
            yield Problem(path, f"{name!r} is reserved")


def _reserved(user: str) -> bool:
    return user.lower() in ("root", names.ADMIN) or user.lower().startswith(("pilotage_", "mysql."))


def _users(cluster: str, spec: MySQLSpec) -> Iterator[Problem]:
    yield from validation.users(names.base(cluster), spec.users, _reserved)
    for index, user in enumerate(spec.users):
        path = ("spec", "users", index)
        yield from _identifier((*path, "name"), user.name)
        for position, grant in enumerate(user.grants):
            yield from _grant((*path, "grants", position), grant)


def _grant(path: Path, grant: Grant) -> Iterator[Problem]:
    yield from _identifier((*path, "database"), grant.database)
    for index, privilege in enumerate(grant.privileges):
        if cause := privileges.refusal(privilege, grant.database):
            yield Problem((*path, "privileges", index), cause)


def _identifier(path: Path, name: str) -> Iterator[Problem]:
    if name != name.rstrip() or any(ord(each) > 0xFFFF or ord(each) < 0x20 for each in name):
        yield Problem(
            path,
            f"{name!r} cannot be used: it ends in a space, or has a control character or one beyond U+FFFF",
        )
