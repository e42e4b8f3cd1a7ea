"""The options that mysqld boots with."""

import zlib
from pathlib import Path

from pilotage.api import meta
from pilotage.api.pod import PRIVATE, RUNTIME, Environment
from pilotage.engines.mysql import names
from pilotage.engines.mysql.orders import Settings
from pilotage.engines.mysql.pilot.server import sizing
from pilotage.engines.mysql.settings import UNSAFE_ENGINES, variable
from pilotage.pilot import certificates

BOOT_FILE = Path(PRIVATE) / "boot.sql"
SOCKET = Path("/run/mysqld/mysqld.sock")
SLOW_LOG = Path("/tmp/pilotage-slow.log")  # Not on the volume. The pilot passes it on, and empties it.
POD_TMP = Path("/tmp")
MIB = 2**20


def replication_account(member: str) -> str:
    """Return the user that a member replicates as. Each has its own, so that the primary can shut one out."""
    return f"pilotage_replica_{meta.ordinal(member)}"


def tunable(environment: Environment, ordered: Settings) -> Settings:
    """Return the options that a user may change: their settings, over Pilotage's defaults."""
    given = {variable(name).replace("slave", "replica"): ",".join(values) for name, values in ordered.items()}
    defaults = sizing.defaults(environment.memory, given) | {
        "character_set_server": "utf8mb4",
        "binlog_expire_logs_seconds": 3 * 24 * 3600,
        "max_binlog_size": 64 * MIB,  # A rewind reads the last binlog.
        "secure_file_priv": "NULL",
        # Binlogs hold rows, so a function need not be deterministic. Without it, only SUPER may create one.
        "log_bin_trust_function_creators": "ON",
        "report_host": f"{environment.pod}.{environment.domain}",
        "report_port": environment.port,
        "slow_query_log_file": str(SLOW_LOG),
    }
    if "long_query_time" in given:
        defaults["slow_query_log"] = "ON"
    return {name: (str(value),) for name, value in defaults.items() if name not in given} | ordered


def temporary_folder(volume: Path, data: Path) -> Path:
    """Return the folder for the temporary files of a server whose data is at `data`, and make it.

    It is on the member's volume, since a large sort or ALTER would fill the node's disk, and have the pod
    evicted. It is /tmp for a server whose data is elsewhere, where the user has put a volume of their own
    there, and where the member's is too full for a new folder.
    """
    try:
        if not data.is_relative_to(volume) or POD_TMP.stat().st_dev != Path(RUNTIME).stat().st_dev:
            return POD_TMP
        (volume / "tmp").mkdir(exist_ok=True)
    except OSError:
        return POD_TMP
    return volume / "tmp"


def placed(data: Path, temporary: Path = POD_TMP) -> Settings:
    """Return the options that say where mysqld's files are."""
    paths = {"datadir": data, "tmpdir": temporary, "socket": SOCKET}
    return {name: (str(path),) for name, path in (paths | {"pid_file": "/run/mysqld/mysqld.pid"}).items()}


def owned(environment: Environment) -> Settings:
    """Return the options that Pilotage sets and a user may not."""
    # Stable, because the primary counts acknowledgements by server_id.
    server_id = zlib.crc32(environment.cluster_id.encode()) // 32 * 16 + 1 + meta.ordinal(environment.pod)
    options = {
        "server_id": server_id,
        "port": environment.port,
        "admin_address": environment.pod_ip,
        "admin_port": names.ADMIN_PORT,
        "create_admin_listener_thread": "ON",
        "skip_name_resolve": "ON",
        "loose_mysqlx": "OFF",
        "persisted_globals_load": "OFF",
        "init_file": BOOT_FILE,
        "auto_generate_certs": "OFF",
        "ssl_ca": certificates.SERVER_CA,
        "ssl_cert": certificates.SERVER_CERTIFICATE,
        "ssl_key": certificates.SERVER_KEY,
        "admin_ssl_ca": certificates.CA,
        "admin_ssl_cert": certificates.CERTIFICATE,
        "admin_ssl_key": certificates.KEY,
        "clone_ssl_ca": certificates.CA,
        "clone_donor_timeout_after_network_failure": 0,  # Or an abandoned clone blocks the next.
        "plugin_load": "semisync_source.so;semisync_replica.so;mysql_clone.so",
        # It boots with clients, writes and replication off, until the pilot knows its role.
        "super_read_only": "ON",
        "offline_mode": "ON",
        "skip_replica_start": "ON",
        "event_scheduler": "OFF",  # The pilot starts it on the primary.
        # What is acknowledged is durable.
        "gtid_mode": "ON",
        "enforce_gtid_consistency": "ON",
        "log_bin": "binlog",
        "sync_binlog": 1,
        "innodb_flush_log_at_trx_commit": 1,
        "disabled_storage_engines": ",".join(UNSAFE_ENGINES),
        "rpl_semi_sync_source_wait_point": "AFTER_SYNC",
        "rpl_semi_sync_source_timeout": 100 * 365 * 24 * 3600 * 1000,
        "relay_log": "relay",
        "relay_log_recovery": "OFF",  # It would discard acknowledged events.
        "replicate_same_server_id": "ON",  # A restored volume may lack what this member once wrote.
        "replica_net_timeout": 10,
    }
    return {name: (str(value),) for name, value in options.items()}
