"""The lab's commands: what they refuse, how they enter the lab, and what they leave behind."""

import os
import subprocess
from pathlib import Path

import pytest

from pilotage.errors import Refusal
from pilotage.lab import control, layout, processes


@pytest.mark.parametrize(
    ("action", "target", "words"), [("melt", "node1", "cut, heal"), ("cut", "node9", "node3, api")]
)
def test_an_unknown_fault_is_refused_with_the_choices(action, target, words):
    with pytest.raises(Refusal, match=words):
        control.fault(action, target)


def test_an_unknown_extra_is_refused_with_the_choices():
    with pytest.raises(Refusal, match=r"mysql-8\.4\.0"):
        control.up(["oracle"])


def test_without_root_the_lab_says_so(monkeypatch):
    monkeypatch.setattr(os, "geteuid", lambda: 1000)
    with pytest.raises(Refusal, match="needs root"):
        control.command(["true"])


def test_entering_the_lab_twice_changes_nothing_more():
    once = control.environment({"PATH": "/mine", "no_proxy": "example.test"})
    assert once["PATH"].startswith(f"{layout.CLIENTS}:/mine:")
    assert once["NO_PROXY"].startswith("example.test,")
    assert control.environment(once) == once


def test_a_command_keeps_its_directory_streams_and_status(tmp_path):
    if not control.running():
        pytest.skip("needs a running lab")
    argv = control.command(["sh", "-c", "pwd; cat; getent hosts kubernetes.default.svc >&2; exit 7"])
    done = subprocess.run(argv, cwd=tmp_path, input="hello", capture_output=True, text=True)
    assert (done.returncode, done.stdout) == (7, f"{tmp_path}\nhello")
    assert done.stderr.startswith(layout.FIRST.api_service)


def host_state():
    links = sorted(path.name for path in Path("/sys/class/net").iterdir())
    return Path("/proc/self/mounts").read_text(), links


def descendants(pid):
    return [descendant for child in processes.children(pid) for descendant in (child, *descendants(child))]


@pytest.mark.long
def test_nothing_remains_after_lab_down():
    if os.geteuid() != 0:
        pytest.skip("the lab needs root")
    if control.running():
        pytest.skip("starts and ends a lab of its own, and one is running")
    before = host_state()
    try:
        control.up(operator=False)
        pod = "kubectl run a --image mysql:8.4.2 -- sleep 600 && kubectl wait --for condition=Ready pod/a"
        subprocess.run(control.command(["sh", "-c", pod]), check=True)
        guest = subprocess.Popen(
            control.command(["sh", "-c", "echo; exec sleep 600"]), stdout=subprocess.PIPE
        )
        guest.stdout.readline()
        members = descendants(os.getpid())
        volumes = layout.VOLUMES.resolve()
    finally:
        control.down()
    guest.communicate(timeout=5)
    assert len(members) > 20
    processes.wait_for("its processes", lambda: not any(map(processes.network, members)), seconds=1)
    assert host_state() == before
    assert not volumes.exists()
    assert not layout.HOME.exists()
