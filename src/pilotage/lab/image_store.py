"""Getting images onto nodes without unpacking them three times on every start.

The usual images are imported once, into a containerd root in the cache: the seed. A new node
starts from hard links to it, which is safe because containerd never changes a blob or a
committed snapshot in place. Later images are sent without the layers that a node already has.
"""

import shutil
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from pilotage.install import cache, host, oci
from pilotage.lab.layout import LabNode

SEED_CONFIG = """\
version = 2
disabled_plugins = ["io.containerd.grpc.v1.cri", "io.containerd.internal.v1.opt"]
"""
SEED_SCRIPT = """
cd "$1"
mount -t tmpfs tmpfs /run
containerd --config config.toml --root "$1/root" --log-level fatal &
until [ -S /run/containerd/containerd.sock ]; do kill -0 $!; sleep 0.05; done
for archive in *.tar; do ctr -n k8s.io images import "$archive"; rm "$archive"; done
kill $!
wait
"""


def seed(images: Sequence[oci.Image]) -> Path:
    """Return a cached containerd root into which these images are imported."""
    contents = [(image.name, image.config, [layer.digest for layer in image.layers]) for image in images]
    return (
        cache.entry("seed", [host.run("containerd", "--version"), contents], partial(_build, images)) / "root"
    )


def _build(images: Sequence[oci.Image], folder: Path) -> None:
    host.say("Unpacking the images")
    for outdated in set(folder.parent.glob("[0-9a-f]*")) - {folder}:
        shutil.rmtree(outdated)
    (folder / "config.toml").write_text(SEED_CONFIG)
    for number, image in enumerate(images):
        with (folder / f"{number}.tar").open("wb") as file:
            oci.write_archive(image, file)
    isolated = ("unshare", "--net", "--mount", "--pid", "--fork", "--kill-child", "--mount-proc")
    host.run(*isolated, "sh", "-ec", SEED_SCRIPT, "sh", folder)


def link_seed(source: Path, node: LabNode) -> None:
    """Give a new node its containerd root, as hard links to the seed at `source`."""
    root = node.folder / "lib/containerd"
    root.parent.mkdir(parents=True)
    host.run("cp", "--archive", "--link", source, root)
    # The databases do change in place, so each node has its own.
    for database in source.glob("*/*.db"):
        copy = root / database.relative_to(source)
        copy.unlink()
        shutil.copy(database, copy)


def load(image: oci.Image, node: LabNode) -> None:
    """Import an image into a running node, unless it has that image already."""
    ctr = ("ctr", "--address", node.socket, "--namespace", "k8s.io")
    if oci.digest(image) in host.run(*ctr, "images", "list", f'name=="{image.name}"').split():
        return
    present = host.run(*ctr, "content", "list", "--quiet").split()
    with tempfile.NamedTemporaryFile(dir=node.folder, suffix=".tar") as file:
        oci.write_archive(image, file, omit=present)
        file.flush()
        host.run(*ctr, "images", "import", file.name)
