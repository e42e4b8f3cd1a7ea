"""Writes the server's configuration folder, which is made afresh for each start from the image's own."""

import os
import re
import shutil
from pathlib import Path

import yaml

from pilotage.api.pod import PRIVATE, STORES, Environment
from pilotage.engines.search import names
from pilotage.engines.search.flavours import Flavour
from pilotage.engines.search.orders import Orders
from pilotage.engines.search.pilot.steering import split
from pilotage.engines.search.settings import DEFAULTS
from pilotage.pilot import certificates

CONFIG = Path(PRIVATE) / "config"
TRUSTSTORE = "pilotage-truststore"  # See `truststore.py`.
MEGABYTE = 2**20
LARGEST_HEAP = 30 * 1024  # Above about this, pointers are no longer compressed.
HEAP_WITHOUT_LIMIT = 1024
LEAST_MAP_COUNT = 262144
# A server that stops first waits for the connections that it is opening, and fails requests meanwhile. The address
# of a pod that is gone never answers, and the server would give it 30 s.
_CONNECT_TIMEOUTS = {"transport.connect_timeout": "5s", "discovery.probe.connect_timeout": "3s"}
_OPTIONS = "jvm.options.d/pilotage.options"
_TRUST_OPTION = re.compile(rb"(?m)^[^#\n]*-Djavax\.net\.ssl\.trustStore=")
_OWN_FOLDERS = ("tls", "opensearch-security")  # The pilot writes over what the image has there.


def settings(flavour: Flavour, environment: Environment, orders: Orders) -> dict[str, object]:
    """Return the server's settings: Pilotage's defaults, then the user's, and over both what Pilotage owns."""
    defaults: dict[str, object] = {**DEFAULTS, **_CONNECT_TIMEOUTS}
    # The limit is the host's, and no unprivileged pod can raise it. The server would refuse to start.
    if int(Path("/proc/sys/vm/max_map_count").read_text()) < LEAST_MAP_COUNT:
        defaults["node.store.allow_mmap"] = False
    roles = {flavour.master if role == "master" else role for role in orders.setup.roles}
    # From the start, so that adding the first remote cluster restarts nothing.
    if roles != {flavour.master}:
        roles.add("remote_cluster_client")
    owned = {
        "cluster.name": environment.cluster,
        "node.name": environment.pod,
        "node.roles": sorted(roles),
        f"node.attr.{names.ZONE}": orders.zone,
        f"node.attr.{names.HOST}": environment.node,
        f"node.attr.{names.POD_UID}": environment.pod_uid,
        "path.data": flavour.data,
        "path.logs": f"{flavour.home}/logs",
        "network.host": "0.0.0.0",
        "network.publish_host": environment.pod_ip,
        "http.port": names.HTTP_PORT,
        "transport.port": names.TRANSPORT_PORT,
        "discovery.seed_providers": "file",
    }
    if claims := sorted(map(str, Path(STORES).glob("*"))):
        user_paths = orders.setup.settings.get("path.repo", ())
        owned["path.repo"] = [*(split(user_paths) if isinstance(user_paths, str) else user_paths), *claims]
    bootstrap = {f"cluster.initial_{flavour.master}_nodes": orders.bootstrap} if orders.bootstrap else {}
    given = orders.setup.settings
    if (
        orders.reform and orders.reform.lead
    ):  # It would wait for nodes that join only once it has formed the cluster.
        given = {
            name: value for name, value in given.items() if not name.startswith("gateway.recover_after_")
        }
    return {**defaults, **given, **owned, **bootstrap}


def heap(memory: int) -> int:
    """Return the heap size in megabytes: half the memory limit. Lucene needs the rest as page cache."""
    return min(memory // 2 // MEGABYTE, LARGEST_HEAP) or HEAP_WITHOUT_LIMIT


def prepare(flavour: Flavour, environment: Environment) -> None:
    """Copy the image's configuration folder, and add the JVM's options."""
    (CONFIG / f"{flavour.name}.keystore").unlink(missing_ok=True)  # It has the stores' keys of the last run.
    shutil.copytree(
        Path(flavour.home, "config"),
        CONFIG,
        dirs_exist_ok=True,
        copy_function=shutil.copyfile,
        ignore=shutil.ignore_patterns("..*"),  # The kubelet's own folders, in a mounted volume.
    )
    for path in (CONFIG, *CONFIG.rglob("*")):
        path.chmod(0o700 if path.is_dir() else 0o600)
    size = heap(environment.memory)
    # A master that restarts has a new address, and the JVM would remember the old one for a minute.
    prefix = flavour.env_prefix.lower()
    dns = [f"-D{prefix}.networkaddress.cache.{name}=1" for name in ("ttl", "negative.ttl")]
    (CONFIG / _OPTIONS).unlink(missing_ok=True)
    # An image that names a trust store of its own keeps it.
    named = any(_TRUST_OPTION.search(path.read_bytes()) for path in CONFIG.rglob("*.options"))
    trust = [] if named else [f"-Djavax.net.ssl.trustStore={CONFIG / TRUSTSTORE}"]
    write(_OPTIONS, "\n".join([f"-Xms{size}m", f"-Xmx{size}m", *dns, *trust, ""]))


def refresh(environment: Environment, orders: Orders) -> None:
    """Write the files that a running server reads again by itself: seed addresses and certificates."""
    addresses = (f"[{host}]" if ":" in host else host for host in (*orders.seeds, environment.domain))
    write("unicast_hosts.txt", "".join(f"{address}:{names.TRANSPORT_PORT}\n" for address in addresses))
    # The CA first: whoever sees the new certificate then knows that the server has read both.
    for file in sorted(certificates.FOLDER.iterdir(), key=lambda path: path != certificates.CA):
        write(f"tls/{file.name}", file.read_text())


class Mounted:
    """Copies the files that a user mounts into the image's configuration folder again when they change.

    The kubelet updates a ConfigMap's or a Secret's files in place, and the server reads the pilot's copy.
    """

    def __init__(self, flavour: Flavour) -> None:
        self._source = Path(flavour.home, "config")
        self._seen = self._stamps()

    def copy_changes(self) -> None:
        stamps = self._stamps()
        for name in self._seen.keys() - stamps.keys():
            (CONFIG / name).unlink(missing_ok=True)
        for name, stamp in stamps.items():
            if stamp != self._seen.get(name):
                _replace(CONFIG / name, stamp[0].read_bytes())
        self._seen = stamps

    def _stamps(self) -> dict[Path, tuple[Path, int, int]]:
        """Return the path, inode and time of each file in a mounted folder. One mounted by subPath never changes."""
        stamps = {}
        for marker in self._source.glob("*/**/..data"):
            for folder, _, files in os.walk(marker):
                for path in (Path(folder, name) for name in files):
                    name = marker.parent.relative_to(self._source) / path.relative_to(marker)
                    if name.parts[0] not in _OWN_FOLDERS:
                        stamps[name] = path, (found := path.stat()).st_ino, found.st_mtime_ns
        return stamps


def write_yaml(name: str, values: object) -> None:
    write(name, yaml.safe_dump(values, width=2**30))


def write(name: str, text: str) -> None:
    """Write a file in the folder if it differs, atomically, since the server may be reading it."""
    path = CONFIG / name
    if not path.exists() or path.read_text() != text:
        _replace(path, text.encode())


def _replace(path: Path, content: bytes) -> None:
    path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
    draft = CONFIG.with_name("draft")
    draft.write_bytes(content)
    draft.chmod(0o600)
    draft.replace(path)
