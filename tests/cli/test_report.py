"""`pilotage report` with its redaction, and the diagnosis in `pilotage status`."""

import base64
import json
import tarfile

import pytest
import yaml

from pilotage.api import meta
from pilotage.cli.report import redaction
from pilotage.cli.report.redaction import Redactor
from pilotage.kube import kinds

SECRET = "hunter2-Xy"
OWN = {"labels": {meta.ENGINE: "mysql", meta.CLUSTER: "shop"}}


def files(path):
    with tarfile.open(path) as archive:
        return {entry.name.partition("/")[2]: archive.extractfile(entry).read().decode() for entry in archive}


@pytest.mark.parametrize(
    "text",
    [
        f"mysql://app:{SECRET}@db/x",
        f"https://{SECRET}@example.com/plugin.zip",
        f"https://example.com/a?sv=1&sig={SECRET}",
        f"CREATE USER a IDENTIFIED WITH x BY 'it''s {SECRET}' REQUIRE SSL",
        f"ALTER ROLE a WITH PASSWORD = 'a {SECRET}'",
        f"SOURCE_PASSWORD='a {SECRET}'",
        f'{{"password": "a {SECRET}"}}',
        f'{{"message": "{{\\"secret_key\\": \\"a {SECRET}\\"}}"}}',
        f"-Djavax.net.ssl.keyStorePassword={SECRET}",
        f"keystore_password: {SECRET}",
        f"Authorization: Bearer {SECRET}",
        f"-----BEGIN EC PRIVATE KEY-----\n{SECRET}\n-----END EC PRIVATE KEY-----",
        f"login with Pw1-{SECRET:a<28} failed",
    ],
)
def test_what_looks_like_a_secret_is_redacted(text):
    assert SECRET not in redaction.patterns(text)


@pytest.mark.parametrize(
    "text",
    [
        "Access denied for user 'app'@'10.0.0.1' (using password: YES)",
        "containerd://localhost/pilotage@sha256:00ff",
        'secret "absent" not found; num_tokens=16; https://example.com/a',
    ],
)
def test_what_is_not_a_secret_is_kept(text):
    assert redaction.patterns(text) == text


@pytest.mark.parametrize(
    "body",
    [
        {"config": {"innocent": SECRET}},
        {"nodePools": [{"config": {"a": {"b": [SECRET]}}}]},
        {"orders": {"settings": {"init_connect": [f"SET @a='{SECRET}'"]}}},
        {"env": [{"name": "PILOTAGE_MINE", "value": SECRET}]},
        {"args": [f"-p{SECRET}"]},
        {"exec": {"command": ["check", f"--login={SECRET}"]}},
        {"httpHeaders": [{"name": "X", "value": SECRET}]},
        {"annotations": {"example.com/a": SECRET}},
        {"annotations": {meta.POOL_SPEC: json.dumps({"config": {"a": SECRET}})}},
        {
            "annotations": {
                "kubectl.kubernetes.io/last-applied-configuration": json.dumps({"config": {"a": SECRET}})
            }
        },
        {"template": {"data": {"a": base64.b64encode(SECRET.encode()).decode()}}},
        {"patch": [{"op": "add", "path": "/spec/x", "value": {"a": SECRET}}]},
    ],
)
def test_what_users_write_freely_is_redacted_in_objects_and_in_logs(body):
    redactor = Redactor()
    stripped = json.dumps(redactor.strip(body))
    assert SECRET not in stripped
    assert "REDACTED" in stripped
    redactor.finish_learning(["shop"])
    assert redactor.text(f"I was given {SECRET}.") == "I was given REDACTED."


def test_sizes_switches_and_names_stay():
    redactor = Redactor()
    config = {"max_connections": 300, "pool": "128M", "log": True, "ldap_password": 123456}
    assert redactor.strip({"config": config}) == {"config": config | {"ldap_password": "REDACTED"}}
    redactor.strip({"env": [{"name": "STAGE", "value": "production"}]})
    redactor.finish_learning(["production"])
    assert redactor.text("in production") == "in production"


def test_a_bundle_takes_secrets_out_of_logs_and_says_what_it_lacks(cli, api, tmp_path):
    password = 'a "quoted" pässword'
    api.put(
        kinds.SECRET,
        "shop-mysql-admin",
        OWN,
        data={"password": base64.b64encode(password.encode()).decode()},
    )
    state = {"name": "mysql", "state": {"running": {}}, "lastState": {"terminated": {"exitCode": 1}}}
    for number in (0, 1):
        api.set_status(kinds.POD, f"shop-mysql-{number}", containerStatuses=[state])
    api.logs["shop-mysql-0"] = f"{password} {json.dumps(password)} a%20%22quoted%22%20p%C3%A4ssword\n"
    result = cli("report", "shop", "-f", tmp_path / "a.tgz", "-ojson")
    found = files(tmp_path / "a.tgz")
    for log in ("mysql.log", "mysql.previous.log"):
        assert found[f"logs/shop-mysql-0/{log}"] == 'REDACTED "REDACTED" REDACTED\n'
    assert yaml.safe_load(found["mysqlclusters.yaml"])["items"][0]["spec"] == api.shop["spec"]
    assert "secrets.yaml" not in found
    index = json.loads(found["index.json"])
    assert json.loads(result.out) == {"file": str(tmp_path / "a.tgz")} | index
    assert {"logs/shop-mysql-1/mysql.log", "nodes", "the operator's log"} <= {
        entry["what"] for entry in index["unread"]
    }
    assert (tmp_path / "a.tgz").stat().st_mode & 0o077 == 0


def test_no_file_is_replaced_unasked(cli, api, tmp_path):
    (file := tmp_path / "a.tgz").write_text("mine")
    result = cli("report", "-f", file)
    assert (result.code, "--force" in result.err, file.read_text()) == (1, True, "mine")
    assert cli("report", "-f", file, "--force").out == f"{file}\n"
    assert "index.json" in files(file)
    assert "No such file or directory" in cli("report", "-f", tmp_path / "absent/a.tgz").err


def test_status_names_a_recent_oom_kill_of_a_container_that_runs_again(cli, api):
    def troubles(finished):
        ended = {"exitCode": 137, "reason": "OOMKilled", "finishedAt": finished}
        state = {
            "name": "mysql",
            "state": {"running": {}},
            "lastState": {"terminated": ended},
            "restartCount": 1,
        }
        api.set_status(kinds.POD, "shop-mysql-0", phase="Running", containerStatuses=[state])
        return json.loads(cli("status", "shop", "-ojson").out)["troubles"]

    assert troubles("2001-01-01T00:00:00Z") == []
    assert "OOMKilled" in troubles("2999-01-01T00:00:00Z")[0]["message"]


def test_status_says_that_there_is_no_default_class_once_for_all_members(cli, api):
    for number in (0, 1):
        api.put(kinds.CLAIM, f"data-shop-mysql-{number}", OWN, spec={})
    out = cli("status", "shop").out
    assert (
        out.count("ClaimUnbound: The claim of shop-mysql-0 is not bound: there is no default StorageClass.")
        == 1
    )
    assert "Also:  shop-mysql-1" in out
