"""The names and ports of a MySQL cluster's objects."""

from pilotage.api.mysql_accounts import MySQLUser
from pilotage.api.pod import PRIVATE

ENGINE = "mysql"
CONTAINER = "mysql"
ADMIN = "admin"
SUPERUSER = "pilotage_superuser"  # For emergencies. It exists only at localhost, the pod's Unix socket.
SUPERUSER_FILE = f"{PRIVATE}/superuser.cnf"  # An option file with its password.
DATA = "/var/lib/mysql"
# MySQL's administrative interface, which max_connections does not count. Pilots and replicas use it.
# Its usual port is in the ephemeral range, where an outgoing connection can take it before mysqld does.
ADMIN_PORT = 9443


def base(cluster: str) -> str:
    """Return the name of the StatefulSet, the Lease and the headless Service."""
    return f"{cluster}-{ENGINE}"


def member(cluster: str, ordinal: int) -> str:
    return f"{base(cluster)}-{ordinal}"


def primary_service(cluster: str) -> str:
    return f"{base(cluster)}-primary"


def replicas_service(cluster: str) -> str:
    return f"{base(cluster)}-replicas"


def admin_secret(cluster: str) -> str:
    return f"{base(cluster)}-admin"


def user_secret(cluster: str, user: MySQLUser) -> str:
    return user.secret(base(cluster))
