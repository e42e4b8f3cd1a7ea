"""The verbs as a person types them, on one running cluster."""

import json
import secrets
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

pytestmark = pytest.mark.long
SHOP = Path(__file__).parents[2] / "examples/mysql.yaml"


def run(*argv, stdin=""):
    return subprocess.run(argv, input=stdin, capture_output=True, text=True, timeout=600)


class Shop:
    def __init__(self, namespace):
        self.namespace = namespace
        self.command = [sys.executable, "-m", "pilotage", "-n", namespace]

    def pilotage(self, *words, stdin=""):
        return run(*self.command, *words, stdin=stdin)

    def kubectl(self, *words):
        done = run("kubectl", "-n", self.namespace, *words)
        assert done.returncode == 0, done.stderr
        return done.stdout

    def wait_until_healthy(self):
        deadline = time.monotonic() + 400
        while True:
            status = json.loads(self.pilotage("status", "shop", "-ojson").stdout)
            if status["phase"] == "Healthy" and all(member["healthy"] for member in status["members"]):
                return status
            assert time.monotonic() < deadline, status
            time.sleep(1)

    def assert_no_drill_remains(self):
        assert self.kubectl("get", "pods", "-l", "pilotage.dev/drill", "-oname") == ""
        databases = self.pilotage("connect", "shop", "--", "-Ne", "SHOW DATABASES").stdout
        assert "shop" in databases
        assert "ledger" not in databases


@pytest.fixture(scope="module")
def created():
    shop = Shop(f"cli-{secrets.token_hex(3)}")
    shop.kubectl("create", "namespace", shop.namespace)
    shop.kubectl("label", "namespace", shop.namespace, "pod-security.kubernetes.io/enforce=restricted")
    shop.kubectl("apply", "-f", SHOP)
    yield shop
    shop.kubectl("delete", "namespace", shop.namespace, "--wait=false")


@pytest.fixture
def shop(created):
    created.status = created.wait_until_healthy()
    return created


def test_connect_works_in_a_pipe(shop):
    done = shop.pilotage("connect", "shop", "--user", "app", "--", "-N", stdin="SELECT CURRENT_USER(), 'é🚢'")
    assert (done.returncode, done.stdout, done.stderr) == (0, "app@%\té🚢\n", "")
    failed = shop.pilotage("connect", "shop", stdin="SELEKT")
    assert (failed.returncode, failed.stdout) == (1, "")
    assert "ERROR 1064" in failed.stderr


def test_switchover_to_a_named_member(shop):
    target = next(member["name"] for member in shop.status["members"] if member["role"] == "replica")
    done = shop.pilotage("switchover", "shop", "--to", target)
    assert done.returncode == 0, done.stderr
    assert shop.wait_until_healthy()["primary"] == target


@pytest.mark.parametrize("fault", ["crash", "delete-pod", "switchover", "cut", "node-crash"])
def test_a_drill_loses_nothing_and_cleans_up(shop, fault):
    done = shop.pilotage("drill", "shop", "--fault", fault, "--yes", "-ojson")
    assert done.returncode == 0, done.stderr
    result = json.loads(done.stdout)
    assert result["lost"] == 0 < result["acknowledged"]
    assert result["errors"] >= max(1, result["failedYetCommitted"])
    assert fault not in ("switchover", "delete-pod") or result["failedYetCommitted"] == 0
    shop.assert_no_drill_remains()


def test_an_interrupted_drill_cleans_up(shop):
    argv = [*shop.command, "drill", "shop", "--fault", "crash", "--yes"]
    interruptible = ["env", "--default-signal=INT", *argv]
    with subprocess.Popen(interruptible, stderr=subprocess.PIPE, text=True) as drill:
        assert any(line.startswith("Fault:") for line in drill.stderr)
        drill.send_signal(signal.SIGINT)
        assert "Traceback" not in drill.stderr.read()
    assert drill.returncode == 130
    shop.wait_until_healthy()
    shop.assert_no_drill_remains()
