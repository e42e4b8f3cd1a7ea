"""A user's `config` as MySQL options, and the options that are not theirs to set."""

import re
from collections.abc import Iterator
from fnmatch import fnmatchcase

from pilotage.api.mysql import MySQLSpec
from pilotage.api.schema import Json, Problem
from pilotage.engines.mysql.orders import Settings

MAX_BYTES = 64 * 1024
# Every engine that comes with MySQL and is not crash-safe. The log tables use CSV all the same.
UNSAFE_ENGINES = ("MyISAM", "MRG_MYISAM", "CSV", "ARCHIVE", "BLACKHOLE", "FEDERATED", "MEMORY", "EXAMPLE")
_REPEATED = ("performance_schema_instrument", "plugin_load_add")
_PREFIX = re.compile(r"^((loose|skip|disable|enable|maximum)_)+")

_OWNED = {
    "it keeps acknowledged writes safe": """
        sync_binlog innodb_flush_log_at_trx_commit innodb_force_recovery innodb_read_only rpl_semi_sync*
        gtid_mode gtid_purged gtid_next enforce_gtid_consistency log_bin log_bin_index sql_log_bin
        log_replica_updates log_slave_updates binlog_format binlog_do_db binlog_ignore_db binlog_checksum
        binlog_encryption binlog_error_action binlog_order_commits replicate_* replica_skip_errors
        slave_skip_errors replica_exec_mode slave_exec_mode replica_preserve_commit_order
        slave_preserve_commit_order relay_log relay_log_index relay_log_recovery default_storage_engine
        disabled_storage_engines innodb""",
    "the pilot runs the server by it": """
        read_only super_read_only offline_mode replica_start slave_start server_id server_uuid
        replica_net_timeout slave_net_timeout init_file init_replica init_slave persisted_globals_load
        plugin_load performance_schema admin_* create_admin_listener_thread bind_address networking
        name_resolve grant_tables clone clone_valid_donor_list clone_ssl_* daemonize initialize*
        clone_donor_timeout_after_network_failure user chroot help version validate_config upgrade
        defaults_* no_defaults log_error mysqlx* group_replication*""",
    "the pod's layout decides it": """
        datadir basedir socket pid_file tmpdir plugin_dir innodb_data_home_dir innodb_log_group_home_dir
        innodb_undo_directory innodb_doublewrite_dir innodb_directories""",
    "use spec.port": "port",
    "use spec.tls": "require_secure_transport ssl ssl_ca ssl_capath ssl_cert ssl_key auto_generate_certs",
}


# What owned options always are, by the pilot's word or as MySQL's default. A `config` may say the same.
ENFORCED = {
    "auto_generate_certs": "OFF",
    "bind_address": "*",
    "binlog_checksum": "CRC32",
    "binlog_encryption": "OFF",
    "binlog_error_action": "ABORT_SERVER",
    "binlog_format": "ROW",
    "binlog_order_commits": "ON",
    "create_admin_listener_thread": "ON",
    "default_storage_engine": "InnoDB",
    "disabled_storage_engines": ",".join(UNSAFE_ENGINES),
    "enforce_gtid_consistency": "ON",
    "gtid_mode": "ON",
    "innodb_flush_log_at_trx_commit": "1",
    "innodb_force_recovery": "0",
    "innodb_read_only": "OFF",
    "log_bin": "ON",
    "log_replica_updates": "ON",
    "mysqlx": "OFF",
    "performance_schema": "ON",
    "persisted_globals_load": "OFF",
    "relay_log_recovery": "OFF",
    "replica_exec_mode": "STRICT",
    "replica_net_timeout": "10",
    "replica_preserve_commit_order": "ON",
    "replica_skip_errors": "OFF",
    "rpl_semi_sync_source_wait_point": "AFTER_SYNC",
    "skip_name_resolve": "ON",
    "skip_networking": "OFF",
    "skip_replica_start": "ON",
    "sync_binlog": "1",
}
SWITCHES = {"ON": ("on", "true", "1"), "OFF": ("off", "false", "0")}


def option(key: str) -> str:
    """Return a key of `config` in its canonical spelling: lower case, with underscores."""
    return key.lower().replace("-", "_")


def variable(option: str) -> str:
    """Return the system variable that an option sets."""
    return option.removeprefix("loose_")


def stem(key: str) -> str:
    """Return the option that a key is about, without prefixes such as `loose_` and `skip_`."""
    return _PREFIX.sub("", option(key))


