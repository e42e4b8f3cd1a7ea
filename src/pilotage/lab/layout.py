"""Where the lab's files are, and its addresses."""

from dataclasses import dataclass
from pathlib import Path

# One lab per machine. STATE and TOOLS link into the cache of whoever started it, so every
# caller finds them, and socket paths are short however long the cache's path is.
HOME = Path("/run/pilotage-lab")
LOCK = Path("/run/lock/pilotage-lab")
CONTROL = HOME / "control.sock"
NETWORKS = HOME / "networks"
TOOLS = HOME / "tools"
STATE = HOME / "state"

CLIENTS = TOOLS / "clients"
KUBECONFIG = STATE / "kubeconfig"
RESOLV_CONF = STATE / "resolv.conf"
KEYS = STATE / "keys"
LOGS = STATE / "logs"
VOLUMES = STATE / "volumes"

HUB = "10.200.0.1"
API = f"https://{HUB}:6443"
API_SERVICE = "10.96.0.1"
SERVICES = "10.96.0.0/16"
PODS = "10.244.0.0/16"


@dataclass(frozen=True)
class Node:
    number: int

    @property
    def name(self) -> str:
        return f"node{self.number}"

    @property
    def address(self) -> str:
        return f"10.200.0.{10 + self.number}"

    @property
    def pods(self) -> str:
        return f"10.244.{self.number}.0/24"

    @property
    def folder(self) -> Path:
        return STATE / self.name

    @property
    def socket(self) -> Path:
        return self.folder / "containerd.sock"


NODES = {node.name: node for node in map(Node, (1, 2, 3))}
