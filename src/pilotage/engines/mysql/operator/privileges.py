"""The privileges that a user may be given. They go into SQL as they are, so only known ones pass."""

import difflib
import re

_OF_A_DATABASE = (
    *("ALL", "ALTER", "ALTER ROUTINE", "CREATE", "CREATE ROUTINE", "CREATE TEMPORARY TABLES", "CREATE VIEW"),
    *("DELETE", "DROP", "EVENT", "EXECUTE", "GRANT OPTION", "INDEX", "INSERT", "LOCK TABLES", "REFERENCES"),
    *("SELECT", "SHOW VIEW", "TRIGGER", "UPDATE", "USAGE"),
)
_GLOBAL = (
    *("CREATE ROLE", "CREATE TABLESPACE", "CREATE USER", "DROP ROLE", "FILE", "PROCESS", "RELOAD"),
    *("REPLICATION CLIENT", "REPLICATION SLAVE", "SHOW DATABASES"),
)
# These pass the fence, switch off the promise, or can take a privilege that does.
_UNSAFE = (
    *(
        "SUPER",
        "CONNECTION_ADMIN",
        "SYSTEM_VARIABLES_ADMIN",
        "SESSION_VARIABLES_ADMIN",
        "SHUTDOWN",
        "SYSTEM_USER",
    ),
    *("REPLICATION_SLAVE_ADMIN", "REPLICATION_APPLIER", "CLONE_ADMIN", "ROLE_ADMIN", "SET_ANY_DEFINER"),
    "SERVICE_CONNECTION_ADMIN",
)
_DYNAMIC = r"[A-Z]+(_[A-Z]+)+"


def normal(privilege: str) -> str:
    return " ".join(privilege.upper().split()).removesuffix(" PRIVILEGES")


def refusal(privilege: str, database: str) -> str:
    name = normal(privilege)
    if name in _UNSAFE or (name == "ALL" and database == "*"):
        return (
            f"{'global ' * (name == 'ALL')}{name} is refused: with it a client could lose acknowledged writes"
        )
    if database.lower() == "mysql" and name not in ("SELECT", "USAGE"):
        return f"{name} on the database mysql is refused: with it a client could grant itself anything"
    if name in _OF_A_DATABASE:
        return ""
    if name in _GLOBAL or re.fullmatch(_DYNAMIC, name):
        return "" if database == "*" else f'{name} is a global privilege: grant it on the database "*"'
    guess = "".join(
        f"; did you mean {close}?" for close in difflib.get_close_matches(name, _OF_A_DATABASE + _GLOBAL, 1)
    )
    return f"{privilege!r} is not a privilege{guess}"
