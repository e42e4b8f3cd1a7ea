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


def problems(path: tuple[str | int, ...], config: Json) -> Iterator[Problem]:
    """Yield what is wrong in a user's `config`."""
    for name, value in config.items():
        if not re.fullmatch(r"[a-z][a-z0-9_]*(\.[a-z][a-z0-9_]*)*", name):
            yield Problem((*path, name), "this is not the name of a setting in cassandra.yaml")
        elif why := OWNED.get(name.partition(".")[0]):
            yield Problem((*path, name), f"Pilotage owns this setting: {why}")
        elif name == "num_tokens" and (type(value) is not int or not 1 <= value <= 1536):
            yield Problem((*path, name), "give a whole number from 1 to 1536")
