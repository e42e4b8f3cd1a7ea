"""`pilotage check`."""

import io
import json
import sys
from pathlib import Path

import pytest
import yaml

from pilotage.cli.check import findings, manifest

EXAMPLES = Path(__file__).parents[2] / "examples"
SHOP = (EXAMPLES / "mysql.yaml").read_text()
SWITCHOVER = (EXAMPLES / "switchover.yaml").read_text()
VALID = "MySQLCluster/shop is valid.\n"


@pytest.fixture
def run(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(content, *flags):
        Path("a.yaml").write_bytes(content if isinstance(content, bytes) else content.encode())
        return cli("check", "-f", "a.yaml", *flags)

    return run


def test_the_examples_are_valid(cli):
    result = cli("check", "-f", EXAMPLES)
    assert result.code == 0
    assert VALID in result.out


@pytest.mark.parametrize(
    "content",
    [
        SHOP.encode("utf-8-sig"),
        SHOP.encode("utf-16"),
        SHOP.replace("\n", "\r\n"),
        f"# a comment\n---\n---\n{SHOP}---\n# nothing\n",
        json.dumps(yaml.safe_load(SHOP), indent="\t"),
        yaml.safe_dump({"apiVersion": "v1", "kind": "List", "items": [yaml.safe_load(SHOP)]}),
        SHOP.replace("name: shop\nspec", "name: &it shop\nspec").replace("database: shop", "database: *it"),
        SHOP.replace("size: 1Gi", "<<: {size: 1Gi}"),
        SHOP.replace("replicas: 3", "replicas: 3.0\n  tls:\n  paused: n"),
        SHOP + "  resources: {limits: {cpu: 1, memory: 1Gi}, requests: {cpu: 0.5}}\n",
    ],
)
def test_other_spellings_read_like_a_clean_file(run, content):
    assert run(content) == (0, VALID, "")


@pytest.mark.parametrize(
    ("old", "new", "line"),
    [
        ("replicas:", "replcas:", "7: spec.replcas: unknown field; did you mean replicas?"),
        ("storage:", "Storage:", "8: spec.Storage: unknown field; did you mean storage?"),
        ('"8.4"', "8.40", '6: spec.version: must be a string: put it in quotes, as "8.40"'),
        ('  version: "8.4"\n', "", "5: spec.version: is required"),
        ("replicas: 3", "replicas: 10", "7: spec.replicas: must be at most 9, not 10"),
        ("replicas: 3", "replicas: yes", "7: spec.replicas: must be a whole number, not yes"),
        ("replicas: 3", "replicas: 3\n  replicas: 5", "8: spec.replicas: is given twice, also on line 7"),
        ("1Gi", "1GB", '9: spec.storage.size: must be a quantity such as 512Mi or 10Gi, not "1GB"'),
        ("1Gi", '"1Gi\\n"', "9: spec.storage.size: must be a quantity"),
        ("- name: app", "- name: y", '16: spec.users[0].name: must be a string: put it in quotes, as "y"'),
        ("[ALL]", "[]", "19: spec.users[0].grants[0].privileges: must not be empty"),
        ("- name: shop", "- name: a\n    - name: a", '15: spec.databases[1].name: "a" is listed twice'),
        ("v1alpha1", "v1", "1: apiVersion: must be pilotage.dev/v1alpha1, not pilotage.dev/v1"),
        ("pilotage.dev/", "pilotage.io/", "1: apiVersion: must be"),
        ("pilotage.dev/v1alpha1", "apps/v1", "1: apiVersion: must be"),
        ("MySQLC", "MysqlC", "2: kind: Pilotage has no kind MysqlCluster; did you mean MySQLCluster?"),
        ("kind:", "Kind:", "2: Kind: unknown field; did you mean kind?"),
        ("name: shop\nspec", f"name: {'a' * 47}\nspec", "4: metadata.name: "),
        ("name: shop\nspec", "name: a.b\nspec", "4: metadata.name: "),
        ("replicas: 3", "failover: {timeout: 500ms}", "7: spec.failover.timeout: "),
        ("max_connections", "server_id", "11: spec.config.server_id: "),
        ("    size", "\tsize", "9: this is not valid YAML"),
    ],
)
def test_a_mistake_is_one_line_with_its_place(run, old, new, line):
    result = run(SHOP.replace(old, new))
    assert result.code == 1
    [found] = result.out.splitlines()
    assert found.startswith(f"a.yaml:{line}")


def test_every_problem_is_reported(run):
    text = SHOP.replace("replicas: 3", "replicas: x").replace("max_connections", "server_id")
    found = json.loads(run(f"{text}---\n{SWITCHOVER}  restart: {{}}\n", "-o", "json").out)["problems"]
    places = [(problem["line"], problem["field"]) for problem in found]
    assert places == [(7, "spec.replicas"), (11, "spec.config.server_id"), (25, "spec")]


@pytest.mark.parametrize("header", ["v1\nkind: Secret", "moco.cybozu.com/v1beta2\nkind: MySQLCluster"])
def test_other_kinds_are_skipped(run, header):
    result = json.loads(run(f"apiVersion: {header}\nspec: 1\n---\n{SHOP}", "-ojson").out)
    assert (result["valid"], len(result["skipped"]), result["problems"]) == (["MySQLCluster/shop"], 1, [])


@pytest.mark.parametrize(
    ("text", "value"),
    [("off", False), ("010", 8), ("0o10", 8), ("09", 9), ("1e3", 1000), ("1_0", 10), ("0.5", 0.5)]
    + [(text, text) for text in ("12:30", "2026-01-02", "8.4.2", "=", "1e999", "oN")],
)
def test_scalars_read_as_in_kubectl(text, value):
    found = manifest.scalar(text)
    assert (found, type(found)) == (value, type(value))


BOMB = "a0: &a0 [x, x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (BOMB, "expands to more than"),
        ("[" * 200 + "]" * 200, "levels deep"),
        ("a: &a [*a]", "no complete anchor"),
        (b"a: \xff\xfe", "not text"),
        ("- 1", "must be a mapping"),
        ("# nothing", "no resources"),
        (b" " * ((findings.MAX_MIB << 20) + 1), "larger than 16 MiB"),
    ],
    ids=lambda value: value if len(value) < 30 else "long",
)
def test_what_is_not_a_manifest_is_refused(run, content, words):
    result = run(content)
    assert result.code == 1
    assert words in result.out + result.err


def test_a_password_that_reads_as_an_alias_is_not_printed(run):
    result = run("kind: Secret\nstringData:\n  password: *hunter2\n")
    assert "no complete anchor" in result.out + result.err
    assert "hunter2" not in result.out + result.err


def test_stdin_and_a_missing_file(cli, monkeypatch):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(SHOP.encode())))
    assert cli("check", "-f", "-") == (0, VALID, "")
    assert cli("check", "-f", "absent") == (1, "", "Cannot read absent: No such file or directory.\n")
