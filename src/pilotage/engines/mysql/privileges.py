"""MySQL's privileges: where each can be held, and which are safe in a client's hands."""


def _listed(names: str) -> frozenset[str]:
    return frozenset(" ".join(name.split()) for name in names.split(","))


GRANT_OPTION = "GRANT OPTION"
OF_A_TABLE = _listed(
    "ALTER, CREATE, CREATE VIEW, DELETE, DROP, INDEX, INSERT, REFERENCES, SELECT, SHOW VIEW, TRIGGER, UPDATE"
)
HARMLESS = _listed("CREATE TEMPORARY TABLES, EVENT, EXECUTE, LOCK TABLES, SELECT, SHOW VIEW")
# On the database mysql, these change accounts. Held globally, they reach that database too.
WRITES = (OF_A_TABLE | _listed("ALTER ROUTINE, CREATE ROUTINE")) - HARMLESS
OF_A_DATABASE = HARMLESS | WRITES
OF_A_SERVER = _listed(
    """CREATE ROLE, CREATE TABLESPACE, CREATE USER, DROP ROLE, FILE, PROCESS, RELOAD, REPLICATION CLIENT,
    REPLICATION SLAVE, SHOW DATABASES"""
)
_FLUSHES = _listed(
    "FLUSH_OPTIMIZER_COSTS, FLUSH_PRIVILEGES, FLUSH_STATUS, FLUSH_TABLES, FLUSH_USER_RESOURCES"
)
_DEFINERS = _listed("ALLOW_NONEXISTENT_DEFINER, SET_ANY_DEFINER")
# The unsafe static privileges, and the safe part of each. RELOAD allows RESET BINARY LOGS AND GTIDS.
SUBSTITUTES = {"RELOAD": _FLUSHES, "SHUTDOWN": frozenset(), "SUPER": _DEFINERS | {"REPLICATION CLIENT"}}
# Only what 8.4 knows: during an upgrade, an older replica must be able to apply the grant.
OF_ADMIN = (
    OF_A_DATABASE
    | (OF_A_SERVER - {"RELOAD"})
    | _FLUSHES
    | _DEFINERS
    | _listed("APPLICATION_PASSWORD_ADMIN, BACKUP_ADMIN, ROLE_ADMIN, SHOW_ROUTINE, XA_RECOVER_ADMIN")
)
# Enough for the views, triggers, routines and events of a dump.
OF_A_DEFINER = OF_A_DATABASE | {"PROCESS"}
# Any other is taken away, and so is one that a later release of MySQL adds.
SAFE = OF_ADMIN | _listed(
    """AUDIT_ABORT_EXEMPT, CREATE_SPATIAL_REFERENCE_SYSTEM, ENCRYPTION_KEY_ADMIN, FIREWALL_EXEMPT, GRANT OPTION,
    OPTIMIZE_LOCAL_TABLE, PASSWORDLESS_USER_ADMIN, RESOURCE_GROUP_USER, SENSITIVE_VARIABLES_OBSERVER,
    TABLE_ENCRYPTION_ADMIN"""
)
