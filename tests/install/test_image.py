"""Building the operator's image: its archive, its layers and their cache."""

import hashlib
import io
import json
import os
import tarfile

import pytest

from pilotage.errors import Refusal
from pilotage.install import cache, host, image, image_base, image_python, oci, pins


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


def test_a_layer_depends_on_no_order_of_creation(tmp_path):
    digests = set()
    for names in ("abc", "cab"):
        (folder := tmp_path / names / "folder").mkdir(parents=True)
        for name in names:
            (folder / name).write_text(name)
        digests.add(oci.pack(folder.parent, tmp_path / "layer.tar", {}))
    assert len(digests) == 1


def test_no_trace_of_a_console_script_stays(tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "a-1.dist-info").mkdir()
    (record := tmp_path / "a-1.dist-info/RECORD").write_text("a/bin/b.py,sha256=x,1\nbin/a,sha256=y,2\n")
    image_python.remove_scripts(tmp_path)
    assert (record.read_text(), (tmp_path / "bin").exists()) == ("a/bin/b.py,sha256=x,1\n", False)


@pytest.mark.parametrize("newer", [False, True])
def test_debian_comes_from_the_named_mirror_and_is_compared_with_its_pins(monkeypatch, capsys, newer):
    def debootstrap(*argv):
        *_, tree, mirror = argv
        assert mirror == "file:///snapshot"
        versions = dict(pin.split("=") for pin in pins.read(pins.DEBIAN)) | ({"bash": "99"} if newer else {})
        (tree / "var/lib/dpkg").mkdir(parents=True)
        (tree / "var/lib/dpkg/status").write_text(
            "".join(f"Package: {name}\nPriority: x\nVersion: {at}\n\n" for name, at in versions.items())
        )
        (tree / "etc").mkdir()
        (tree / "etc/shadow").write_text("root:*:31000:0:99999:7:::\n")

    monkeypatch.setenv(image_base.MIRROR, "file:///snapshot")
    monkeypatch.setattr(host, "require_root", lambda what: None)
    monkeypatch.setattr(host, "run", debootstrap)
    with tarfile.open(image_base.layer().path) as tar:
        assert tar.extractfile("etc/shadow").read() == b"root:*:20819:0:99999:7:::\n"
    said = capsys.readouterr().err
    assert ("not the pinned" in said, "it has bash=99. " in said) == (newer, newer)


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
