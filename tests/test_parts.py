import json
import os

import pytest

from pilotage.errors import Refusal
from pilotage.kube import config
from tests import parts
from tests.e2e.harness import elsewhere, processes


def test_every_end_to_end_file_is_in_exactly_one_part():
    files = sorted(map(parts.subject, parts.E2E.glob("test_*.py")))
    assert sorted(name for names in parts.PARTS.values() for name in names) == files
    assert set(parts.QUICK) < set(files)


@pytest.mark.parametrize("listed", [parts.CI_SAMPLES, parts.ANY_CLUSTER, parts.ROUTED])
def test_every_entry_of_a_list_names_a_test(listed):
    for subject, starts in listed.items():
        source = (parts.E2E / f"test_{subject}.py").read_text()
        assert [start for start in starts if f"def {start.partition('[')[0]}" not in source] == []


def test_no_two_end_to_end_files_run_at_once():
    groups = {parts.group(path) for path in parts.E2E.glob("test_*.py")}
    assert len(groups) == 1
    assert parts.group(parts.E2E.parent / "sim" / "test_elections.py") not in groups


def test_a_named_context_replaces_the_current_one_and_rules_the_labs_faults_out(tmp_path, monkeypatch):
    names = ("production", "scratch")
    kubeconfig = {
        "current-context": "production",
        "contexts": [{"name": name, "context": {"cluster": name, "user": "me"}} for name in names],
        "clusters": [{"name": name, "cluster": {"server": f"http://{name}.invalid"}} for name in names],
        "users": [{"name": "me", "user": {"token": "x"}}],
    }
    (tmp_path / "config").write_text(json.dumps(kubeconfig))
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "config"))
    monkeypatch.setattr(elsewhere, "context", None)
    with pytest.raises(Refusal, match="missing"):
        elsewhere.use("missing", tmp_path)
    elsewhere.use("scratch", tmp_path)
    assert config.load().server == "http://scratch.invalid"
    with pytest.raises(AssertionError, match="needs the lab"):
        processes.find("PATH", os.environ["PATH"], "pytest")
