"""Reading what every account holds, and the statements that grant and revoke."""

import re
import secrets
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import PurePath
from typing import NamedTuple

import msgspec

from pilotage.api.pod import PRIVATE
from pilotage.engines.mysql import names, privileges
from pilotage.engines.mysql.pilot.server import sql
from pilotage.engines.mysql.privileges import GRANT_OPTION

_TABLES = ("user", "db", "tables_priv", "global_grants", "proxies_priv", "role_edges")
_DIGEST = "LEFT(SHA2(IFNULL(authentication_string, ''), 256), 16)"
_OF_DB = sorted(privileges.OF_A_DATABASE | {GRANT_OPTION})
_OF_USER = sorted({*_OF_DB, *privileges.OF_A_SERVER, *privileges.SUBSTITUTES})
_COLUMNS = {  # Those that are not named after their privilege.
    "CREATE TEMPORARY TABLES": "Create_tmp_table",
    "REPLICATION CLIENT": "Repl_client",
    "REPLICATION SLAVE": "Repl_slave",
    "SHOW DATABASES": "Show_db",
    GRANT_OPTION: "Grant",
}


class Name(NamedTuple):
    """The name of an account or a role."""

    user: str
    host: str = "%"

    def __str__(self) -> str:
        return f"{sql.text(self.user)}@{sql.text(self.host)}"


class Scope(NamedTuple):
    """What a privilege is held on. Without a table, `database` is a pattern, as for LIKE."""

    database: str = ""
    table: str = ""

    def __str__(self) -> str:
        return ".".join(sql.identifier(name) if name else "*" for name in self)

    @property
    def is_database(self) -> bool:
        """Whether this is a whole database or a pattern, and not a table or `*.*`."""
        return bool(self.database and not self.table)

    @property
    def literal(self) -> str:
        """The database's name without escapes."""
        return self.database.replace("\\", "")

    def share_of(self, wider: set[str]) -> set[str]:
        """Return the part of a wider grant that this one must repeat, as it would otherwise hide it."""
        if self.literal == "performance_schema":  # MySQL refuses the rest there.
            return wider & {"DELETE", "DROP", "INSERT", "SELECT", "UPDATE"}
        return set() if self.literal in ("mysql", "information_schema") else wider

    def covers(self, database: str) -> bool:
        """Whether this pattern matches a database."""
        wildcards = {"%": ".*", "_": "."}
        tokens = re.findall(r"\\.|.", self.database, re.DOTALL)
        pattern = "".join(wildcards.get(token) or re.escape(token[-1]) for token in tokens)
        return self.is_database and bool(re.fullmatch(pattern, database, re.DOTALL))


GLOBAL = Scope()
EVERY_DATABASE = Scope("%")
SYSTEM = Scope("mysql")
Rights = dict[Scope, set[str]]


@dataclass
class Holder:
    """An account or a role, and what it holds."""

    locked: bool = False
    max_connections: int = 0
    password_hash: str = ""  # A digest of what MySQL stores.
    attributes: dict[str, object] = field(default_factory=dict)
    rights: Rights = field(default_factory=dict)
    restricted: set[str] = field(default_factory=set)  # Global privileges that are revoked on mysql.
    roles: set[Name] = field(default_factory=set)
    proxied: set[Name] = field(default_factory=set)


@dataclass
class GrantTables:
    """Every account of a server, and the settings that decide what a grant means there."""

    holders: dict[Name, Holder]
    partial_revokes: bool  # If so, a database's name in a grant is no pattern.
    lower_case: bool
    unsafe: set[str]  # Global privileges that no client may hold.

    def related(self, name: Name) -> set[Name]:
        """Return the account, and all that a chain of granted roles joins it to."""
        found = set[Name]()
        new = {name}
        while new:
            found |= new
            roles = {role for joined in new for role in self.holders.get(joined, Holder()).roles}
            new = (roles | {other for other, holder in self.holders.items() if holder.roles & new}) - found
        return found

    def database_scopes(self, name: Name) -> set[Scope]:
        """Return the grants that would hide a pattern's from the account: MySQL uses only the closest match."""
        holders = [self.holders[joined] for joined in self.related(name) if joined in self.holders]
        return {scope for holder in holders for scope in holder.rights if scope.is_database}


async def checksums(session: sql.Session) -> object:
    """Return a value that changes whenever an account or a grant does."""
    return await session.run("CHECKSUM TABLE " + ", ".join(f"mysql.{table}" for table in _TABLES))


async def password_hash(session: sql.Session, name: Name) -> str:
    """Return a digest of an account's stored password, or an empty string if there is no such account."""
    rows = await session.run(
        f"SELECT {_DIGEST} FROM mysql.user WHERE User = {sql.text(name.user)} AND Host = {sql.text(name.host)}"
    )
    return str(rows[0][0]) if rows else ""


