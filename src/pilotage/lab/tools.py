"""The programs that make up the lab."""

import os
import shutil
import tempfile
from functools import partial
from pathlib import Path

from pilotage.errors import Refusal
from pilotage.install import cache, conda, host, image_base
from pilotage.lab import layout

# By minor version. The first is the default, and the last is the oldest that Pilotage supports.
KUBERNETES = {"1.34": "1.34.3", "1.30": "1.30.3"}
CHOICE = "PILOTAGE_LAB_KUBERNETES"
SPECS = (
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


def kubernetes() -> str:
    """Return the release of Kubernetes that a new lab runs."""
    chosen = os.environ.get(CHOICE) or next(iter(KUBERNETES))
    if chosen not in KUBERNETES:
        raise Refusal(f"{CHOICE} is {chosen!r}, and the lab can run {' or '.join(KUBERNETES)}.")
    return KUBERNETES[chosen]


def running_kubernetes() -> str:
    """Return the release of Kubernetes that the running lab has."""
    return next(layout.TOOLS.glob("conda-meta/kubernetes-server-*")).name.split("-")[2]


def require_chosen_kubernetes() -> None:
    """Refuse to use the running lab if another release was asked for, since tests would then prove nothing of it."""
    if os.environ.get(CHOICE) and kubernetes() != (running := running_kubernetes()):
        raise Refusal(f"The running lab has Kubernetes {running}, not {kubernetes()}: take it down first.")


def install() -> Path:
    """Fetch Kubernetes and its clients unless they are cached, and return their folder."""
    specs = (*(f"kubernetes-{part} =={kubernetes()}" for part in ("server", "node", "client")), *SPECS)
    return cache.entry("tools", [specs, CLIENTS], partial(_build, specs))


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


def _build(specs: tuple[str, ...], prefix: Path) -> None:
    conda.install(specs, prefix)
    # Only these go on a user's PATH: bin/ also holds an openssl, a jq and more that would shadow theirs.
    clients = prefix / layout.CLIENTS.name
    clients.mkdir()
    for name in CLIENTS:
        (clients / name).symlink_to(f"../bin/{name}")
