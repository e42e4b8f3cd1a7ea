"""The accounts that mysqld makes at each start, before it listens."""

from pilotage.api.mysql import MAX_REPLICAS
from pilotage.engines.mysql.pilot import sql
from pilotage.engines.mysql.pilot.options import replication_account


def statements(password: str, peer_password: str) -> str:
    """Pilotage's own accounts. Their passwords are new for each run, and are stored nowhere."""
    pilot = f"{sql.PILOT}@'%'"
    replicas = [f"{replication_account(f'-{ordinal}')}@'%'" for ordinal in range(MAX_REPLICAS)]
    passwords = {pilot: password} | dict.fromkeys(replicas, peer_password)
    lines = (
        "SET sql_log_bin=OFF, sql_mode='', transaction_read_only=OFF",
        "SET GLOBAL super_read_only=OFF",
        "DROP USER IF EXISTS root@localhost, " + ", ".join(passwords),
        "CREATE USER "
        + ", ".join(f"{account} IDENTIFIED BY {sql.text(each)}" for account, each in passwords.items())
        + " REQUIRE SSL PASSWORD EXPIRE NEVER",
        f"GRANT ALL ON *.* TO {pilot} WITH GRANT OPTION",
        # Without CONNECTION_ADMIN, offline_mode would drop replicas and clones.
        # SYSTEM_USER keeps these accounts from users who may manage others.
        "GRANT REPLICATION SLAVE, BACKUP_ADMIN, CONNECTION_ADMIN, SERVICE_CONNECTION_ADMIN, SYSTEM_USER ON *.* TO "
        + ", ".join(replicas),
        "SET GLOBAL super_read_only=ON",
    )
    return "".join(f"{statement};\n" for statement in lines)
