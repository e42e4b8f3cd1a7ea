from types import SimpleNamespace

import pytest
import yaml

from pilotage.engines.search.pilot import files
from pilotage.engines.search.pilot.server import complaint


@pytest.mark.parametrize(("limit", "heap"), [(0, 1024), (2**30, 512), (2**37, 30 * 1024)])
def test_the_heap_is_half_the_limit(limit, heap):
    assert files.heap(limit) == heap


def test_a_value_stays_text_in_the_settings_file(tmp_path, monkeypatch):
    monkeypatch.setattr(files, "CONFIG", tmp_path / "config")
    values = {"a": "x\nnode.name: y # \U0001f600", "b": "010", "c": "no"}
    files.write_yaml("a.yml", values | {"d": ("1", "2")})
    assert yaml.safe_load((tmp_path / "config/a.yml").read_text()) == values | {"d": ["1", "2"]}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        (
            "java.lang.IllegalArgumentException: unknown setting [a] please check",
            "unknown setting [a] please check",
        ),
        ("Caused by: SettingsException: bad [a]\\n\\tat org.Class", "bad [a]"),
        ("[1]: max file descriptors [4096] is too low", "max file descriptors [4096] is too low"),
        ("Unrecognized VM option 'A'", "Unrecognized VM option 'A'"),
        ("ERROR: Elasticsearch died while starting up, with exit code 1", ""),
        ("[INFO ][o.o.n.Node] started", ""),
    ],
)
def test_the_servers_own_error_is_found(line, cause):
    assert complaint(line) == cause


def test_a_change_of_mounted_files_reaches_the_servers_folder(tmp_path, monkeypatch):
    def project(version, **contents):
        """Update the volume as the kubelet does: in a new folder, to which one link is switched."""
        (folder := mount / f"..{version}").mkdir(parents=True)
        for name, text in contents.items():
            (folder / name).write_text(text)
        (mount / "..new").symlink_to(folder.name)
        (mount / "..new").replace(mount / "..data")

    monkeypatch.setattr(files, "CONFIG", tmp_path / "copy")
    mount = tmp_path / "home/config/analysis"
    project(1, synonyms="a,b", old="x")
    mounted = files.Mounted(SimpleNamespace(home=tmp_path / "home"))
    files.write("analysis/old", "x")
    project(2, synonyms="a,c")
    mounted.copy_changes()
    assert {path.name: path.read_text() for path in (tmp_path / "copy/analysis").iterdir()} == {
        "synonyms": "a,c"
    }


@pytest.mark.parametrize(
    ("own", "ours"), [("# -Djavax.net.ssl.trustStore=a", True), ("-Djavax.net.ssl.trustStore=a", False)]
)
def test_an_image_keeps_a_trust_store_of_its_own(tmp_path, monkeypatch, own, ours):
    monkeypatch.setattr(files, "CONFIG", tmp_path / "private/config")
    (tmp_path / "config").mkdir()
    (tmp_path / "config/jvm.options").write_text(own)
    for _ in range(2):
        files.prepare(SimpleNamespace(name="x", home=tmp_path, env_prefix="ES"), SimpleNamespace(memory=0))
        assert (files.TRUSTSTORE in (files.CONFIG / "jvm.options.d/pilotage.options").read_text()) == ours
