"""The paths, ports and environment variables of a database pod, on which the operator and the pilot agree."""

from msgspec import Struct

RUNTIME = "/pilotage"  # The pilot, with its own Python.
PRIVATE = "/run/pilotage"  # In memory: keys and other files that must not reach a disk.
STORES = "/backup"  # The claims of BackupStores are mounted below this, by name.
PROBE_PORT = 9441
UNREADY_AFTER = 2  # Readiness probes that must fail in a row.
PEER_PORT = 9442
METRICS_PORT = 9444  # The operator serves its metrics on this port too.


def claim_path(claim: str) -> str:
    """Return where a BackupStore's claim is mounted in the pod."""
    return f"{STORES}/{claim}"


class Environment(Struct, frozen=True, kw_only=True, rename=lambda name: f"PILOTAGE_{name.upper()}"):
    """The environment variables of a pilot's container."""

    pod: str
    pod_uid: str
    pod_ip: str
    namespace: str
    cluster: str
    cluster_id: str
    domain: str  # The headless Service, under which each pod has its name.
    port: int  # For clients.
    node: str = ""
    data: str = ""  # Where the member's volume is mounted.
    memory: int = 0  # The limit, in bytes.
