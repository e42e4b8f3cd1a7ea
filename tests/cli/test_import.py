"""`pilotage import` up to kubectl. tests/e2e/test_import.py has the rest."""

import gzip
import json

import pytest

from pilotage.cli import failover_watch
from pilotage.cli.commands import import_


@pytest.fixture
def dump(tmp_path):
    (tmp_path / "a.sql").write_text("DO 1;")
    return tmp_path / "a.sql"


@pytest.fixture
def pod(kubectl, tmp_path):
    """Sets what `kubectl exec` does."""
    return lambda script: (tmp_path / "kubectl").write_text(f"#!/bin/sh\n{script}\n")


def test_a_damaged_file_never_reaches_the_pod(cli, api, pod, dump, tmp_path):
    pod(f"echo >{tmp_path}/ran")
    dump.write_bytes(gzip.compress(b"DROP TABLE t;")[:-3])
    code, _, err = cli("import", "shop", "-f", dump)
    assert (code, err) == (
        1,
        "The file is cut short: its compressed data has no end. Nothing was imported.\n",
    )
    assert not (tmp_path / "ran").exists()


def test_a_pod_of_an_earlier_release_needs_a_restart(cli, api, pod, dump):
    pod("echo 'python3: No module named pilotage.engines.mysql.dump' >&2; exit 1")
    code, _, err = cli("import", "shop", "-f", dump)
    assert (code, err) == (
        1,
        "shop-mysql-1 runs a pilot that is too old to import: run `pilotage restart shop` first.\n",
    )


def test_a_stream_that_ends_with_no_result_is_a_failure_even_if_kubectl_succeeds(cli, api, pod, dump):
    pod("""echo '{"statements": 3, "line": 40}'; printf '{"stat'""")
    code, out, err = cli("import", "shop", "-f", dump, "-ojson")
    assert (code, json.loads(out)["complete"]) == (1, False)
    assert "At least 3 statement(s) had run, up to line 40" in err


def test_a_silent_pod_is_given_up_once_the_primary_has_moved(cli, api, pod, dump, monkeypatch):
    pod("exec /bin/sleep 600")
    send = import_.import_stream.send

    def send_and_fail_over(*arguments):
        api.set_primary("shop-mysql-0")
        return send(*arguments)

    monkeypatch.setattr(import_.import_stream, "send", send_and_fail_over)
    monkeypatch.setattr(failover_watch, "WATCH_EVERY", 0.01)
    assert cli("import", "shop", "-f", dump) == (
        1,
        "",
        "The primary moved from shop-mysql-1 to shop-mysql-0.\n",
    )


@pytest.mark.parametrize(
    ("words", "code", "cause"),
    [
        (["--seed"], 1, "needs a cluster of one member, and shop has 2"),
        (["--database", "mysql"], 2, "nothing can be imported into 'mysql'"),
        (["--database", ""], 2, "nothing can be imported into ''"),
        (["-f", "/no/such.sql"], 1, "/no/such.sql cannot be read: No such file"),
        (["-f", "/"], 1, "Is a directory"),
    ],
)
def test_refusals(cli, api, kubectl, dump, words, code, cause):
    result = cli("import", "shop", "-f", dump, *words)
    assert result.code == code
    assert cause in result.err
