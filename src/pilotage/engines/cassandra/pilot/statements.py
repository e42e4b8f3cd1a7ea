"""The pilot's CQL. Names and passwords go in as parameters or quoted identifiers, never as text of ours."""

import secrets
import ssl
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager

from cassandra import AuthenticationFailed, ConsistencyLevel
from cassandra.cluster import NoHostAvailable, Session
from cassandra.policies import WhiteListRoundRobinPolicy
from cassandra.query import SimpleStatement

from pilotage.engines.cassandra import cql, names
from pilotage.engines.cassandra.orders import OUT, SIMPLE, Account, Factors
from pilotage.pilot import certificates

PERMISSIONS = ("ALTER", "AUTHORIZE", "CREATE", "DROP", "MODIFY", "SELECT")


class LockedOut(Exception):
    """The server refuses every password that the pilot has."""


@contextmanager
def login(address: str, remote: Sequence[str], passwords: Sequence[str]) -> Iterator[tuple[Session, str]]:
    """Log in as the pilots' own role, and yield the session with the password that worked.

    The first of `passwords` is the wanted one. On a new ring, the role is first created through the default
    login.
    """
    password = passwords[0]
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    hosts = list(remote) or [address]
    tls.check_hostname = False
    if remote:
        tls.load_verify_locations(certificates.SERVER_CA)
    else:  # The pod's own server, whose certificate may be the user's, from any issuer.
        tls.verify_mode = ssl.CERT_NONE

    def attempt(stack: ExitStack, user: str, secret: str) -> Session | None:
        """Return a session, or None if the password is wrong."""
        try:
            return stack.enter_context(
                cql.connect(hosts, user, secret, tls, WhiteListRoundRobinPolicy(hosts))
            )
        except NoHostAvailable as error:
            if all(
                isinstance(cause, AuthenticationFailed) and "incorrect" in str(cause)
                for cause in error.errors.values()
            ):
                return None
            raise

    with ExitStack() as stack:
        for candidate in dict.fromkeys(filter(None, passwords)):
            if session := attempt(stack, names.PILOT, candidate):
                yield session, candidate
                return
        if first := attempt(stack, names.DEFAULT_LOGIN, names.DEFAULT_LOGIN):
            first.execute(
                "CREATE ROLE IF NOT EXISTS %s WITH SUPERUSER = true AND LOGIN = true AND PASSWORD = %s",
                (names.PILOT, password),
            )
            if session := attempt(stack, names.PILOT, password):
                yield session, password
                return
    raise LockedOut(
        f"the server refuses the password of the role {names.PILOT}. On a new ring this passes in a moment; "
        "otherwise the role's Secret was changed, and needs its old password back"
    )


def explain(error: Exception) -> str:
    """Return a driver's error as a short text."""
    causes = list(error.errors.values()) if isinstance(error, NoHostAvailable) else []
    return str(causes[0] if causes else error)[:400]


def set_accounts(
    session: Session, accounts: Sequence[Account], passwords: Mapping[str, str]
) -> dict[str, str]:
    """Create or update the roles, drop the managed ones that are not listed, and disable the default login.

    An account with no password has no Secret for now, and is left as it is. Returns each role's password hash.
    """
    logins = {
        row.role: row.can_login for row in session.execute("SELECT role, can_login FROM system_auth.roles")
    }
    if logins.get(names.DEFAULT_LOGIN):
        session.execute("ALTER ROLE %s WITH SUPERUSER = false AND LOGIN = false", (names.DEFAULT_LOGIN,))
        session.execute("ALTER ROLE %s WITH PASSWORD = %s", (names.DEFAULT_LOGIN, secrets.token_urlsafe()))
    session.execute("CREATE ROLE IF NOT EXISTS %s", (names.MANAGED,))
    managed = {
        row.member
        for row in session.execute(
            "SELECT member FROM system_auth.role_members WHERE role = %s", (names.MANAGED,)
        )
    }
    for account in accounts:
        if account.name in passwords:
            _set_account(
                session, account, passwords[account.name], account.name in logins, account.name in managed
            )
    for name in managed - {account.name for account in accounts}:
        session.execute("DROP ROLE IF EXISTS %s", (name,))
    return dict(session.execute("SELECT role, salted_hash FROM system_auth.roles"))


def keep_accounts(session: Session, accounts: Sequence[Account], hashes: dict[str, str]) -> list[str]:
    """Put back the grants that were changed by hand, or dropped with their keyspace.

    Returns the roles that must be set again, with their passwords. `hashes` has the password hashes that were
    set. Those that it lacks are added, as they are now.
    """
    query = "SELECT role, can_login, is_superuser, salted_hash FROM system_auth.roles"
    roles = {row.role: row for row in session.execute(query)}
    default = roles.get(names.DEFAULT_LOGIN)
    changed = [names.DEFAULT_LOGIN] if default and default.can_login else []
    for account in accounts:
        if not account.secret.revision or account.name == names.PILOT:
            continue
        role = roles.get(account.name)
        if (
            not role
            or (role.can_login, role.is_superuser) != (True, account.superuser)
            or hashes.setdefault(account.name, role.salted_hash) != role.salted_hash
        ):
            changed.append(account.name)
        elif not account.superuser:
            set_grants(session, account)
    return changed


