"""Copies roles and their permissions, as rows of system_auth, into a backup and back into a restored ring.

Rows keep what statements cannot read back, such as the hashes of passwords.
"""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence

from cassandra import ConsistencyLevel
from cassandra.cluster import Session
from cassandra.query import SimpleStatement

from pilotage.api.schema import Json
from pilotage.engines.cassandra import cql, names
from pilotage.engines.cassandra.orders import Account
from pilotage.engines.cassandra.pilot import statements

Rows = Mapping[str, list[Json]]  # By table.
_NEVER_RESTORED = (names.PILOT, names.MANAGED, names.DEFAULT_LOGIN)


def dump(session: Session) -> dict[str, list[Json]]:
    """Return the rows of every table of system_auth. It needs no other datacenter."""
    tables = session.execute(
        "SELECT table_name FROM system_schema.tables WHERE keyspace_name = %s", (names.AUTH,)
    )
    found = {}
    for (table,) in list(tables):
        query = f"SELECT JSON * FROM {names.AUTH}.{cql.identifier(table)}"
        rows = session.execute(SimpleStatement(query, consistency_level=ConsistencyLevel.LOCAL_QUORUM))
        found[table] = [json.loads(text) for (text,) in rows]
    return found


def restorable(rows: Rows, accounts: Collection[str]) -> Iterator[tuple[str, Json]]:
    """Yield the rows to restore, with their tables, for a ring whose spec has these accounts.

    The source's own `users` that the spec lacks are left out, with every mention of them. An account of the spec
    keeps its new password, and gets back the roles and permissions that it was given by hand.
    """
    managed = {row["member"] for row in rows.get("role_members", ()) if row["role"] == names.MANAGED}
    dropped = {*_NEVER_RESTORED, *(managed - {*accounts})}
    resources = {f"roles/{name}" for name in dropped}
    for table, found in rows.items():
        for row in found:
            if {row.get("role"), row.get("member")} & dropped or row.get("resource") in resources:
                continue
            if table != "roles":
                yield table, row
                continue
            member_of = {*(row["member_of"] or ())} - dropped
            if row["role"] not in accounts:
                yield table, row | {"member_of": sorted(member_of)}
            elif member_of:
                own = () if row["role"] == names.ADMIN else (names.MANAGED,)
                yield table, {"role": row["role"], "member_of": sorted({*member_of, *own})}


def replay(session: Session, rows: Rows, accounts: Sequence[Account]) -> None:
    """Write a backup's roles to every replica, and bring the accounts' grants back to what the spec says."""
    users = [account for account in accounts if not account.superuser]
    existing = {name for (name,) in session.execute("SELECT role FROM system_auth.roles")}
    for account in users:
        if account.name not in existing:  # Its Secret is missing. It cannot log in until it has one.
            session.execute("CREATE ROLE %s", (account.name,))
            session.execute("GRANT %s TO %s", (names.MANAGED, account.name))
    for table, row in restorable(rows, {account.name for account in accounts}):
        query = f"INSERT INTO {names.AUTH}.{cql.identifier(table)} JSON %s DEFAULT UNSET"
        session.execute(SimpleStatement(query, consistency_level=ConsistencyLevel.ALL), (json.dumps(row),))
    for account in users:
        statements.set_grants(session, account)
