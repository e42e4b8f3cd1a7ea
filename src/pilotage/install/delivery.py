"""Builds the Containerfile with Docker or Podman, and gets the image to a cluster's nodes.

This needs no root, no Linux and no checkout: the build context is made from the installed package.
"""

import hashlib
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

import pilotage
from pilotage.api.schema import Json
from pilotage.errors import Refusal
from pilotage.install import cache, host, image
from pilotage.install.generate import containerfile

BUILDERS = ("docker", "podman")


class KindCluster(NamedTuple):
    """A cluster of kind's, and the program that runs its nodes."""

    provider: str
    name: str


def kind_cluster(nodes: Sequence[Json]) -> KindCluster | None:
    """Return the kind cluster that these nodes belong to, if they do."""
    for node in nodes:
        if found := re.fullmatch(r"kind://(\w+)/([^/]+)/.+", node.get("spec", {}).get("providerID", "")):
            return KindCluster(*found.groups())
    return None


def architectures(nodes: Sequence[Json]) -> list[str]:
    """Return the architectures of those nodes that can run the image."""
    supported = host.ARCHITECTURES.values()
    systems = (node["status"]["nodeInfo"] for node in nodes)
    found = {system["architecture"] for system in systems if system["operatingSystem"] == "linux"}
    if not (usable := sorted(found.intersection(supported))):
        raise Refusal(f"The cluster has no node with Linux on {' or '.join(supported)}.")
    return usable


def load_into_kind(cluster: KindCluster, targets: Sequence[str]) -> str:
    """Build the image for these architectures, load it onto the nodes of a kind cluster, and return its name."""
    if cluster.provider not in BUILDERS:
        raise Refusal(f"This kind cluster runs on {cluster.provider}, not Docker or Podman: give --registry.")
    for program in ("kind", cluster.provider):
        if not shutil.which(program):
            raise Refusal(f"Loading the image into kind needs {program}, which is not on the PATH.")
    with _build_context(targets) as (folder, tag, arguments):
        name, archive = f"{image.REPOSITORY}:{tag}", folder / "image.tar"
        _run(*_build_one(cluster.provider), "--tag", name, *arguments)
        # By way of an archive, since kind's other way of loading works only with Docker.
        _run(cluster.provider, "save", "--output", archive, name)
        load = ("kind", "load", "image-archive", archive, "--name", cluster.name)
        _run(*load, KIND_EXPERIMENTAL_PROVIDER=cluster.provider)
    return name


def push(registry: str, targets: Sequence[str]) -> str:
    """Build the image for these architectures, push it with the builder's own login, and return its name."""
    builder = _working_builder()
    with _build_context(targets) as (_, tag, arguments):
        name = f"{registry.rstrip('/')}/pilotage:{tag}"
        if len(targets) == 1:
            _run(*_build_one(builder), "--tag", name, *arguments)
            _run(builder, "push", name)
        elif builder == "docker":
            _run("docker", "buildx", "build", "--push", "--tag", name, *arguments)
        else:
            _run("podman", "build", "--manifest", name, *arguments)
            _run("podman", "manifest", "push", "--all", name, f"docker://{name}")
    return name


def _build_one(builder: str) -> tuple[str, ...]:
    """Return the command that builds for one architecture, into the builder's local store."""
    return ("docker", "buildx", "build", "--load") if builder == "docker" else ("podman", "build")


def _working_builder() -> str:
    """Return the first builder whose engine answers, since a client is often installed without one."""
    present = [builder for builder in BUILDERS if shutil.which(builder)]
    for builder in present:
        if subprocess.run([builder, "info"], capture_output=True).returncode == 0:
            return builder
    cause = f"`{present[0]} info` fails: start its engine" if present else "neither is on the PATH"
    raise Refusal(f"Building the image needs Docker or Podman, and {cause}. Or give --image.")


@contextmanager
def _build_context(targets: Sequence[str]) -> Iterator[tuple[Path, str, list[str | Path]]]:
    """Yield a temporary folder with the Containerfile and the package, the image's tag, and the build's arguments.

    The tag has a hash of the content, because a node never pulls a tag that it already has.
    """
    sources = image.package_files(Path(pilotage.__file__).parent)
    files = {f"src/pilotage/{name}": content for name, content in sources.items()}
    files |= {name: text.encode() for name, text in containerfile.files().items()}
    hashes = {name: hashlib.sha256(content).hexdigest() for name, content in files.items()}
    with tempfile.TemporaryDirectory(prefix="pilotage-") as temporary:
        folder = Path(temporary)
        for name, content in files.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(content)
        arguments: list[str | Path] = ["--platform", ",".join(f"linux/{target}" for target in targets)]
        if len(targets) == 1:
            arguments += ["--build-arg", f"ONLY_ARCHITECTURE={targets[0]}"]
        arguments += ["--file", folder / "Containerfile", folder]
        yield folder, f"{pilotage.__version__}-{cache.fingerprint([hashes, list(targets)])}", arguments


def _run(*argv: str | Path, **variables: str) -> None:
    """Run a program with its output on stderr, since a build takes minutes."""
    done = subprocess.run(argv, stdin=subprocess.DEVNULL, stdout=2, env=os.environ | variables)
    if done.returncode:
        raise Refusal(f"`{argv[0]} {argv[1]}` failed with status {done.returncode}: its reason is above.")
