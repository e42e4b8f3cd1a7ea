"""The lab's main process, in the lab's own namespaces. The whole lab ends when it does.

It starts the sites, runs their provisioners, and takes commands on a socket.
"""

import socket
import threading
from contextlib import suppress
from pathlib import Path

from pilotage.errors import Refusal
from pilotage.install import host
from pilotage.lab import apiserver, components, layout, machines, processes, sites


class Supervisor:
    """Owns the lab's sites, and injects and undoes faults on command, one command at a time."""

    def __init__(self) -> None:
        self._sites: dict[str, sites.RunningSite] = {}
        self._cut: set[layout.LabSite] = set()
        self._lock = threading.Lock()

    def serve(self) -> None:
        """Start the first site, then answer commands on the control socket for ever."""
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(layout.CONTROL))
            listener.listen(socket.SOMAXCONN)
            self._start()
            while True:
                threading.Thread(target=self._answer, args=(listener.accept()[0],), daemon=True).start()

    def _start(self) -> None:
        _make_network()
        processes.spawn("etcd", components.ETCD)
        self._sites[layout.FIRST.name] = sites.RunningSite(layout.FIRST)
        # With a kube-proxy of its own, the supervisor reaches Services whichever node is down.
        processes.spawn("supervisor-proxy", components.proxy(layout.FIRST.nodes[0], layout.FIRST.address))

    def _answer(self, connection: socket.socket) -> None:
        """Read one command, and reply with an empty line or with what went wrong."""
        with suppress(ConnectionError), connection, connection.makefile("rw") as stream:
            if command := stream.readline().split():
                try:
                    with self._lock:
                        self._execute(*command)
                except (Refusal, *apiserver.ERRORS) as error:
                    stream.write(str(error))
                stream.write("\n")

    def _execute(self, action: str, target: str) -> None:
        parts: dict[str, object] = {"api": self._sites[layout.FIRST.name].api, **self._sites}
        parts |= {name: node for running in self._sites.values() for name, node in running.nodes.items()}
        if action == "restore":
            self._restore()
        elif target in self._sites and action in ("cut", "heal"):
            if action == "cut":
                self._cut.add(layout.SITES[target])
            else:
                self._cut.discard(layout.SITES[target])
            sites.partition(self._cut)
        else:
            getattr(parts[target], action)()

    def _restore(self) -> None:
        """Undo every fault, start each site whose files exist, and wait until all nodes are Ready."""
        self._cut.clear()
        sites.partition(self._cut)
        for site in layout.started():
            if site.name not in self._sites:
                self._sites[site.name] = sites.RunningSite(site)
            self._sites[site.name].restore()
        processes.wait_for(
            "the nodes to be Ready", lambda: all(running.ready() for running in self._sites.values())
        )


def _make_network() -> None:
    layout.NETWORKS.mkdir()
    host.run("mount", "-t", "tmpfs", "tmpfs", layout.NETWORKS)
    machines.ip("link set lo up")
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
    # Between nodes the bridge is a plain switch: the supervisor's Service rules must not see that traffic.
    Path("/proc/sys/net/bridge/bridge-nf-call-iptables").write_text("0")


if __name__ == "__main__":
    Supervisor().serve()
