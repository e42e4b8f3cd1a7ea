"""Names, paths and ports that the operator, the pilot and the client share."""

from pilotage.api.pod import PRIVATE

ENGINE = CONTAINER = "cassandra"
REPOSITORY = "docker.io/library/cassandra"
PINNED = {"4.1": "4.1.10", "5.0": "5.0.8"}  # The release that runs when the spec gives only a series.
USER = 999
DATA = "/var/lib/cassandra"
CONF = f"{PRIVATE}/conf"
PORT = 9042
STORAGE_PORT = 7000
LOOPBACK = "127.0.0.1"

ADMIN = "admin"
PILOT = "pilotage"  # The pilots' own login, so that the admin's password can change freely.
MANAGED = "pilotage_managed"  # A role with no rights. Its members are the accounts that Pilotage may drop.
DEFAULT_LOGIN = "cassandra"

AUTH = "system_auth"
SYSTEM_KEYSPACES = (AUTH, "system_distributed", "system_traces")
LOCAL_KEYSPACES = ("system", "system_schema")
VIRTUAL_KEYSPACES = ("system_views", "system_virtual_schema")
SNAPSHOT_PREFIX = "pilotage-upgrade-"
BACKUP_PREFIX = "pilotage-backup-"


def base(cluster: str) -> str:
    """Return the name that all of a cluster's objects begin with."""
    return f"{cluster}-{ENGINE}"


def admin_secret(cluster: str) -> str:
    return f"{base(cluster)}-admin"


def pilot_secret(cluster: str) -> str:
    return f"{base(cluster)}-pilot"