def why_owned(name: str) -> str:
    """Return why this option is not the user's to set, or an empty string if it is."""
    reasons = (why for why, names in _OWNED.items() if any(fnmatchcase(name, glob) for glob in names.split()))
    return next(reasons, "")


def _is_enforced(key: str, value: object, also: Json) -> bool:
    """Whether this setting says what is so anyway. `also` has the options that the rest of the spec decides."""
    enforced = (ENFORCED | also).get(variable(option(key)).replace("slave", "replica"))
    if enforced is None or not _is_plain(value):
        return False
    (text,) = from_config({key: value})[option(key)]
    wanted = _text(enforced)
    if variable(option(key)) == "log_bin" and text == "binlog":
        return True
    return text.lower() in SWITCHES.get(wanted, (wanted.lower(),))


def number(value: str) -> int | None:
    """Parse a whole number as an option file has it, such as 64M. Return None for anything else."""
    match = re.fullmatch(r"\s*\+?([0-9]+)([KMGTPE]?)", value.upper())
    return int(match[1]) * 1024 ** " KMGTPE".index(match[2] or " ") if match else None


def chosen(spec: MySQLSpec) -> Json:
    """Return the spec's `config`, without what Pilotage enforces anyway."""
    also: Json = {"port": spec.port, "require_secure_transport": spec.tls.required is not False}
    also["tmpdir"] = "/tmp"  # The first release enforced that, so a `config` may have it.
    return {key: value for key, value in spec.config.items() if not _is_enforced(key, value, also)}


def requires_tls(spec: MySQLSpec, by_default: bool) -> bool:
    """Whether clients need TLS. In `config`, require_secure_transport can only agree with the spec."""
    if spec.tls.required is not None:
        return spec.tls.required
    return by_default or any(variable(option(key)) == "require_secure_transport" for key in spec.config)


def problems(config: Json) -> Iterator[Problem]:
    """Yield what is wrong in a `config`: bad names or values, duplicates, and options that Pilotage owns."""
    seen: dict[str, str] = {}
    for key, value in config.items():
        name = stem(key)
        if not re.fullmatch(r"[A-Za-z][A-Za-z0-9_.-]{0,127}", key):
            yield Problem(("spec", "config", key), f"{key!r} is not the name of a MySQL option")
        elif why := why_owned(name):
            enforced = ENFORCED.get(variable(option(key)))
            only = f", and it can only be {enforced}" if enforced else ""
            yield Problem(("spec", "config", key), f"Pilotage owns {key}: {why}{only}")
        elif seen.setdefault(name, key) != key:
            yield Problem(("spec", "config", key), f"it sets the same option as {seen[name]}")
        elif name == "innodb_flush_method" and str(value).lower() in ("nosync", "littlesync", "2", "3"):
            yield Problem(("spec", "config", key), f"{value} is refused: commits would not be durable")
        elif not _is_plain(value):
            yield Problem(
                ("spec", "config", key),
                "give a string, number or boolean, or a list or map of those, without NUL",
            )
    if len(repr(config)) > MAX_BYTES:
        yield Problem(("spec", "config"), f"it may hold at most {MAX_BYTES // 1024} KiB")


def from_config(config: Json) -> Settings:
    """Convert a `config` to the options of my.cnf.

    A list is joined by commas, as for sql_mode, and a map becomes `a=on,b=off`, as for optimizer_switch.
    """
    settings = {}
    for key, value in sorted(config.items()):
        if isinstance(value, dict):
            words = [f"{name}={_text(item)}" for name, item in sorted(value.items())]
        else:
            words = [_text(item) for item in (value if isinstance(value, list) else [value])]
        settings[option(key)] = tuple(words) if variable(option(key)) in _REPEATED else (",".join(words),)
    return settings


def render(settings: Settings, program: str = "mysqld") -> str:
    """Return the text of an option file. Values are quoted, so that none can start a line of its own."""
    lines = (f'{name}="{value.translate(_ESCAPES)}"' for name, values in settings.items() for value in values)
    return "\n".join((f"[{program}]", *lines, ""))


_ESCAPES = str.maketrans({"\\": "\\\\", '"': '\\"', "\n": "\\n", "\r": "\\r", "\t": "\\t"})


def _text(value: object) -> str:
    if isinstance(value, bool):
        return "ON" if value else "OFF"
    return str(value)


def _is_plain(value: object) -> bool:
    """Whether this is a scalar, or a list or map of scalars, with no NUL."""
    if isinstance(value, dict):
        value = list(value.values())
    parts = value if isinstance(value, list) else [value]
    return all(isinstance(part, str | int | float) and "\0" not in str(part) for part in parts)
