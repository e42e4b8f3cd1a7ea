"""The command line's basics, and the verbs on a MySQL cluster."""

import json
import os
import signal
import subprocess
import sys

import pytest
import yaml

from pilotage import __version__
from pilotage.api import mysql, operation, pilot
from pilotage.cli import operations
from pilotage.cli.drill import run as drill
from pilotage.cli.main import verb_first


def refused(result, words):
    """Assert that a command exited with 1, with `words` in its last line on stderr."""
    assert result.code == 1
    assert words in result.err.splitlines()[-1]


@pytest.mark.parametrize(
    ("given", "moved"),
    [
        ("-n status status x", "status -n status x"),
        ("--context=c -ojson connect x -- -n", "connect --context=c -ojson x -- -n"),
        ("lab run -- kubectl -n x", "lab run -- kubectl -n x"),
        ("--context c site leave b", "site leave --context c b"),
        ("-n", "-n"),
    ],
)
def test_flags_may_come_before_the_verb(given, moved):
    assert verb_first(given.split()) == moved.split()


def test_version(cli):
    assert cli("--version") == (0, f"pilotage {__version__}\n", "")


def test_help_needs_neither_the_lab_extra_nor_the_operator():
    program = "import sys; from pilotage.cli import main; main.application(main.VERBS); print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    assert "pilotage.cli.commands.drill" in loaded
    assert not {"rattler", "pilotage.lab.control", "pilotage.operator.run"} & set(loaded)


@pytest.mark.parametrize("words", ["statsu", "status -o xml", "drill x", "status -n A/b", "status x -A"])
def test_wrong_usage_exits_2(cli, words):
    assert cli(*words.split()).code == 2


def test_no_kubeconfig(cli):
    refused(cli("status"), "no kubeconfig")


def test_no_crds(cli, api):
    api.served = ()
    refused(cli("status", "shop"), "run `pilotage install`")


@pytest.mark.parametrize(
    ("name", "words"),
    [("shpo", "did you mean shop?"), ("pod/shop", "not a kind"), ("a?b", "cannot be a name")],
)
def test_wrong_names(cli, api, name, words):
    refused(cli("status", name), words)


def test_status_lists_clusters(cli, api):
    assert cli("status").out.splitlines()[1].split()[:4] == ["shop", "MySQLCluster", "Healthy", "2/2"]


@pytest.mark.parametrize("name", ["shop", "myc/shop", "MySQLCluster/shop"])
def test_status_takes_the_primary_from_the_service(cli, api, name):
    assert json.loads(cli("-o", "json", "status", name).out)["primary"] == "shop-mysql-1"


def test_status_hides_a_report_from_an_earlier_pod(cli, api):
    api.set_status(pilot.KIND, "shop-mysql-1", podUID="earlier")
    member = yaml.safe_load(cli("status", "shop", "-oyaml").out)["members"][1]
    assert (member["stale"], member["role"], member["healthy"]) == (True, "", False)


def test_status_shows_waits_operations_and_saved_transactions_as_plain_text(cli, api):
    waiting = {"type": "Progressing", "status": "True", "reason": "Cloning", "message": "[/bold] \x1b[2J"}
    api.set_status(mysql.KIND, "shop", conditions=[*api.shop["status"]["conditions"], waiting])
    rescue = {"file": "saved.binlog", "count": 3, "gtids": "u:1-3"}
    api.set_status(pilot.KIND, "shop-mysql-0", report={"rescue": rescue})
    cli("restart", "shop")
    assert "shop-restart" not in cli("status", "shop").out
    (restart,) = api.store.objects[operation.KIND]
    assert restart.startswith("shop-restart-")
    api.set_status(operation.KIND, restart, phase="Running", message=None)
    out = cli("status", "shop").out
    assert "Waiting (Cloning): [/bold] \\x1b[2J" in out
    assert (out.count("[/bold]"), out.count("As above.")) == (1, 1)
    assert "saved 3 diverged transaction(s) in saved.binlog" in out
    assert f"{restart}   Running" in out


