"""The privileges that a spec may name. They go into SQL as they are, so only known ones pass."""

import difflib
import re

from pilotage.api.mysql_accounts import Grant
from pilotage.engines.mysql.privileges import GRANT_OPTION, OF_A_DATABASE, OF_A_SERVER, OF_A_TABLE

_ANYWHERE = {"ALL", GRANT_OPTION, "USAGE"}
# With these a client can write to a fenced server, make commits unsafe, or take a privilege that can.
# Others that are unsafe are accepted, as a spec may already name them, and the pilot withholds them.
_UNSAFE = (
    "SUPER",
    "CONNECTION_ADMIN",
    "SYSTEM_VARIABLES_ADMIN",
    "SESSION_VARIABLES_ADMIN",
    "SHUTDOWN",
    "SYSTEM_USER",
    "REPLICATION_SLAVE_ADMIN",
    "REPLICATION_APPLIER",
    "CLONE_ADMIN",
    "ROLE_ADMIN",
    "SET_ANY_DEFINER",
    "SERVICE_CONNECTION_ADMIN",
)
_DYNAMIC = r"[A-Z]+(_[A-Z]+)+"


def normal(privilege: str) -> str:
    """Return a privilege in its canonical spelling, such as ALL for `all privileges`."""
    return " ".join(privilege.upper().split()).removesuffix(" PRIVILEGES")


def refusal(privilege: str, grant: Grant) -> str:
    """Return why a privilege may not be in this grant, or an empty string."""
    name = normal(privilege)
    database = grant.database
    if name == "ALL" and database == "*":
        return "global ALL is refused: with it a client could lose acknowledged writes"
    if name in _UNSAFE:
        return f"{name} is refused: with it a client could lose acknowledged writes"
    if database.lower() == "mysql" and name not in ("SELECT", "USAGE"):
        return f"{name} on the database mysql is refused: with it a client could grant itself anything"
    if grant.table and name in OF_A_DATABASE - OF_A_TABLE:
        return f"{name} cannot be granted on a table: grant it on the database"
    if name in OF_A_DATABASE | _ANYWHERE:
        return ""
    if name in OF_A_SERVER or re.fullmatch(_DYNAMIC, name):
        return "" if database == "*" else f'{name} is a global privilege: grant it on the database "*"'
    close = difflib.get_close_matches(name, sorted(OF_A_DATABASE | OF_A_SERVER | _ANYWHERE), 1)
    return f"{privilege!r} is not a privilege" + (f"; did you mean {close[0]}?" if close else "")
