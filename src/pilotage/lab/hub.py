"""The lab's main process, in the lab's own namespaces. The whole lab ends when it does.

It starts the sites, runs their provisioners, and takes orders on a socket.
"""

import socket
import threading
from contextlib import suppress
from pathlib import Path

from pilotage.errors import Refusal
from pilotage.install import host
from pilotage.lab import apiserver, components, layout, machines, processes, sites


class Hub:
    def __init__(self) -> None:
        self._clusters: dict[str, sites.Cluster] = {}
        self._cut: set[layout.Site] = set()
        self._busy = threading.Lock()

    def serve(self) -> None:
        with socket.socket(socket.AF_UNIX) as listener:
            listener.bind(str(layout.CONTROL))
            listener.listen(socket.SOMAXCONN)
            self._start()
            while True:
                threading.Thread(target=self._answer, args=(listener.accept()[0],), daemon=True).start()

    def _start(self) -> None:
        _make_network()
        processes.spawn("etcd", components.ETCD)
        self._clusters[layout.FIRST.name] = sites.Cluster(layout.FIRST)
        # With a kube-proxy of its own, the hub reaches Services whichever node is down.
        processes.spawn("hub-proxy", components.proxy(layout.FIRST.nodes[0], layout.FIRST.address))

    def _answer(self, connection: socket.socket) -> None:
        """Read one order, and reply with an empty line or with what went wrong."""
        with suppress(ConnectionError), connection, connection.makefile("rw") as stream:
            if order := stream.readline().split():
                try:
                    with self._busy:
                        self._obey(*order)
                except (Refusal, *apiserver.ERRORS) as error:
                    stream.write(str(error))
                stream.write("\n")

    def _obey(self, action: str, target: str) -> None:
        parts: dict[str, object] = {"api": self._clusters[layout.FIRST.name].api, **self._clusters}
        parts |= {name: node for each in self._clusters.values() for name, node in each.nodes.items()}
        if action == "restore":
            self._restore()
        elif target in self._clusters and action in ("cut", "heal"):
            (self._cut.add if action == "cut" else self._cut.discard)(layout.SITES[target])
            sites.part(self._cut)
        else:
            getattr(parts[target], action)()

    def _restore(self) -> None:
        """A site whose files have been laid out is started."""
        self._cut.clear()
        sites.part(self._cut)
        for site in layout.started():
            if site.name not in self._clusters:
                self._clusters[site.name] = sites.Cluster(site)
            self._clusters[site.name].mend()
        processes.wait_for(
            "the nodes to be Ready", lambda: all(each.ready() for each in self._clusters.values())
        )


def _make_network() -> None:
    layout.NETWORKS.mkdir()
    host.run("mount", "-t", "tmpfs", "tmpfs", layout.NETWORKS)
    machines.ip("link set lo up")
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
    # Between nodes the bridge is a plain switch: the hub's Service rules must not see that traffic.
    Path("/proc/sys/net/bridge/bridge-nf-call-iptables").write_text("0")


if __name__ == "__main__":
    Hub().serve()
