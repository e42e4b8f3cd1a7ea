"""cassandra.yaml: the settings that Pilotage owns, and those that a user may give."""

import re
from collections.abc import Iterator

from pilotage.api.schema import Json, Problem

TOKENS = 16
COMPATIBILITY = "storage_compatibility_mode"
CLIENT_TLS = "client_encryption_options"
DEFAULTS: Json = {"commitlog_sync": "batch"}  # What a server is given unless the user says otherwise.

# Each explanation for the user, with the settings that it is given for.
_OWNED = {
    "use spec.clusterName": "cluster_name",
    "use spec.externalSeeds": "seed_provider",
    "use spec.tls": f"{CLIENT_TLS} server_encryption_options native_transport_port_ssl",
    "use spec.users": "authenticator authorizer role_manager",
    "it follows upgrades": COMPATIBILITY,
    "use the pools' datacenter and rack": "endpoint_snitch",
    "it decides how nodes join": "auto_bootstrap initial_token partitioner",
    "it follows the pod": "listen_address listen_interface broadcast_address listen_on_broadcast_address "
    "rpc_address rpc_interface broadcast_rpc_address storage_port ssl_storage_port native_transport_port "
    "start_native_transport",
    "it follows the volume": "data_file_directories local_system_data_file_directory commitlog_directory "
    "hints_directory saved_caches_directory cdc_raw_directory",
    "JMX stays closed to the network": "jmx_server_options",
}
OWNED = {name: why for why, listed in _OWNED.items() for name in listed.split()}


# Names from before 4.1 that are not the present name with a unit behind it.
_RENAMED = {
    "cross_node_timeout": "internode_timeout",
    "internode_send_buff_size": "internode_socket_send_buffer_size",
    "internode_recv_buff_size": "internode_socket_receive_buffer_size",
    "native_transport_max_concurrent_requests_in_bytes": "native_transport_max_request_data_in_flight",
    "native_transport_max_concurrent_requests_in_bytes_per_ip": "native_transport_max_request_data_in_flight_per_ip",
    "tracetype_query_ttl": "trace_type_query_ttl",
    "tracetype_repair_ttl": "trace_type_repair_ttl",
    "enable_user_defined_functions": "user_defined_functions_enabled",
    "enable_scripted_user_defined_functions": "scripted_user_defined_functions_enabled",
    "enable_user_defined_functions_threads": "user_defined_functions_threads_enabled",
    "enable_materialized_views": "materialized_views_enabled",
    "enable_transient_replication": "transient_replication_enabled",
    "enable_sasi_indexes": "sasi_indexes_enabled",
    "enable_drop_compact_storage": "drop_compact_storage_enabled",
    "user_defined_function_warn_timeout": "user_defined_functions_warn_timeout",
    "user_defined_function_fail_timeout": "user_defined_functions_fail_timeout",
    "keyspace_count_warn_threshold": "keyspaces_warn_threshold",
    "table_count_warn_threshold": "tables_warn_threshold",
    "compaction_large_partition_warning_threshold": "partition_size_warn_threshold",
    "compaction_tombstone_warning_threshold": "partition_tombstones_warn_threshold",
}
_UNIT = re.compile(r"(_in)?_(ms|secs?|seconds|minutes|bytes|kb|mb|(mb|megabits)_per_sec)$")


def present_name(name: str) -> str:
    """Return a name that all spellings of one setting share, such as `read_request_timeout` for its `_in_ms`."""
    bare = _UNIT.sub("", name, count=1)
    return _RENAMED.get(name) or _RENAMED.get(bare, bare)


def over(lower: Json, upper: Json) -> Json:
    """Merge two sets of settings. The upper wins under any of a setting's names, since the server refuses both."""
    given = set(map(present_name, upper))
    return {
        name: value for name, value in lower.items() if name in upper or present_name(name) not in given
    } | upper


def problems(path: tuple[str | int, ...], config: Json) -> Iterator[Problem]:
    """Yield what is wrong in a user's `config`."""
    for name, value in config.items():
        if not re.fullmatch(r"[a-z][a-z0-9_]*(\.[a-z][a-z0-9_]*)*", name):
            yield Problem((*path, name), "this is not the name of a setting in cassandra.yaml")
        elif why := OWNED.get(name.partition(".")[0]):
            yield Problem((*path, name), f"Pilotage owns this setting: {why}")
        elif name == "num_tokens" and (type(value) is not int or not 1 <= value <= 1536):
            yield Problem((*path, name), "give a whole number from 1 to 1536")
