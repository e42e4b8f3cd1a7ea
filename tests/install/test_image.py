"""Building the operator's image: its archive, its layers and their cache."""

import hashlib
import io
import json
import os
import tarfile
from importlib import metadata

import pytest

from pilotage.errors import Refusal
from pilotage.install import cache, host, image, image_python, oci


@pytest.fixture(autouse=True)
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("PILOTAGE_CACHE", str(tmp_path / "cache"))


def text_layer(text):
    return oci.layer("text", text, lambda tree: (tree / "file").write_text(text))


def archive(built, omit=()):
    file = io.BytesIO()
    oci.write_archive(built, file, omit)
    file.seek(0)
    with tarfile.open(fileobj=file) as tar:
        return {member.name: tar.extractfile(member).read() for member in tar}


def test_containerd_and_docker_read_the_same_image():
    files = archive(oci.Image("localhost/x:1", [text_layer("a"), text_layer("b")], {"User": "7"}))

    def blob(descriptor):
        content = files["blobs/" + descriptor["digest"].replace(":", "/")]
        assert descriptor["digest"] == f"sha256:{hashlib.sha256(content).hexdigest()}"
        assert descriptor["size"] == len(content)
        return content

    [entry] = json.loads(files["index.json"])["manifests"]
    [docker] = json.loads(files["manifest.json"])
    manifest = json.loads(blob(entry))
    assert [entry["annotations"]["io.containerd.image.name"]] == docker["RepoTags"] == ["localhost/x:1"]
    assert blob(manifest["config"]) == files[docker["Config"]]
    assert [blob(layer) for layer in manifest["layers"]] == [files[name] for name in docker["Layers"]]


def test_layers_that_the_reader_has_are_left_out():
    old, new = text_layer("a"), text_layer("b")
    built = oci.Image("localhost/x:1", [old, new])
    assert set(archive(built)) - set(archive(built, [old.digest])) == {
        "blobs/" + old.digest.replace(":", "/")
    }


def test_a_layer_depends_on_no_clock_or_umask(tmp_path):
    (tree := tmp_path / "tree").mkdir()
    (file := tree / "file").write_text("a")
    first = oci.pack(tree, tmp_path / "layer.tar", {})
    os.utime(file, (5, 5))
    file.chmod(0o600)
    assert oci.pack(tree, tmp_path / "layer.tar", {}) == first
    assert oci.pack(tree, tmp_path / "layer.tar", {"file": oci.Access(999)}) != first


def test_an_interrupted_build_starts_again_and_a_finished_one_is_kept():
    def interrupted(folder):
        (folder / "half").touch()
        raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        cache.entry("thing", 1, interrupted)
    folder = cache.entry("thing", 1, lambda folder: None)
    assert not (folder / "half").exists()
    assert cache.entry("thing", 1, interrupted) == folder


def test_the_pilots_wheels_are_those_installed_less_the_operators():
    pins = dict(pin.split("==") for pin in image_python.pins(image.PILOT_WHEELS))
    assert pins["yarl"] == metadata.version("yarl")
    assert not pins.keys() & {"cryptography", "typer", "rich", "pytest"}


def test_this_machines_bytecode_stays_out_of_the_image(tmp_path):
    (tmp_path / "__pycache__").mkdir()
    (tmp_path / "__pycache__/a.pyc").touch()
    (tmp_path / "a.py").write_text("x")
    assert image.package_files(tmp_path) == {"a.py": b"x"}


def test_an_output_in_a_missing_directory_is_refused_before_the_build(tmp_path):
    with pytest.raises(Refusal, match="a directory that exists"):
        image.write(tmp_path / "missing/image.tar")


def test_without_apt_the_missing_packages_are_named(tmp_path, monkeypatch):
    monkeypatch.setattr(host, "search_path", lambda: str(tmp_path))
    with pytest.raises(Refusal, match=r"no apt-get.*nftables"):
        host.require_packages({"nft": "nftables"})
