"""The lab's images, and loading them onto nodes."""

import io
import json
import tarfile
from types import SimpleNamespace

import pytest

from pilotage.cli.commands import lab
from pilotage.install import host, oci
from pilotage.lab import image_store, images


def test_the_help_names_every_extra():
    assert set(lab.EXTRAS.partition(": ")[2].rstrip(".").split(", ")) == images.EXTRAS.keys()


@pytest.mark.parametrize(("user", "imports"), [("1", 0), ("2", 1)])
def test_an_image_is_sent_only_if_the_node_has_another_under_its_name(monkeypatch, tmp_path, user, imports):
    oci.write_archive(oci.Image("localhost/x:1", [], {"User": "1"}), archive := io.BytesIO())
    archive.seek(0)
    with tarfile.open(fileobj=archive) as tar:
        held = json.load(tar.extractfile("index.json"))["manifests"][0]["digest"]
    calls = []
    monkeypatch.setattr(host, "run", lambda *argv: calls.append(argv) or f"localhost/x:1 manifest {held}")
    node = SimpleNamespace(socket="socket", folder=tmp_path)
    image_store.load(oci.Image("localhost/x:1", [], {"User": user}), node)
    assert sum("import" in argv for argv in calls) == imports
