"""The databases, users and grants of a MySQLCluster."""

from typing import Annotated

from pilotage.api.cluster import User
from pilotage.api.schema import Input, doc

_ENCODING = r"^[A-Za-z0-9_]+$"


class Database(Input, frozen=True, kw_only=True):
    name: Annotated[str, doc("The database's name.", min_length=1, max_length=64)]
    character_set: Annotated[
        str, doc("The default for its new tables, such as utf8mb4.", pattern=_ENCODING, max_length=64)
    ] = ""
    collation: Annotated[
        str, doc("The default for its new tables, such as utf8mb4_bin.", pattern=_ENCODING, max_length=64)
    ] = ""


class Grant(Input, frozen=True, kw_only=True):
    database: Annotated[
        str, doc('A database\'s exact name, or "*" for all.', min_length=1, max_length=64)
    ] = ""
    database_pattern: Annotated[
        str,
        doc(
            'In place of database: how the names begin, and "*", as in "test_*".', min_length=2, max_length=64
        ),
    ] = ""
    table: Annotated[
        str, doc("One table or view of the database, which need not exist yet.", min_length=1, max_length=64)
    ] = ""
    privileges: Annotated[
        tuple[Annotated[str, doc("A privilege, such as SELECT or ALL.", max_length=64)], ...],
        doc("What the user may do there.", min_length=1, max_length=64),
    ]


class MySQLUser(User, frozen=True, kw_only=True):
    grants: Annotated[tuple[Grant, ...], doc("The user's privileges.", max_length=64)] = ()
    max_connections: Annotated[
        int, doc("The most sessions that it may have on each member. Default: no limit.", ge=0, le=100_000)
    ] = 0
