"""The databases, users and grants of a MySQLCluster."""

from typing import Annotated

from pilotage.api.cluster import User
from pilotage.api.schema import Input, doc


class Database(Input, frozen=True, kw_only=True):
    name: Annotated[str, doc("The database's name.", min_length=1, max_length=64)]


class Grant(Input, frozen=True, kw_only=True):
    database: Annotated[str, doc('A database\'s exact name, or "*" for all.', min_length=1, max_length=64)]
    privileges: Annotated[
        tuple[Annotated[str, doc("A privilege, such as SELECT or ALL.", max_length=64)], ...],
        doc("What the user may do there.", min_length=1, max_length=64),
    ]


class MySQLUser(User, frozen=True, kw_only=True):
    grants: Annotated[tuple[Grant, ...], doc("The user's privileges.", max_length=64)] = ()
