"""The server's configuration: a copy of the image's own, with the user's settings and ours over it."""

import os
import re
import shutil
from collections.abc import Mapping
from pathlib import Path

import yaml

from pilotage.api.pod import RUNTIME
from pilotage.api.schema import Json
from pilotage.engines.cassandra import names, settings
from pilotage.engines.cassandra.launch import Launch
from pilotage.engines.cassandra.orders import STREAMED, Orders
from pilotage.engines.cassandra.pilot import jolokia
from pilotage.pilot import certificates

FOLDER = Path(names.CONF)
MEMBER_PEM = FOLDER / "member.pem"
SERVER_PEM = FOLDER / "server.pem"
MIB = 2**20
_NEVER = 10**12  # Milliseconds.
_PEM = {"class_name": "org.apache.cassandra.security.PEMBasedSslContextFactory"}
_FOLDERS = {
    f"{name}_directory": f"{names.DATA}/{name}" for name in ("commitlog", "hints", "saved_caches", "cdc_raw")
}


def server_settings(stock: Json, orders: Orders, launch: Launch, address: str) -> Json:
    """Return the content of cassandra.yaml: the image's settings, then the user's, then Pilotage's.

    By default a write is on disk before it is acknowledged. The stock setting can lose ten seconds of them.
    """
    defaults = {key: value for key, value in stock.items() if not key.startswith("commitlog_sync")}
    defaults |= settings.DEFAULTS
    if orders.settings.get("commitlog_sync") == "periodic":  # The server refuses a period with any other.
        defaults["commitlog_sync_period"] = stock.get("commitlog_sync_period", "10000ms")
    if orders.racks == 2:  # The server refuses to pick tokens for three replicas on two racks.
        defaults["allocate_tokens_for_local_replication_factor"] = 2
    seeds = ",".join(f"{seed}:{names.STORAGE_PORT}" for seed in launch.seeds)
    owned = {
        "cluster_name": launch.place.cluster,
        "num_tokens": launch.place.tokens,
        "seed_provider": [
            {
                "class_name": "org.apache.cassandra.locator.SimpleSeedProvider",
                "parameters": [{"seeds": seeds}],
            }
        ],
        "endpoint_snitch": "GossipingPropertyFileSnitch",
        "listen_address": address,
        "rpc_address": names.LOOPBACK if orders.loopback else "0.0.0.0",  # Both serve `kubectl port-forward`.
        "broadcast_rpc_address": address,
        "start_native_transport": False,  # The pilot opens the port, once the server sees the ring.
        "data_file_directories": [f"{names.DATA}/data"],
        "authenticator": "PasswordAuthenticator",
        "authorizer": "CassandraAuthorizer",
        "server_encryption_options": _tls(MEMBER_PEM)
        | {"internode_encryption": "all", "require_client_auth": True},
        settings.CLIENT_TLS: _tls(SERVER_PEM)
        | {"enabled": True}
        | orders.settings.get(settings.CLIENT_TLS, {}),
    }
    if launch.tokens:
        owned |= {"initial_token": ",".join(launch.tokens), "auto_bootstrap": False}
    return settings.over(defaults, orders.settings) | _FOLDERS | owned


def _tls(keys: Path) -> Json:
    return {
        "ssl_context_factory": dict(_PEM),
        "keystore": str(keys),
        "truststore": str(certificates.CA),
        "optional": False,
    }


def variables(memory: int, orders: Orders, launch: Launch, inherited: Mapping[str, str]) -> dict[str, str]:
    """Return the server's environment variables, for a memory limit in bytes and the pod's own variables.

    By default, half of what the JVM and the pilot leave is heap. The rest is for buffers and the page cache.
    """
    default = min((memory // MIB - 384) // 2, 31 * 1024) if memory else 1024
    heap = _mebibytes(inherited.get("MAX_HEAP_SIZE", "")) or default
    direct = inherited.get("MAX_DIRECT_MEMORY_SIZE") or f"{heap // 2}M"
    options = [
        f"-XX:MaxDirectMemorySize={direct}",
        inherited.get("JVM_EXTRA_OPTS", ""),
        f"-javaagent:{RUNTIME}/jolokia.jar=config={FOLDER}/jolokia.properties",
        # A join that was cut short missed the writes since, so it streams everything again.
        "-Dcassandra.reset_bootstrap_progress=true",
        f"-Dcassandra.replace_address_first_boot={launch.replace}" if launch.replace else "",
    ]
    if orders.restoring and orders.restoring.share != STREAMED:
        # The default login's row must be written once the ring is whole, since nothing streams it to a later node.
        options.append(f"-Dcassandra.superuser_setup_delay_ms={5000 if orders.restoring.last else _NEVER}")
    return {
        "CASSANDRA_CONF": str(FOLDER),
        "LOCAL_JMX": "yes",
        "MAX_HEAP_SIZE": inherited.get("MAX_HEAP_SIZE") or f"{heap}M",
        "HEAP_NEWSIZE": inherited.get("HEAP_NEWSIZE") or f"{heap // 4}M",  # The stock script wants both.
        "JVM_EXTRA_OPTS": " ".join(filter(None, options)),
    }


def _mebibytes(size: str) -> int:
    """Return a JVM's size such as `4G` in MiB, or 0 if it is none. The JVM then says what is wrong with it."""
    match = re.fullmatch(r"([0-9]+)([kmgt]?)", size.lower())
    return int(match[1]) * (1 << 10 * ("", "k", "m", "g", "t").index(match[2])) // MIB if match else 0


class Conf:
    """Writes the server's configuration folder."""

    def __init__(self, address: str, password: str) -> None:
        self._address = address
        self._password = password
        self.stock: Json = {}  # The image's own cassandra.yaml.

    def prepare(self, orders: Orders, launch: Launch) -> None:
        """Make the folder anew, for a start of the server."""
        source = Path(os.environ.get("CASSANDRA_CONF", "/etc/cassandra"))
        shutil.rmtree(FOLDER, ignore_errors=True)
        shutil.copytree(source, FOLDER, copy_function=shutil.copyfile)
        FOLDER.chmod(0o700)
        self.stock = yaml.load((source / "cassandra.yaml").read_text(), yaml.CSafeLoader)
        # If it is there, the snitch takes it for a fallback, and misplaces nodes that it has not heard from.
        (FOLDER / "cassandra-topology.properties").unlink(missing_ok=True)
        _write_atomically(
            FOLDER / "cassandra-rackdc.properties",
            f"dc={launch.place.datacenter}\nrack={launch.place.rack}\n",
        )
        _write_atomically(FOLDER / "jolokia.properties", jolokia.properties(self._password))
        self.write_keys()
        self.write_settings(orders, launch)

    def write_settings(self, orders: Orders, launch: Launch) -> None:
        """Write cassandra.yaml. The server reads it again whenever it wants its seeds."""
        _write_atomically(
            FOLDER / "cassandra.yaml",
            yaml.safe_dump(server_settings(self.stock, orders, launch, self._address)),
        )

    def write_keys(self) -> None:
        _write_atomically(
            MEMBER_PEM, f"{certificates.KEY.read_text()}\n{certificates.CERTIFICATE.read_text()}"
        )
        _write_atomically(
            SERVER_PEM,
            f"{certificates.SERVER_KEY.read_text()}\n{certificates.SERVER_CERTIFICATE.read_text()}",
        )


def _write_atomically(path: Path, text: str) -> None:
    draft = path.with_suffix(".draft")
    draft.write_text(text)
    draft.replace(path)
