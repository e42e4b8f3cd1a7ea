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
KEYS = STATE / "keys"
LOGS = STATE / "logs"
VOLUMES = STATE / "volumes"
UNUSUAL = STATE / "unusual"


@dataclass(frozen=True)
class LabSite:
    """One Kubernetes cluster. Its control plane runs in the lab's own network, on the address of its bridge."""

    number: int

    @property
    def name(self) -> str:
        return f"site{self.number}"

    @property
    def prefix(self) -> str:
        """The prefix of the names of its nodes, logs and files. The first site has none."""
        return f"{self.name}-" if self.number > 1 else ""

    @property
    def nodes(self) -> list["LabNode"]:
        return [LabNode(self, number) for number in ((1,) if self.prefix else (1, 2, 3))]

    @property
    def network(self) -> str:
        return f"10.200.{self.number - 1}"

    @property
    def address(self) -> str:
        return f"{self.network}.1"

    @property
    def api(self) -> str:
        return f"https://{self.address}:6443"

    @property
    def api_service(self) -> str:
        return f"10.{95 + self.number}.0.1"

    @property
    def services(self) -> str:
        """The address range of its Services."""
        return f"10.{95 + self.number}.0.0/16"

    @property
    def pods(self) -> str:
        """The address range of its pods."""
        return f"10.{243 + self.number}.0.0/16"

    @property
    def kubeconfig(self) -> Path:
        return STATE / f"{self.prefix}kubeconfig"

    @property
    def resolv_conf(self) -> Path:
        return STATE / f"{self.prefix}resolv.conf"

    @property
    def started(self) -> bool:
        """Whether its files exist, which makes the supervisor run it."""
        return self.nodes[0].folder.exists()


@dataclass(frozen=True)
class LabNode:
    """The names, addresses and paths of one node of a site."""

    site: LabSite
    number: int

    @property
    def name(self) -> str:
        return f"{self.site.prefix}node{self.number}"

    @property
    def address(self) -> str:
        return f"{self.site.network}.{10 + self.number}"

    @property
    def pods(self) -> str:
        return f"10.{243 + self.site.number}.{self.number}.0/24"

    @property
    def folder(self) -> Path:
        return STATE / self.name

    @property
    def socket(self) -> Path:
        return self.folder / "containerd.sock"


SITES = {site.name: site for site in map(LabSite, range(1, 6))}
FIRST = SITES["site1"]


def started() -> list[LabSite]:
    return [site for site in SITES.values() if site.started]
