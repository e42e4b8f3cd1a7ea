"""Completion: the answers, and real shells and kubectl that ask for them."""

import os
import pty
import select
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from pilotage.api import cassandra, mysql, pilot
from pilotage.cli import main
from pilotage.cli.completion import choices


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"needs {program}")


@pytest.fixture(autouse=True)
def environment(api, tmp_path, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(tmp_path / "kubeconfig"))
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}:{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.chdir(tmp_path)
    api.put(pilot.KIND, "logs-os-0", {"labels": {"pilotage.dev/cluster": "logs"}})
    for kind in (mysql.KIND, cassandra.KIND):
        api.stores["other"].put(kind, {"metadata": {"name": "twin"}})


def offered(line):
    *before, last = line.split(" ")
    found = choices(before, last)
    if found is None:
        return None
    return [choice.partition("\t")[0] for choice in found]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ("sw", ["switchover"]),
        ("-n other sw", ["switchover"]),
        ("--n", ["--namespace"]),
        ("site j", ["join"]),
        ("install --rep", ["--replicas"]),
        ("status -o ", ["json", "yaml"]),
        ("status --output=j", ["json"]),
        ("drill shop --fault cr", ["crash"]),
        ("status ", ["shop"]),
        ("restart --print ", ["shop"]),
        ("restart shop ", []),
        ("restore ", []),
        ("replace ", ["logs-os-0", "shop-mysql-0", "shop-mysql-1"]),
        ("switchover mysql/shop --to ", ["shop-mysql-0", "shop-mysql-1"]),
        ("-n other connect ", ["cassandracluster/twin", "mysqlcluster/twin"]),
        ("connect -nother m", ["mysqlcluster/twin"]),
        ("connect --namespace=other m", ["mysqlcluster/twin"]),
        ("check -f ", None),
        ("connect shop -- ", None),
        ("nonsense ", []),
        ("status --context nowhere ", []),
        ("status --kubeconfig absent ", []),
    ],
)
def test_what_comes_next(line, expected):
    assert offered(line) == expected


@pytest.mark.parametrize("verb", main.VERBS)
def test_every_verb_offers_its_flags_and_their_values(verb):
    flags = offered(f"{verb} --")
    assert "--help" in flags
    for flag in flags:
        assert isinstance(offered(f"{verb} {flag} "), list | None)


def test_an_api_that_is_down_offers_nothing(api):
    api.shutdown()
    api.server_close()
    assert offered("status ") == []


def typed(shell, setup, lines):
    """Type each line and a tab into an interactive shell, and return what the lines became."""
    terminal, inside = pty.openpty()
    with subprocess.Popen(
        shell, stdin=inside, stdout=inside, stderr=inside, start_new_session=True
    ) as process:
        os.close(inside)
        keys = "".join(f"{line}\t\x01echo >>result \n" for line in lines)  # Ctrl-A goes to the line's start.
        os.write(terminal, f"{setup}\n".encode())
        seen = b""
        try:
            while select.select([terminal], [], [], 60)[0]:
                seen += os.read(terminal, 4096)
                if keys and b"ready-2" in seen:  # Only now does the shell, not the terminal, read the keys.
                    os.write(terminal, f"{keys}exit\n".encode())
                    keys = ""
        except OSError:
            pass
        finally:
            process.kill()
            os.close(terminal)
    return Path("result").read_text().splitlines()


LINES = {
    "pilotage sw": "pilotage switchover",
    "pilotage status sh": "pilotage status shop",
    "pilotage status --output=j": "pilotage status --output=json",
    "pilotage install --repl": "pilotage install --replicas",
    "pilotage check -f kubec": "pilotage check -f kubeconfig",
}


@pytest.mark.parametrize(
    ("shell", "setup"),
    [
        ("bash --norc -i", "source <(pilotage completion bash)"),
        pytest.param(
            "zsh -f -i",
            "bindkey -e; autoload compinit; compinit -Du; source <(pilotage completion zsh)",
            marks=needs("zsh"),
        ),
    ],
    ids=["bash", "zsh"],
)
def test_a_tab_finishes_the_word(shell, setup):
    assert typed(shlex.split(shell), f"{setup}; PS1=ready-$((1+1))", LINES) == list(LINES.values())


@needs("fish")
def test_fish():
    script = "pilotage completion fish | source; " + "; ".join(f"complete -C '{line}'" for line in LINES)
    lines = subprocess.run(
        ["fish", "--no-config", "-c", script], capture_output=True, text=True
    ).stdout.splitlines()
    assert [line.partition("\t")[0] for line in lines] == [line.split()[-1] for line in LINES.values()]


@needs("kubectl")
def test_kubectl_runs_the_plugin_and_asks_it_for_names():
    def kubectl(*words):
        return subprocess.run(["kubectl", *words], capture_output=True, text=True, check=True).stdout

    assert kubectl("pilotage", "status").splitlines()[1].startswith("shop ")
    assert kubectl("pilotage", "status", "--help").startswith("Usage: kubectl pilotage status")
    assert kubectl("__complete", "pilotage", "switchover", "").splitlines() == ["shop", ":4"]
    assert kubectl("__complete", "pilotage", "status", "--context", "").splitlines() == ["test", ":4"]
