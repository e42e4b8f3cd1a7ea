"""The parts of the lab that can be crashed or cut off: nodes and API servers. Every action is idempotent."""

import signal
import subprocess

from pilotage.install import host
from pilotage.lab import apiserver, components, layout, node_files, processes
from pilotage.lab.layout import LabNode, LabSite


def ip(*commands: str) -> None:
    """Run commands of `ip` as one batch."""
    host.run("ip", "-batch", "-", stdin="\n".join(commands) + "\n")


def mac(site: LabSite, number: int) -> str:
    """Return a fixed MAC address, so that neighbours' ARP entries outlast a reboot."""
    return f"02:00:00:00:{site.number:02x}:{number:02x}"


class RunningNode:
    """Runs one node: its network, mount and PID namespaces, and a veth link to its site's bridge."""

    def __init__(self, node: LabNode) -> None:
        self._node = node
        self._network = layout.NETWORKS / node.name
        self._process: subprocess.Popen[bytes] | None = None
        self._cut = False

    def boot(self) -> None:
        if self._process:
            return
        node_files.write(self._node)
        self._create_network()
        enter = ["nsenter", f"--net={self._network}"]
        isolate = ["unshare", "--mount", "--uts", "--ipc", "--pid", "--fork", "--kill-child", "--mount-proc"]
        script = ["catatonit", "--", "sh", f"{self._node.folder}/boot.sh"]
        self._process = processes.spawn(self._node.name, [*enter, *isolate, *script])
        self._update_link()

    def crash(self) -> None:
        if not self._process:
            return
        # The link goes first: a machine that loses power closes no connection.
        ip(f"link delete {self._node.name}")
        # Killing the node's first process ends the rest, and `unshare` waits for that. It may have none yet.
        for pid in processes.children(self._process.pid) or [self._process.pid]:
            processes.kill(pid)
        self._process.wait()
        self._process = None
        host.run("umount", self._network)

    def cut(self) -> None:
        self._cut = True
        self._update_link()

    def heal(self) -> None:
        self._cut = False
        self._update_link()

    def _update_link(self) -> None:
        """Attach the node's link to its site's bridge, or detach it while the node is cut off."""
        if self._process:
            bridge = "nomaster" if self._cut else f"master {self._node.site.name}"
            ip(f"link set {self._node.name} {bridge} up")

    def _create_network(self) -> None:
        node = self._node
        self._network.touch()
        host.run("unshare", f"--net={self._network}", "true")
        ip(
            f"link add {node.name} type veth peer eth0 address {mac(node.site, node.number)} netns {self._network}"
        )
        commands = [
            "link set lo up",
            f"address add {node.address}/24 dev eth0",
            "link set eth0 up",
            f"route add default via {node.site.address}",
            *(f"route add {peer.pods} via {peer.address}" for peer in node.site.nodes if peer != node),
        ]
        host.run("nsenter", f"--net={self._network}", "ip", "-batch", "-", stdin="\n".join(commands) + "\n")


class ApiServer:
    """Runs a site's kube-apiserver. Crashed, it refuses connections; cut, it is frozen and answers nothing."""

    def __init__(self, site: LabSite) -> None:
        self._site = site
        self._process: subprocess.Popen[bytes] | None = None

    def boot(self) -> None:
        if not self._process or self._process.poll() is not None:
            self._process = processes.spawn(
                f"{self._site.prefix}apiserver", components.api_server(self._site)
            )
            processes.wait_for("the API server", lambda: apiserver.ready(self._site))

    def crash(self) -> None:
        if self._process:
            self._process.kill()
            self._process.wait()

    def cut(self) -> None:
        if self._process:
            self._process.send_signal(signal.SIGSTOP)

    def heal(self) -> None:
        if self._process:
            self._process.send_signal(signal.SIGCONT)
