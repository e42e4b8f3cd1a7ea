"""The accounts that mysqld makes at each start, before it listens."""

import secrets
from pathlib import Path

from pilotage.api.mysql import MAX_REPLICAS
from pilotage.engines.mysql import names, settings
from pilotage.engines.mysql.pilot import options, sql


def statements(password: str, peer_password: str) -> str:
    """Make Pilotage's own accounts. Their passwords are new for each run, and never reach a disk.

    The superuser's is made here, and left in the pod's memory for `pilotage connect --superuser`.
    """
    pilot, superuser = f"{sql.PILOT}@'%'", f"{names.SUPERUSER}@localhost"
    replicas = [f"{options.replication_account(f'-{ordinal}')}@'%'" for ordinal in range(MAX_REPLICAS)]
    passwords = {pilot: password} | dict.fromkeys(replicas, peer_password)
    lines = (
        "SET sql_log_bin=OFF, sql_mode='', transaction_read_only=OFF",
        "SET GLOBAL super_read_only=OFF",
        f"DROP USER IF EXISTS root@localhost, {superuser}, " + ", ".join(passwords),
        "CREATE USER "
        + ", ".join(f"{account} IDENTIFIED BY {sql.text(secret)}" for account, secret in passwords.items())
        + " REQUIRE SSL PASSWORD EXPIRE NEVER",
        f"CREATE USER {superuser} IDENTIFIED BY {sql.text(_new_superuser_password())} PASSWORD EXPIRE NEVER",
        f"GRANT ALL ON *.* TO {pilot}, {superuser} WITH GRANT OPTION",
        # Without CONNECTION_ADMIN, offline_mode would drop replicas and clones.
        # SYSTEM_USER keeps these accounts from users who may manage others.
        "GRANT REPLICATION SLAVE, BACKUP_ADMIN, CONNECTION_ADMIN, SERVICE_CONNECTION_ADMIN, SYSTEM_USER ON *.* TO "
        + ", ".join(replicas),
        "SET GLOBAL super_read_only=ON",
    )
    return "".join(f"{statement};\n" for statement in lines)


def _new_superuser_password() -> str:
    """Make a password that fits any policy, and write the option file with which clients use it."""
    password = secrets.token_urlsafe(20) + "aA1-"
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