def test_connect_execs_into_the_selected_pod(cli, api, kubectl, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(os, "execvp", lambda _, argv: print(json.dumps(argv)))
    argv = json.loads(cli("connect", "shop", "--user", "App_RW", "--", "-n", "-e", "SELECT 1").out)
    assert argv[:4] == ["kubectl", "--namespace=default", "exec", "shop-mysql-1"]
    assert argv[-4:] == ["shop-mysql-user-app-rw", "-n", "-e", "SELECT 1"]
    assert "--tty" not in argv


def test_the_superuser_reaches_a_member_while_there_is_no_primary(cli, api, kubectl, monkeypatch):
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    monkeypatch.setattr(os, "execvp", lambda _, argv: print(json.dumps(argv)))
    assert json.loads(cli("connect", "shop", "--superuser").out)[3] == "shop-mysql-1"
    api.set_primary(None)
    refused(cli("connect", "shop", "--superuser"), "Choose a member with --member")
    argv = json.loads(cli("connect", "shop", "--superuser", "--member", "shop-mysql-0", "--", "-N").out)
    assert (argv[3], argv[-2:]) == ("shop-mysql-0", ["/run/pilotage/superuser.cnf", "-N"])
    refused(cli("connect", "shop", "--superuser", "--member", "other-0"), "has no pod 'other-0'")
    assert cli("connect", "shop", "--member", "shop-mysql-0").code == 2
    assert cli("connect", "shop", "--superuser", "--user", "App_RW").code == 2


def test_connect_refusals(cli, api, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    refused(cli("connect", "shop", "--user", "bob"), "no user 'bob'")
    refused(cli("connect", "shop"), "needs kubectl")
    api.set_primary(None)
    refused(cli("connect", "shop"), "no primary")


@pytest.mark.parametrize(
    ("words", "verb"),
    [
        ("switchover shop", {"switchover": {}}),
        ("switchover shop --to shop-mysql-0", {"switchover": {"to": "shop-mysql-0"}}),
        ("restart shop", {"restart": {}}),
        ("replace pod/shop-mysql-0 --yes", {"replace": {"member": "shop-mysql-0"}}),
        ("recover shop --accept-data-loss", {"recover": {"acceptDataLoss": True}}),
    ],
)
def test_operations_are_printed_or_created(cli, api, tmp_path, words, verb):
    spec = {"cluster": {"kind": "MySQLCluster", "name": "shop"}} | verb
    printed = cli(*words.split(), "--print").out
    assert (yaml.safe_load(printed)["spec"], api.created) == (spec, [])
    (tmp_path / "printed.yaml").write_text(printed)
    assert cli("check", "-f", tmp_path / "printed.yaml").code == 0
    assert cli(*words.split()).code == 0
    assert [body["spec"] for body in api.created] == [spec]


def test_a_failed_operation_exits_1(cli, api):
    api.outcome = {"phase": "Failed", "message": "no replica caught up"}
    refused(cli("switchover", "shop"), "no replica caught up")


def test_an_operation_that_nothing_picks_up_is_withdrawn(cli, api, monkeypatch):
    monkeypatch.setattr(operations, "PICKUP_SECONDS", 0)
    api.outcome = {}
    refused(cli("restart", "shop"), "No operator picked up")
    assert not api.store.all(operation.KIND)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("replace shop-mysql-0", "--yes"),
        ("replace shop-mysql-7 --yes", "not a member"),
        ("replace shop --yes", "not the name of a member"),
        ("switchover shop --to elsewhere", "not a member"),
        ("drill shop --fault crash", "--yes"),
        ("drill shop --fault cut --yes", "only on the lab"),
    ],
)
def test_refusals_create_nothing(cli, api, kubectl, words, cause):
    refused(cli(*words.split()), cause)
    assert not api.created


def test_a_drill_believes_the_pilots_over_an_old_status(cli, api, kubectl, monkeypatch):
    monkeypatch.setattr(drill, "HEALTHY_SECONDS", 0)
    api.set_status(pilot.KIND, "shop-mysql-0", healthy=False)
    refused(cli("drill", "shop", "--fault", "crash", "--yes"), "shop-mysql-0 is not well")


def test_a_drill_waits_out_a_short_lapse_of_health(cli, api, kubectl, monkeypatch):
    ready, healthy = api.shop["status"]["conditions"]
    said = []

    def recover(line):
        said.append(line)
        api.set_status(mysql.KIND, "shop", conditions=[ready, healthy])

    monkeypatch.setattr(drill, "say", recover)
    lapse = healthy | {"status": "False", "reason": "Lagging", "message": "A replica lags."}
    api.set_status(mysql.KIND, "shop", conditions=[ready, lapse, lapse | {"type": "Progressing"}])
    refused(cli("drill", "shop", "--fault", "crash"), "--yes")
    assert said == ["Waiting for shop to be Healthy: Lagging: A replica lags"]


def test_recover_only_looks_until_data_loss_is_accepted(cli, api):
    result = cli("recover", "shop")
    assert result.code == 0
    assert "nothing to recover" in result.out
    ready, healthy = api.shop["status"]["conditions"]
    api.set_status(mysql.KIND, "shop", conditions=[ready | {"status": "False"}, healthy])
    api.set_status(pilot.KIND, "shop-mysql-0", report={"holds": "u:1-9", "marker": 4, "hasData": True})
    api.set_status(pilot.KIND, "shop-mysql-1", podUID="earlier")
    refused(result := cli("recover", "shop"), "--accept-data-loss")
    _, first, second = (line.split() for line in result.out.splitlines())
    assert first == ["shop-mysql-0", "Serving", "yes", "no", "4", "u:1-9"]
    assert second[2:] == ["unknown"] * 4
    assert not api.created
