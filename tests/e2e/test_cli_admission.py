"""The CRDs, their CEL rules and the admission policy, on a real API server. Nothing here needs a pod."""

import json
import secrets
import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[2] / "examples"
SHOP = (EXAMPLES / "mysql.yaml").read_text()
SWITCHOVER = (EXAMPLES / "switchover.yaml").read_text()
POD_NAME = "statefulset.kubernetes.io/pod-name"
OWN = {"selector": {POD_NAME: "x-mysql-0"}}


def run(*argv, stdin=""):
    return subprocess.run(argv, input=stdin, capture_output=True, text=True, timeout=60)


def dry_run(text):
    return run("kubectl", "create", "-n", "kube-public", "--dry-run=server", "-ojson", "-f-", stdin=text)


@pytest.mark.parametrize(
    ("text", "accepted"),
    [
        (SHOP, True),
        (SHOP + "  resources: {limits: {cpu: 1, memory: 1Gi}, requests: {cpu: 0.5}}", True),
        (SHOP + "  failover: {timeout: 10m}\n  tls:\n  paused: n\n  port: 3.4e3", True),
        (SHOP.replace("name: shop\nspec", f"name: {'a' * 46}\nspec"), True),
        (SHOP.replace("name: shop\nspec", f"name: {'a' * 47}\nspec"), False),
        (SHOP.replace("name: shop\nspec", "name: 1shop\nspec"), False),
        (SHOP.replace('"8.4"', "8.4"), False),
        (SHOP.replace("replicas: 3", "replicas: 010\n  replica: 1"), False),
        (SHOP + "  failover: {timeout: 999ms}", False),
        (SHOP + "    - name: app", False),
        (SWITCHOVER, True),
        (SWITCHOVER + "  restart:", True),
        (SWITCHOVER + "  restart: {}", False),
        (SWITCHOVER.partition("  switchover")[0], False),
    ],
    ids=lambda value: value if isinstance(value, bool) else "",
)
def test_check_and_the_api_server_agree(text, accepted):
    answer = dry_run(text)
    assert (answer.returncode == 0) == accepted, answer.stderr
    checked = run(sys.executable, "-m", "pilotage", "check", "-f-", stdin=text)
    assert (checked.returncode, checked.stderr) == (0 if accepted else 1, ""), checked.stdout


def test_defaults_show():
    spec = json.loads(dry_run(SHOP).stdout)["spec"]
    assert (spec["failover"], spec["port"], spec["deletionPolicy"]) == ({"timeout": "3s"}, 3306, "Retain")


@pytest.fixture(scope="module")
def patch_as_pilot(tmp_path_factory):
    name = f"cli-{secrets.token_hex(3)}"
    account = f"{name}:x-mysql"
    labels = {"pilotage.dev/engine": "mysql", "pilotage.dev/cluster": "x"}
    metadata = {"name": "write", "labels": labels, "annotations": {"kept": "yes"}}
    service = {
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": metadata,
        "spec": {"ports": [{"port": 3306}]},
    }
    for words in (
        f"create namespace {name}",
        "create -f-",
        "create role pilot --verb=get,patch --resource=services",
        f"create rolebinding pilot --role=pilot --serviceaccount={account}",
    ):
        run("kubectl", "-n", name, *words.split(), stdin=json.dumps(service)).check_returncode()
    config = json.loads(run("kubectl", "config", "view", "--raw", "--minify", "--flatten", "-ojson").stdout)
    extra = {"authentication.kubernetes.io/pod-name": ["x-mysql-0"]}
    config["users"][0]["user"] |= {"as": f"system:serviceaccount:{account}", "as-user-extra": extra}
    # A file, since a kubectl that is a wrapper reads its kubeconfig twice. Only this user can open the folder.
    (file := tmp_path_factory.mktemp("pilot") / "kubeconfig").write_text(json.dumps(config))

    def patch(body):
        words = f"-n {name} patch service write --type=merge --dry-run=server -p"
        return run("kubectl", f"--kubeconfig={file}", *words.split(), json.dumps(body))

    yield patch
    file.unlink()
    run("kubectl", "delete", "namespace", name, "--wait=false")


def test_a_pilot_may_select_itself_and_set_the_epoch(patch_as_pilot):
    answer = patch_as_pilot({"spec": OWN, "metadata": {"annotations": {"pilotage.dev/epoch": "2"}}})
    assert answer.returncode == 0, answer.stderr


@pytest.mark.parametrize(
    "body",
    [
        {"spec": {"selector": {POD_NAME: "x-mysql-1"}}},
        {"spec": {"selector": {POD_NAME: "x-mysql-0", "more": "1"}}},
        {"metadata": {"annotations": {"pilotage.dev/epoch": "2"}}},
        {"spec": OWN | {"type": "NodePort"}},
        {"spec": OWN | {"ports": [{"port": 3307}]}},
        {"spec": OWN, "metadata": {"labels": {"pilotage.dev/engine": None}}},
        {"spec": OWN, "metadata": {"annotations": {"kept": None}}},
        {"spec": OWN, "metadata": {"annotations": {"added": "1"}}},
    ],
)
def test_a_pilot_may_change_nothing_else(patch_as_pilot, body):
    assert "a pilot may only" in patch_as_pilot(body).stderr
