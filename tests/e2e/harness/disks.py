"""Volumes that can really fill up. The lab's own are folders of any size, so these are tmpfs mounts on its nodes."""

import contextlib
import secrets
from pathlib import Path

from pilotage.api import units
from pilotage.api.schema import Kind
from pilotage.kube import kinds
from pilotage.kube.client import path
from pilotage.lab import control, layout, storage
from tests.e2e.harness import kube
from tests.e2e.harness.kube import until

VOLUME = Kind("v1", "PersistentVolume", "persistentvolumes", namespaced=False)


def _process(command):
    for file in Path("/proc").glob("[0-9]*/cmdline"):
        with contextlib.suppress(OSError):
            if file.read_text(errors="replace") == command:
                return file.parent.name
    raise AssertionError(f"{command!r} does not run")


class Disk:
    def __init__(self, cluster, member, node):
        self._cluster, self._claim, self._node = cluster, f"data-{member}", node
        self.name = f"small-{secrets.token_hex(4)}"
        self.folder = control.volume_path(self.name)

    def on_node(self, *argv, **options):
        """Run a command in the node's mount namespace, and return its output."""
        containerd = _process(f"containerd\0--config\0{self._node.folder}/containerd.toml\0")
        return kube.run("nsenter", f"--target={containerd}", "--mount", *argv, **options).stdout

    def provide(self, size):
        """Create the volume. Call it before the claim exists, so that the claim is bound to this one."""
        self.folder.mkdir()
        self.on_node("mount", "-t", "tmpfs", "-o", f"size={units.quantity(size)}", "tmpfs", self.folder)
        term = {
            "matchExpressions": [
                {"key": "kubernetes.io/hostname", "operator": "In", "values": [self._node.name]}
            ]
        }
        spec = {
            "accessModes": ["ReadWriteOnce"],
            "capacity": {"storage": size},
            "claimRef": {"namespace": self._cluster.namespace, "name": self._claim},
            "local": {"path": str(self.folder)},
            "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
            "storageClassName": "standard",
        }
        kube.http().post(
            path(VOLUME), json={"metadata": {"name": self.name}, "spec": spec}
        ).raise_for_status()

    def fill(self, percent=100):
        """Fill the disk to this percentage with a ballast file."""
        total, free, block = map(int, self.on_node("stat", "-fc", "%b %a %S", self.folder).split())
        length = (free - total * (100 - percent) // 100) * block
        into = f"of={self.folder}/ballast-{percent}"
        count = [f"count={length}", "iflag=count_bytes"] if percent < 100 else []
        self.on_node("dd", "if=/dev/zero", into, "bs=1M", *count, check=percent < 100)

    def make_room(self):
        self.on_node("find", self.folder, "-maxdepth", "1", "-name", "ballast-*", "-delete")

    def grow(self, size):
        """Enlarge the disk, as a storage driver does once the claim asks for it."""

        def asked():
            return self._cluster.get(kinds.CLAIM, self._claim)["spec"]["resources"]["requests"]["storage"]

        until(lambda: asked() == size, f"{self._claim} to ask for {size}")
        self.on_node("mount", "-o", f"remount,size={units.quantity(size)}", self.folder)
        served = {"volume.kubernetes.io/storage-provisioner": storage.PROVISIONER}
        kube.patch(kinds.CLAIM, self._cluster.namespace, self._claim, {"metadata": {"annotations": served}})

    def remove(self):
        kube.delete(VOLUME, "", self.name)
        self.on_node("umount", "--lazy", self.folder, check=False)
        with contextlib.suppress(OSError):  # A container that is still ending has it.
            self.folder.rmdir()


@contextlib.contextmanager
def small(cluster, size, *members):
    """Yield a small disk for each member, by its name. Apply the cluster inside the context."""
    with contextlib.ExitStack() as stack:
        disks = {
            name: Disk(cluster, name, node) for name, node in zip(members, layout.FIRST.nodes, strict=False)
        }
        for disk in disks.values():
            stack.callback(disk.remove)
            disk.provide(size)
        yield disks