def _set_account(session: Session, account: Account, password: str, exists: bool, managed: bool) -> None:
    name = account.name
    if name == names.PILOT:  # A role cannot alter its own superuser status.
        if password != session.cluster.auth_provider.password:
            session.execute("ALTER ROLE %s WITH PASSWORD = %s", (name, password))
        return
    verb = "ALTER" if exists else "CREATE"
    session.execute(
        f"{verb} ROLE %s WITH LOGIN = true AND SUPERUSER = %s AND PASSWORD = %s",
        (name, account.superuser, password),
    )
    if not account.superuser:
        if not managed:
            session.execute("GRANT %s TO %s", (names.MANAGED, name))
        set_grants(session, account)


def set_grants(session: Session, account: Account) -> None:
    """Make a role's permissions on keyspaces match its grants.

    Those on a table, a function or a role are left alone.
    """
    keyspaces = {name for (name,) in session.execute("SELECT keyspace_name FROM system_schema.keyspaces")}
    wanted = {
        (grant.keyspace, permission)
        for grant in account.grants
        if grant.keyspace in ("*", *keyspaces)
        for permission in (PERMISSIONS if "ALL" in grant.privileges else grant.privileges)
    }
    rows = session.execute(
        "SELECT resource, permissions FROM system_auth.role_permissions WHERE role = %s", (account.name,)
    )
    held = {
        (row.resource.partition("/")[2] or "*", permission)
        for row in rows
        if row.resource.partition("/")[0] == "data" and row.resource.count("/") < 2
        for permission in row.permissions or ()
        if permission in PERMISSIONS
    }
    for keyspace, permission in sorted(wanted - held):
        session.execute(f"GRANT {permission} ON {_resource(keyspace)} TO %s", (account.name,))
    for keyspace, permission in sorted(held - wanted):
        session.execute(f"REVOKE {permission} ON {_resource(keyspace)} FROM %s", (account.name,))


def _resource(keyspace: str) -> str:
    return "ALL KEYSPACES" if keyspace == "*" else f"KEYSPACE {cql.identifier(keyspace)}"


def create_keyspaces(session: Session, keyspaces: Factors) -> None:
    """Create the keyspaces that do not exist, with these replication factors."""
    for keyspace, factors in sorted(keyspaces.items()):
        replication = {"class": "NetworkTopologyStrategy"} | {name: str(n) for name, n in factors.items()}
        statement = f"CREATE KEYSPACE IF NOT EXISTS {cql.identifier(keyspace)} WITH replication = %s"
        session.execute(statement, (replication,))


def replicate(session: Session, changes: Factors, now: Factors) -> None:
    """Change the keyspaces' replication factors, and then bring system_auth's replicas up to date."""
    gone = dict.fromkeys(vanished(session, now), OUT)  # The server refuses their names.
    for keyspace in sorted(changes.keys() & now.keys()):
        merged = now[keyspace] | (gone if keyspace in names.SYSTEM_KEYSPACES else {}) | changes[keyspace]
        factors = {name: str(factor) for name, factor in merged.items() if factor != OUT and name != SIMPLE}
        replication = {"class": "NetworkTopologyStrategy", **factors}
        session.execute(f"ALTER KEYSPACE {cql.identifier(keyspace)} WITH replication = %s", (replication,))
    session.cluster.refresh_keyspace_metadata(names.AUTH, max_schema_agreement_wait=30)
    if names.AUTH in changes:
        # A read at ALL repairs every row that it returns, on every replica, and these tables are small.
        tables = session.execute(
            "SELECT table_name FROM system_schema.tables WHERE keyspace_name = %s", (names.AUTH,)
        )
        for (table,) in list(tables):
            query = f"SELECT * FROM {names.AUTH}.{cql.identifier(table)}"
            list(session.execute(SimpleStatement(query, consistency_level=ConsistencyLevel.ALL)))


def vanished(session: Session, now: Factors) -> tuple[str, ...]:
    """Return the datacenters that a system keyspace names, and that have no node."""
    named = {datacenter for keyspace in names.SYSTEM_KEYSPACES for datacenter in now.get(keyspace, ())}
    present = {host.datacenter for host in session.cluster.metadata.all_hosts()}
    return tuple(sorted(named - present - {SIMPLE}))


def graces(session: Session) -> dict[str, int]:
    """Return the gc_grace_seconds of each of the users' tables."""
    rows = session.execute("SELECT keyspace_name, table_name, gc_grace_seconds FROM system_schema.tables")
    system = (*names.LOCAL_KEYSPACES, *names.SYSTEM_KEYSPACES)
    return {f"{keyspace}.{table}": grace for keyspace, table, grace in rows if keyspace not in system}


def first_row(session: Session, query: str) -> Sequence[object] | None:
    """Run a user's SELECT, and return its first row. The server takes only one statement at a time."""
    if query.lstrip()[:6].upper() != "SELECT":
        raise ValueError("it is not a SELECT")
    return next(iter(session.execute(query, timeout=None)), None)  # A page before the last can be empty.
