"""The lab's main process, in the lab's own namespaces. The whole lab ends when it does.

It runs the control plane and the provisioner, starts the nodes, and takes orders on a socket.
"""

import socket
import threading
from contextlib import suppress
from pathlib import Path

from pilotage.errors import Refusal
from pilotage.install import host
from pilotage.lab import apiserver, components, layout, machines, processes, storage


class Hub:
    def __init__(self) -> None:
        self._api = machines.ApiServer()
        self._nodes = {name: machines.Machine(node) for name, node in layout.NODES.items()}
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
        (layout.STATE / "Corefile").write_text(components.COREFILE)
        processes.spawn("etcd", components.ETCD)
        self._api.boot()
        processes.spawn("controller-manager", components.CONTROLLER_MANAGER)
        processes.spawn("scheduler", components.SCHEDULER)
        processes.spawn("coredns", components.COREDNS)
        storage.start()
        for machine in self._nodes.values():
            machine.boot()
        # With a kube-proxy of its own, the hub reaches Services whichever node is down.
        processes.spawn("hub-proxy", components.proxy(layout.NODES["node1"], layout.HUB))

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
        if action == "restore":
            self._restore()
        else:
            getattr(self._api if target == "api" else self._nodes[target], action)()

    def _restore(self) -> None:
        self._api.heal()
        self._api.boot()
        for machine in self._nodes.values():
            machine.heal()
            machine.boot()
        processes.wait_for("the nodes to be Ready", _cluster_ready)


def _make_network() -> None:
    layout.NETWORKS.mkdir()
    host.run("mount", "-t", "tmpfs", "tmpfs", layout.NETWORKS)
    machines.ip(
        "link set lo up",
        f"link add {machines.BRIDGE} address {machines.mac(0)} type bridge",
        f"address add {layout.HUB}/24 dev {machines.BRIDGE}",
        f"link set {machines.BRIDGE} up",
        f"route add {layout.SERVICES} dev {machines.BRIDGE}",
        *(f"route add {node.pods} via {node.address}" for node in layout.NODES.values()),
    )
    Path("/proc/sys/net/ipv4/ip_forward").write_text("1")
    # Between nodes the bridge is a plain switch: the hub's Service rules must not see that traffic.
    Path("/proc/sys/net/bridge/bridge-nf-call-iptables").write_text("0")


def _cluster_ready() -> bool:
    try:
        apiserver.call("GET", "/api/v1/namespaces/default/serviceaccounts/default")
        nodes = [apiserver.call("GET", f"/api/v1/nodes/{name}") for name in layout.NODES]
    except apiserver.ERRORS:
        return False
    return all(map(_node_ready, nodes))


def _node_ready(node: apiserver.Object) -> bool:
    # A node that has just crashed still reads Ready, so its report must be from this boot.
    boot_id = (layout.NODES[node["metadata"]["name"]].folder / "boot_id").read_text().strip()
    conditions = {condition["type"]: condition["status"] for condition in node["status"]["conditions"]}
    return bool(node["status"]["nodeInfo"]["bootID"] == boot_id and conditions.get("Ready") == "True")


if __name__ == "__main__":
    Hub().serve()