async def read(session: sql.Session) -> GrantTables:
    """Read every account with its privileges, roles and proxies."""
    holders = {}
    for user, host, locked, limit, digest, attributes, flags in await session.run(
        f"SELECT User, Host, account_locked = 'Y', max_user_connections, {_DIGEST}, "
        f"IFNULL(User_attributes, '{{}}'), {_flags(_OF_USER)} FROM mysql.user"
    ):
        stored = msgspec.json.decode(attributes)
        holders[Name(user, host)] = Holder(
            locked=bool(locked),
            max_connections=limit,
            password_hash=digest,
            attributes=stored.get("metadata") or {},
            rights={GLOBAL: _held(_OF_USER, flags)},
            restricted={
                privilege
                for restriction in stored.get("Restrictions", ())
                if restriction["Database"] == SYSTEM.database
                for privilege in restriction["Privileges"]
            },
        )

    async def rows(columns: str, table: str, key: str = "User, Host") -> list[tuple[Holder, list[str]]]:
        found = await session.run(f"SELECT {key}, {columns} FROM mysql.{table}")
        return [(holders[name], rest) for user, host, *rest in found if (name := Name(user, host)) in holders]

    dynamic = set()
    for holder, (privilege,) in await rows("UPPER(PRIV)", "global_grants"):
        if re.fullmatch(r"\w+", privilege):
            holder.rights[GLOBAL].add(privilege)
            dynamic.add(privilege)
    for holder, (database, flags) in await rows(f"Db, {_flags(_OF_DB)}", "db WHERE Db <> ''"):
        holder.rights[Scope(database)] = _held(_OF_DB, flags)
    for holder, (database, table, listed) in await rows(
        "Db, Table_name, UPPER(CONCAT(Table_priv, ',', Column_priv))", "tables_priv"
    ):
        holder.rights[Scope(database, table)] = set(listed.replace("GRANT", GRANT_OPTION).split(",")) - {""}
    for holder, role in await rows("FROM_USER, FROM_HOST", "role_edges", "TO_USER, TO_HOST"):
        holder.roles.add(Name(*role))
    for holder, proxied in await rows("Proxied_user, Proxied_host", "proxies_priv"):
        holder.proxied.add(Name(*proxied))
    ((partial, lower_case, folder),) = await session.run(
        "SELECT @@partial_revokes, @@lower_case_table_names, @@secure_file_priv"
    )
    unsafe = (dynamic - privileges.SAFE) | privileges.SUBSTITUTES.keys()
    if _exposes_private_files(folder):
        unsafe.add("FILE")
    return GrantTables(holders, bool(partial), bool(lower_case), unsafe)


def new_password() -> str:
    """Return a random password that fits any policy."""
    return secrets.token_urlsafe(20) + "aA1-"


def create_locked(name: Name) -> str:
    """Return the statement that creates a locked account, unless it exists."""
    return f"CREATE USER IF NOT EXISTS {name} IDENTIFIED BY {sql.text(new_password())} ACCOUNT LOCK"


def grant(name: Name, scope: Scope, granted: Iterable[str]) -> str:
    """Return a GRANT statement."""
    listed = ", ".join(sorted(set(granted) - {GRANT_OPTION})) or "USAGE"
    return f"GRANT {listed} ON {scope} TO {name}" + (" WITH GRANT OPTION" if GRANT_OPTION in granted else "")


def revoke(name: Name, scope: Scope, revoked: Iterable[str]) -> str:
    """Return a REVOKE statement that cannot fail on a replica whose grants differ, as root@localhost's may."""
    return f"REVOKE IF EXISTS {', '.join(sorted(revoked))} ON {scope} FROM {name} IGNORE UNKNOWN USER"


def _flags(listed: list[str]) -> str:
    """Return SQL that joins the Y or N columns of these privileges into one string, for `_held`."""
    return f"CONCAT({', '.join(_COLUMNS.get(name, name.replace(' ', '_')) + '_priv' for name in listed)})"


def _held(listed: list[str], flags: str) -> set[str]:
    return {name for name, flag in zip(listed, flags, strict=True) if flag == "Y"}


def _exposes_private_files(folder: str | None) -> bool:
    """Whether FILE, under this secure_file_priv, reaches the pod's passwords or the server's own files."""
    if folder in (None, "NULL"):
        return False
    root = PurePath(folder or "/")
    return any(PurePath(path).is_relative_to(root) for path in (PRIVATE, f"{names.DATA}/data", "/proc"))
