"""One Kubernetes cluster of the lab, and the routes between such clusters."""

from collections.abc import Collection

from pilotage.install import host
from pilotage.lab import apiserver, components, layout, machines, processes, storage
from pilotage.lab.layout import LabNode, LabSite


class RunningSite:
    """Runs one site's control plane and nodes. Creating it starts them."""

    def __init__(self, site: LabSite) -> None:
        self.site = site
        self.api = machines.ApiServer(site)
        self.nodes = {node.name: machines.RunningNode(node) for node in site.nodes}
        self._create_network()
        corefile = layout.STATE / f"{site.prefix}Corefile"
        corefile.write_text(components.corefile(site))
        self.api.boot()
        processes.spawn(f"{site.prefix}controller-manager", components.controller_manager(site))
        processes.spawn(f"{site.prefix}scheduler", components.scheduler(site))
        processes.spawn(f"{site.prefix}coredns", ["coredns", "-conf", str(corefile)])
        storage.start(site)
        self.boot()

    def boot(self) -> None:
        self.api.boot()
        for machine in self.nodes.values():
            machine.boot()

    def crash(self) -> None:
        for machine in self.nodes.values():
            machine.crash()
        self.api.crash()

    def restore(self) -> None:
        """Undo every cut and crash of the API server and the nodes."""
        self.api.heal()
        for machine in self.nodes.values():
            machine.heal()
        self.boot()

    def ready(self) -> bool:
        """Return whether pods can be created and every node is Ready."""
        try:
            apiserver.call(self.site, "GET", "/api/v1/namespaces/default/serviceaccounts/default")
            return all(map(_ready, self.site.nodes))
        except apiserver.ERRORS:
            return False

    def _create_network(self) -> None:
        """Create the site's bridge and routes.

        The first site's Services are reached through the supervisor's kube-proxy, and another site's through
        its node.
        """
        site = self.site
        services = f"via {site.nodes[0].address}" if site.prefix else f"dev {site.name}"
        machines.ip(
            f"link add {site.name} address {machines.mac(site, 0)} type bridge",
            f"address add {site.address}/24 dev {site.name}",
            f"link set {site.name} up",
            f"route add {site.services} {services}",
            *(f"route add {node.pods} via {node.address}" for node in site.nodes),
        )


def partition(cut: Collection[LabSite]) -> None:
    """Drop all traffic between each of these sites and the others. `lab run` still reaches every one."""
    rules = ["add table inet sites", "flush table inet sites"]
    rules += [
        f"add chain inet sites {hook} {{ type filter hook {hook} priority -10; }}"
        for hook in ("forward", "input")
    ]
    for one in cut:
        for other in set(layout.SITES.values()) - {one}:
            for source, target in ((one, other), (other, one)):
                rules.append(f"add rule inet sites forward iifname {source.name} oifname {target.name} drop")
                rules.append(
                    f"add rule inet sites input iifname {source.name} ip daddr {target.address} drop"
                )
    host.run("nft", "--file", "-", stdin="\n".join(rules) + "\n")


def _ready(node: LabNode) -> bool:
    # A node that has just crashed still reads Ready, so its report must be from this boot.
    status = apiserver.call(node.site, "GET", f"/api/v1/nodes/{node.name}")["status"]
    conditions = {condition["type"]: condition["status"] for condition in status["conditions"]}
    booted = status["nodeInfo"]["bootID"] == (node.folder / "boot_id").read_text().strip()
    return bool(booted and conditions.get("Ready") == "True")
