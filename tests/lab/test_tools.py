"""Choosing the lab's version of Kubernetes, its DNS domain and its CA."""

import pytest

from pilotage.errors import Refusal
from pilotage.lab import components, layout, tools, unusual


@pytest.fixture
def run_lab(tmp_path, monkeypatch):
    """A function that makes it seem that the lab runs this release."""
    monkeypatch.setattr(layout, "TOOLS", tmp_path)
    monkeypatch.delenv(tools.CHOICE, raising=False)
    (tmp_path / "conda-meta").mkdir()
    return lambda release: (tmp_path / f"conda-meta/kubernetes-server-{release}-h0_0.json").touch()


def test_an_unknown_version_is_refused(monkeypatch):
    monkeypatch.setenv(tools.CHOICE, "1.29")
    with pytest.raises(Refusal, match=r"can run 1\.34 or 1\.30"):
        tools.kubernetes()


def test_a_running_lab_is_refused_only_if_another_version_was_asked_for(run_lab, monkeypatch):
    run_lab("1.30.3")
    tools.require_chosen_kubernetes()
    monkeypatch.setenv(tools.CHOICE, "1.30")
    tools.require_chosen_kubernetes()
    monkeypatch.setenv(tools.CHOICE, "1.34")
    with pytest.raises(Refusal, match=r"has Kubernetes 1\.30\.3, not 1\.34\.3"):
        tools.require_chosen_kubernetes()


@pytest.mark.parametrize(("release", "gated"), [("1.30.3", True), ("1.34.3", False)])
def test_nftables_is_turned_on_where_it_is_alpha(run_lab, release, gated):
    run_lab(release)
    argv = components.proxy(layout.FIRST.nodes[0], "10.200.0.11")
    assert ("--feature-gates=NFTablesProxyMode=true" in argv) == gated


def test_a_usual_lab_is_refused_if_an_unusual_one_was_asked_for(tmp_path, monkeypatch):
    monkeypatch.setattr(layout, "UNUSUAL", tmp_path / "unusual")
    monkeypatch.setenv(unusual.CHOICE, "1")
    with pytest.raises(Refusal, match="take it down first"):
        unusual.require_choice()
    unusual.record_choice()
    monkeypatch.delenv(unusual.CHOICE)
    assert "svc.corp.example corp.example" in components.resolv_conf(layout.FIRST)
