"""The accounts that mysqld makes at each start, before it listens."""

from pathlib import Path

from pilotage.api.mysql import MAX_REPLICAS
from pilotage.engines.mysql import names, settings
from pilotage.engines.mysql.pilot.accounts.confinement import OF_PILOTAGE, ROOT
from pilotage.engines.mysql.pilot.accounts.grant_tables import (
    EVERY_DATABASE,
    GLOBAL,
    SYSTEM,
    create_locked,
    grant,
    new_password,
)
from pilotage.engines.mysql.pilot.server import options, sql
from pilotage.engines.mysql.privileges import (
    GRANT_OPTION,
    OF_A_DATABASE,
    OF_A_DEFINER,
    OF_A_SERVER,
    SUBSTITUTES,
    WRITES,
)


def statements(password: str, peer_password: str) -> str:
    """Return the init file that makes Pilotage's own accounts.

    Their passwords are new for each run, and never reach a disk. The superuser's is made here, and left in the
    pod's memory for `pilotage connect --superuser`.
    """
    pilot = f"{sql.PILOT}@'%'"
    superuser = f"{names.SUPERUSER}@localhost"
    replicas = [f"{options.replication_account(f'-{ordinal}')}@'%'" for ordinal in range(MAX_REPLICAS)]
    passwords = {pilot: password} | dict.fromkeys(replicas, peer_password)
    lines = (
        "SET sql_log_bin=OFF, sql_mode='', transaction_read_only=OFF",
        "SET GLOBAL super_read_only=OFF",
        "SET group_concat_max_len=65536",
        # With them go the accounts that MySQL would take their logins for, or the pilot could not get in.
        *_dynamic_sql(
            f"CONCAT_WS(', ', 'DROP USER IF EXISTS {superuser}', GROUP_CONCAT(QUOTE(User), '@', QUOTE(Host)))",
            f"mysql.user WHERE User REGEXP '^({OF_PILOTAGE.pattern})$' "
            "OR (User = '' AND Host NOT IN ('', '%', 'localhost'))",
        ),
        "CREATE USER "
        + ", ".join(f"{account} IDENTIFIED BY {sql.text(secret)}" for account, secret in passwords.items())
        + " REQUIRE SSL PASSWORD EXPIRE NEVER",
        f"CREATE USER {superuser} IDENTIFIED BY {sql.text(_new_superuser_password())} PASSWORD EXPIRE NEVER",
        f"GRANT ALL ON *.* TO {pilot}, {superuser} WITH GRANT OPTION",
        f"GRANT PROXY ON ''@'' TO {pilot}, {superuser} WITH GRANT OPTION",  # Revoking a PROXY needs it.
        # Without CONNECTION_ADMIN, offline_mode would drop replicas and clones.
        # SYSTEM_USER keeps these accounts from users who may manage others.
        "GRANT REPLICATION SLAVE, BACKUP_ADMIN, CONNECTION_ADMIN, SERVICE_CONNECTION_ADMIN, SYSTEM_USER ON *.* TO "
        + ", ".join(replicas),
        *_lock_root(),
        # A row for any user that grants nothing. It hides a new grant on `%` from the database mysql
        # in the moment before the primary confines that account.
        "INSERT IGNORE INTO mysql.db (Host, Db, User) VALUES ('%', 'mysql', '')",
        "FLUSH LOCAL PRIVILEGES",
        *_kill_procedure("pilotage_kill", "CONNECTION"),
        *_kill_procedure("pilotage_kill_query", "QUERY"),
        "SET GLOBAL super_read_only=ON",
    )
    return "delimiter $$\n" + "".join(f"{statement}$$\n" for statement in lines)


def _dynamic_sql(expression: str, rows: str) -> tuple[str, ...]:
    """Return statements that run the SQL which an aggregate over these rows spells out."""
    return f"SELECT {expression} INTO @built FROM {rows}", "PREPARE built FROM @built", "EXECUTE built"


def _lock_root() -> tuple[str, ...]:
    """Keep root@localhost as a locked definer. It is not dropped, as the binlog may yet revoke its grants."""
    static = (OF_A_SERVER | OF_A_DATABASE | {*SUBSTITUTES, GRANT_OPTION}) - (OF_A_DEFINER - WRITES)
    return (
        create_locked(ROOT),
        # A source's root may use a plugin that is not loaded here.
        f"ALTER USER {ROOT} IDENTIFIED WITH caching_sha2_password BY {sql.text(new_password())} "
        "PASSWORD EXPIRE NEVER ACCOUNT LOCK",
        *_dynamic_sql(
            f"CONCAT(CONCAT_WS(', ', 'REVOKE IF EXISTS {', '.join(sorted(static))}', GROUP_CONCAT(PRIV)), "
            "' ON *.* FROM root@localhost')",
            "mysql.global_grants WHERE USER = 'root' AND HOST = 'localhost' AND PRIV REGEXP '^[A-Z_]+$'",
        ),
        f"REVOKE IF EXISTS PROXY ON ''@'' FROM {ROOT}",
        grant(ROOT, GLOBAL, OF_A_DEFINER - WRITES),
        grant(ROOT, SYSTEM, {"SHOW VIEW"}),
        grant(ROOT, EVERY_DATABASE, WRITES),
    )


def _kill_procedure(name: str, what: str) -> tuple[str, ...]:
    """Return statements that create a procedure with which admin kills others' sessions or queries.

    KILL itself would need CONNECTION_ADMIN, with which a client gets into a fenced server.
    """
    return (
        f"DROP PROCEDURE IF EXISTS mysql.{name}",
        f"CREATE DEFINER={names.SUPERUSER}@localhost PROCEDURE mysql.{name}(id BIGINT UNSIGNED) BEGIN "
        f"IF REGEXP_REPLACE(USER(), '@[^@]*$', '') NOT IN (BINARY '{names.ADMIN}', BINARY '{names.SUPERUSER}') THEN "
        f"SIGNAL SQLSTATE '42000' SET MYSQL_ERRNO = 1095, MESSAGE_TEXT = 'Only admin may call {name}'; "
        "ELSEIF NOT EXISTS (SELECT 1 FROM performance_schema.threads WHERE PROCESSLIST_ID = id "
        "AND NAME IN ('thread/sql/one_connection', 'thread/sql/event_worker') "
        "AND PROCESSLIST_USER NOT REGEXP '^pilotage_(pilot|superuser|replica_[0-9]+)$') THEN "
        "SIGNAL SQLSTATE 'HY000' SET MYSQL_ERRNO = 1094, MESSAGE_TEXT = 'No session of a client has this ID'; "
        f"END IF; KILL {what} id; END",
    )


def _new_superuser_password() -> str:
    """Make a password, and write the option file with which clients use it."""
    password = new_password()
    login = {
        "user": names.SUPERUSER,
        "password": password,
        "protocol": "SOCKET",
        "socket": str(options.SOCKET),
        "default-character-set": "utf8mb4",
    }
    draft = Path(f"{names.SUPERUSER_FILE}.new")
    draft.touch(0o600)
    draft.write_text(settings.render({name: (value,) for name, value in login.items()}, "client"))
    draft.replace(names.SUPERUSER_FILE)
    return password
