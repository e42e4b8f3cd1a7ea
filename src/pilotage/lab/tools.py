"""The programs that make up the lab."""

import os
import shutil
import tempfile
from pathlib import Path

from pilotage.install import cache, conda, host, image_base
from pilotage.lab import layout

KUBERNETES = "1.34.3"
SPECS = (
    f"kubernetes-server =={KUBERNETES}",
    f"kubernetes-node =={KUBERNETES}",
    f"kubernetes-client =={KUBERNETES}",
    "kubernetes-helm ==4.2.0",
    "etcd ==3.4.16",
    "coredns ==1.8.4",
    "crun ==1.27",
    "cni-plugins ==1.3.0",
    "mysql-client ==8.4.2",
)
PROMETHEUS = "prometheus ==2.34.0"
CLIENTS = ("kubectl", "helm", "mysql")
PACKAGES = image_base.BUILD_PACKAGES | {
    "catatonit": "catatonit",
    "conntrack": "conntrack",
    "containerd": "containerd",
    "ctr": "containerd",
    "ip": "iproute2",
    "mount": "mount",
    "nft": "nftables",
    "nsenter": "util-linux",
}


def install() -> Path:
    """Fetch Kubernetes and its clients unless they are cached, and return their folder."""
    return cache.entry("tools", [SPECS, CLIENTS], _build)


def prometheus() -> Path:
    """Return the folder of `prometheus` and `promtool`, which only tests run."""
    return cache.entry("prometheus", [PROMETHEUS, "promtool"], _fetch_prometheus) / "bin"


def _fetch_prometheus(prefix: Path) -> None:
    """Fetch Prometheus from conda-forge, and promtool from Debian because conda-forge lacks it.

    Debian's package is only unpacked, since installing it would start a server.
    """
    conda.install([PROMETHEUS], prefix)
    host.say("Fetching with apt-get: promtool")
    if os.geteuid() == 0:
        host.run("apt-get", "update", "-qq")
    # It has a package of its own since Debian 13.
    package = "promtool" if host.run("apt-cache", "search", "--names-only", "^promtool$") else "prometheus"
    with tempfile.TemporaryDirectory() as folder:
        host.run("env", "--chdir", folder, "apt-get", "download", "-qq", package)
        host.run("dpkg-deb", "--extract", next(Path(folder).glob("*.deb")), folder)
        shutil.move(f"{folder}/usr/bin/promtool", prefix / "bin")


def _build(prefix: Path) -> None:
    conda.install(SPECS, prefix)
    # Only these go on a user's PATH: bin/ also holds an openssl, a jq and more that would shadow theirs.
    clients = prefix / layout.CLIENTS.name
    clients.mkdir()
    for name in CLIENTS:
        (clients / name).symlink_to(f"../bin/{name}")
