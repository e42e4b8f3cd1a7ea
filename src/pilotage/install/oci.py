"""Container images as plain data, and the archive that containerd and Docker both read."""

import hashlib
import io
import json
import shutil
import stat
import tarfile
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from pathlib import Path
from typing import IO, NamedTuple

from pilotage.install import cache, host

MEDIA = "application/vnd.oci.image"


@dataclass(frozen=True)
class Layer:
    """An uncompressed tar file, so that its digest is also its diff ID."""

    path: Path
    digest: str


@dataclass(frozen=True)
class Image:
    """A container image: its name with its tag, its layers from the bottom, and its runtime settings."""

    name: str
    layers: Sequence[Layer]
    config: Mapping[str, object] = field(default_factory=dict)


class Access(NamedTuple):
    """The owner and the mode of a path in a layer. A file that is no program gets the mode without its x bits."""

    user: int = 0
    group: int = 0
    mode: int = 0o755


def layer(
    name: str, inputs: object, fill: Callable[[Path], object], access: Mapping[str, Access] | None = None
) -> Layer:
    """Return a cached layer, calling `fill` to populate its root directory if `inputs` are new.

    `access` has patterns of paths, of which the last that matches holds. Any other path is root's.
    """

    def build(folder: Path) -> None:
        tree = folder / "tree"
        tree.mkdir()
        fill(tree)
        (folder / "digest").write_text(pack(tree, folder / "layer.tar", access or {}))
        shutil.rmtree(tree)

    folder = cache.entry(f"layers/{name}", [inputs, list(access.items())] if access else inputs, build)
    return Layer(folder / "layer.tar", (folder / "digest").read_text())


def pack(tree: Path, target: Path, access: Mapping[str, Access]) -> str:
    """Write `tree` as a tar file that depends on no clock, user or umask, and return its digest."""

    def normalise(member: tarfile.TarInfo) -> tarfile.TarInfo:
        matches = (
            given for pattern, given in reversed(list(access.items())) if fnmatchcase(member.name, pattern)
        )
        member.uid, member.gid, mode = next(matches, Access())
        member.uname = member.gname = ""
        member.mtime = 0
        if member.isdir() and member.mode & stat.S_ISVTX:
            member.mode = 0o1777
        elif member.mode & stat.S_IXUSR:
            member.mode = mode
        else:
            member.mode = mode & 0o666
        return member

    with tarfile.open(target, "w") as tar:
        for child in sorted(tree.iterdir()):
            tar.add(child, child.name, filter=normalise)
    with target.open("rb") as file:
        return f"sha256:{hashlib.file_digest(file, 'sha256').hexdigest()}"


def write_archive(image: Image, file: IO[bytes], omit: Collection[str] = ()) -> None:
    """Write an OCI layout with Docker's manifest beside it. `omit` names layers that the reader has."""
    with tarfile.open(fileobj=file, mode="w|", bufsize=1 << 20) as tar:
        for name, content in _documents(image).items():
            _add(tar, name, io.BytesIO(content), len(content))
        for part in image.layers:
            if part.digest not in omit:
                with part.path.open("rb") as blob:
                    _add(tar, _blob(part.digest), blob, part.path.stat().st_size)


def digest(image: Image) -> str:
    """Return the digest of the manifest, by which a container runtime knows the image."""
    return _digest(_manifest(_config(image), image.layers))


def _config(image: Image) -> bytes:
    return _encode(
        {
            "architecture": host.architecture(),
            "os": "linux",
            "config": image.config,
            "rootfs": {"type": "layers", "diff_ids": [part.digest for part in image.layers]},
        }
    )


def _documents(image: Image) -> dict[str, bytes]:
    digests = [part.digest for part in image.layers]
    config = _config(image)
    manifest = _manifest(config, image.layers)
    names = {
        "io.containerd.image.name": image.name,
        "org.opencontainers.image.ref.name": image.name.rpartition(":")[2],
    }
    entry = _descriptor("manifest.v1+json", _digest(manifest), len(manifest)) | {"annotations": names}
    docker = {"Config": _blob(_digest(config)), "RepoTags": [image.name], "Layers": list(map(_blob, digests))}
    return {
        "oci-layout": _encode({"imageLayoutVersion": "1.0.0"}),
        "index.json": _encode({"schemaVersion": 2, "manifests": [entry]}),
        "manifest.json": _encode([docker]),
        _blob(_digest(config)): config,
        _blob(_digest(manifest)): manifest,
    }


def _manifest(config: bytes, layers: Sequence[Layer]) -> bytes:
    return _encode(
        {
            "schemaVersion": 2,
            "mediaType": f"{MEDIA}.manifest.v1+json",
            "config": _descriptor("config.v1+json", _digest(config), len(config)),
            "layers": [_descriptor("layer.v1.tar", part.digest, part.path.stat().st_size) for part in layers],
        }
    )


def _descriptor(kind: str, digest: str, size: int) -> dict[str, object]:
    return {"mediaType": f"{MEDIA}.{kind}", "digest": digest, "size": size}


def _add(tar: tarfile.TarFile, name: str, content: IO[bytes], size: int) -> None:
    member = tarfile.TarInfo(name)
    member.size = size
    tar.addfile(member, content)


def _encode(document: object) -> bytes:
    return json.dumps(document, sort_keys=True).encode()


def _digest(content: bytes) -> str:
    return f"sha256:{hashlib.sha256(content).hexdigest()}"


def _blob(digest: str) -> str:
    return f"blobs/{digest.replace(':', '/')}"
