"""`pilotage diff` against an API server that holds a cluster which the simulated operator has made."""

import asyncio
import copy
import functools
import io
import json
import shutil
import subprocess
import sys
from types import SimpleNamespace

import pytest
import yaml

from pilotage.api import federation, mysql
from pilotage.cli import completion, engines
from pilotage.cli.diff import applying, fields, installation
from pilotage.cli.diff.applying import LAST_APPLIED, Flags, Method
from pilotage.cli.diff.read_only import ReadOnlyKube
from pilotage.cli.report.redaction import Redactor
from pilotage.forecast import snapshot
from pilotage.install import deployment, objects
from pilotage.install.values import Values
from pilotage.kube import kinds
from pilotage.kube.client import ApiError
from tests.cli.conftest import PATH, Handler
from tests.forecast.edits import LABELLED, MYSQL, ON_SERVERS
from tests.forecast.simulated import apply
from tests.kube.fakes import FakeKube
from tests.kube.store import Store, merged
from tests.manual import pages
from tests.sim.mysql.world import MySQLWorld

SPEC = MYSQL | {"config": {"max_connections": 200}}
manifest = functools.partial(ON_SERVERS["mysql"].manifest, "db")


@functools.cache
def converged():
    return MySQLWorld().play(lambda world: apply(world, SPEC)).api.objects


def documented_rights():
    """Return each verb and resource that the Role in the manual allows."""
    text = (pages.ROOT / "docs/cli.md").read_text()
    role = yaml.safe_load(text[text.index("apiVersion: rbac.") :].partition("EOF")[0])
    return {
        (verb, plural) for rule in role["rules"] for verb in rule["verbs"] for plural in rule["resources"]
    }


@pytest.fixture
def server(api, monkeypatch):
    """The Api with the cluster `db`. It allows only what the manual's Role does, and takes only dry runs."""
    api.store.objects.update(copy.deepcopy(converged()))
    api.store.patch(
        mysql.KIND, "db", {"metadata": {"annotations": {LAST_APPLIED: json.dumps(manifest(SPEC))}}}
    )
    api.served += (*snapshot.LABELLED, *snapshot.REFERRING, federation.RESOURCE)
    api.rights, api.refusal, read = documented_rights(), None, api.answer

    def answer(method, path, query, body):
        _, plural, name, _ = PATH.fullmatch(path).groups()
        verb = {"GET": "get" if name else "list", "POST": "create"}.get(method, method.lower())
        if (verb, plural) not in api.rights:
            raise ApiError(403, f'{plural} is forbidden: User "ci" cannot {verb} resource "{plural}"')
        if method == "GET":
            return read(method, path, query, body)
        assert (query["dryRun"], query["fieldValidation"]) == ("All", "Strict")
        if api.refusal:
            raise api.refusal
        return merged(read("GET", path, {}, None), body) if name else body

    monkeypatch.setattr(api, "answer", answer)
    monkeypatch.setattr(Handler, "do_PATCH", Handler.do_GET, raising=False)
    version = api.store.version
    yield api
    assert api.store.version == version


@pytest.fixture
def diff(cli, server, tmp_path):
    def run(*documents, flags=()):
        (tmp_path / "db.yaml").write_text(yaml.safe_dump_all(documents))
        return cli("diff", "-f", tmp_path / "db.yaml", *flags)

    return run


def test_it_names_the_fields_the_steps_and_the_volumes_that_are_deleted(diff):
    code, out, err = diff(manifest(MYSQL | LABELLED | {"replicas": 2}))
    assert (code, err) == (1, "")
    assert [line for line in out.splitlines() if not line.startswith("Note: You may not get")] == [
        "MySQLCluster/db in default would change.",
        "  spec.replicas: 3 -> 2",
        '  spec.config: {"max_connections": 200} -> (not set)',
        '  spec.podTemplate: (not set) -> {"metadata": {"labels": {"team": "a"}}}',
        "The operator's steps:",
        "  Deleting the volume of db-mysql-2, which has left. [CANNOT BE UNDONE]",
        "  Restarting db-mysql-1 for its new pod spec.",
        "  Moving the primary from db-mysql-0 to a replica, to restart it for its new pod spec.",
        "  Restarting db-mysql-0 for its new pod spec.",
        "2 members restart. The primary moves. VOLUMES DELETED: db-mysql-2.",
        "Note: With two voters, writes stop while either is down.",
    ]


def test_json_sums_it_up_for_a_pipeline(diff):
    other = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "other"}}
    code, out, _ = diff(manifest(SPEC | {"replicas": 2}), other, flags=["-ojson"])
    [found], skipped = json.loads(out).values()
    assert (code, skipped) == (1, ["ConfigMap/other"])
    assert found["changes"] == [{"field": "spec.replicas", "old": 3, "new": 2}]
    summary = [
        found[key] for key in ("verdict", "restarts", "primaryMoves", "volumesDeleted", "irreversible")
    ]
    assert summary == ["changed", [], False, ["db-mysql-2"], True]


@pytest.mark.skipif(not shutil.which("jq"), reason="needs jq")
@pytest.mark.parametrize("options", ["+e", "-e", "-eo pipefail"])
@pytest.mark.parametrize(
    ("documents", "passes"),
    [
        ([manifest(SPEC)], True),
        ([manifest(SPEC | LABELLED)], True),
        ([manifest(SPEC | {"replicas": 2})], False),
        ([manifest(SPEC | {"version": "8.4.0"})], False),
        ([], False),
    ],
    ids=["unchanged", "restarts", "deletes", "held", "error"],
)
def test_the_manuals_pipeline_passes_only_an_edit_that_keeps_every_volume(
    diff, tmp_path, options, documents, passes
):
    [script] = (text for _, _, text in pages.blocks("sh") if "volumesDeleted" in text)
    code, out, _ = diff(*documents, flags=["-ojson"])
    (tmp_path / "out").write_text(out)
    replay = f"set {options}; pilotage() {{ cat out; return {code}; }}\n"
    assert (subprocess.run(["bash", "-c", replay + script], cwd=tmp_path).returncode == 0) == passes


@pytest.mark.parametrize(
    ("body", "code", "told"),
    [
        (manifest(SPEC), 0, "is unchanged."),
        (
            manifest(SPEC | {"config": {"max_connections": 9}}),
            1,
            "db-mysql-0 the new settings, with no restart.",
        ),
        (manifest(SPEC) | {"metadata": {"name": "new"}}, 1, "Cloning the data to new-mysql-2."),
        (
            manifest(SPEC | {"paused": True, "replicas": 2}),
            1,
            "After that:\n  Deleting the volume of db-mysql-2",
        ),
        (manifest(SPEC | {"version": "8.4.0"}), 3, "Held (DowngradeRefused): The data has run on"),
        (manifest(SPEC | {"storage": {"size": "600Mi"}}), 3, "once the hold ends is not predicted."),
        (manifest(SPEC | {"config": {"max_conections": 9}}), 3, "did you mean max_connections?"),
        (manifest(SPEC) | {"kind": "MySQLClustre"}, 3, "db.yaml:2: kind: Pilotage has no kind"),
        (manifest(SPEC) | {"metadata": {"generateName": "db-"}}, 3, "metadata.name: is required"),
        ("words", 3, "a document must be a mapping"),
    ],
)
def test_the_exit_status_tells_no_change_from_changes_and_refusals(diff, body, code, told):
    result = diff(body)
    assert (result.code, told in result.out) == (code, True), result


@pytest.mark.parametrize(
    ("refusal", "code", "told"),
    [
        (ApiError(422, "spec.fromBackup cannot be added"), 3, "The API server says: spec.fromBackup cannot"),
        (ApiError(409, 'Apply failed with 1 conflict: conflict with "other"'), 3, "--force-conflicts"),
        (ApiError(403, "denied by a policy"), 3, "denied by a policy"),
        (ApiError(404, "404 page not found"), 2, "run `pilotage install`"),
        (ApiError(503, "etcd is down"), 2, "Cannot compare: etcd is down."),
    ],
)
def test_a_refusal_by_the_api_server_is_told_from_its_failure(diff, server, refusal, code, told):
    server.refusal = refusal
    result = diff(manifest(SPEC))
    assert (result.code, told in result.out + result.err) == (code, True), result


@pytest.mark.parametrize("right", [("list", "leases"), ("patch", "mysqlclusters")])
def test_a_missing_right_is_named(diff, server, right):
    server.rights -= {right}
    code, out, err = diff(manifest(SPEC))
    assert (code, out) == (2, "")
    assert 'cannot {} resource "{}"'.format(*right) in err
    assert "docs/cli.md has a Role" in err


def test_no_error_exits_as_changes_do(cli, diff, tmp_path, monkeypatch):
    elsewhere = manifest(SPEC) | {"metadata": {"name": "db", "namespace": "other"}}
    results = {
        "Cannot read": cli("diff", "-f", tmp_path / "missing.yaml"),
        "There are no resources": diff(),
        "is given twice": diff(manifest(SPEC), manifest(SPEC)),
        "leave -n out": diff(elsewhere, flags=["-n", "default"]),
        "kubeconfig": diff(manifest(SPEC), flags=["--kubeconfig", tmp_path / "missing"]),
    }
    monkeypatch.setattr(applying, "choose", None)
    results["TypeError"] = diff(manifest(SPEC))
    for told, result in results.items():
        assert (result.code, told in result.err) == (2, True), result


def test_it_reads_files_and_stdin_as_people_save_them(cli, server, tmp_path, monkeypatch):
    listed = {"apiVersion": "v1", "kind": "List", "items": [manifest(SPEC)]}
    text = f"# Ours.\n---\n---\n{yaml.safe_dump(listed)}---\n".replace("\n", "\r\n")
    (tmp_path / "db.yaml").write_bytes(text.encode("utf-8-sig"))
    piped = json.dumps(manifest(SPEC) | {"metadata": {"name": "new"}})
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(buffer=io.BytesIO(piped.encode())))
    _, out, _ = cli("diff", "-f", tmp_path / "db.yaml", "-f", "-", "-ojson")
    assert [found["verdict"] for found in json.loads(out)["resources"]] == ["unchanged", "created"]


def test_a_federated_resource_is_compared_and_said_not_to_be_predicted(diff, server):
    server.rights |= {(verb, federation.RESOURCE.plural) for verb in ("get", "create")}
    code, out, _ = diff(manifest({"template": manifest(SPEC)}) | {"kind": "FederatedResource"})
    assert code == 1
    assert "is not predicted: not restarts, and not deleted volumes" in out
    assert "No volume is deleted" not in out


@pytest.mark.parametrize("flags", [[], ["-ojson"]])
def test_no_secret_is_printed(diff, server, flags):
    secret = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "own"},
        "stringData": {"password": "hunter-1"},
    }
    sidecar = {
        "name": "side",
        "image": "side",
        "env": [{"name": "X", "value": "hunter-2"}],
        "args": ["-phunter-3"],
    }
    spec = SPEC | {
        "users": [{"name": "app", "passwordSecret": {"name": "own"}}],
        "podTemplate": {"spec": {"containers": [sidecar]}},
        "config": {"report_password": "hunter-4"},
    }
    accepted = diff(secret, manifest(spec), flags=flags)
    server.refusal = ApiError(422, 'Invalid value: "hunter-1", "hunter-4"')
    refused = diff(secret, manifest(spec), flags=flags)
    server.refusal = ApiError(500, 'The webhook failed on "hunter-1", "hunter-4"')
    failed = diff(secret, manifest(spec), flags=flags)
    assert (accepted.code, refused.code, failed.code) == (1, 3, 2)
    assert "Creating the user app" in accepted.out
    assert "hunter" not in str((accepted, refused, failed))


def test_the_client_sends_no_write():
    kube = ReadOnlyKube(SimpleNamespace(namespace="ns", server="", request=None))
    body = {"metadata": {"name": "a", "namespace": "ns"}}
    for write in (
        kube.create(kinds.POD, body),
        kube.apply(kinds.POD, body),
        kube.patch(kinds.POD, "ns", "a", body),
        kube.delete(kinds.POD, "ns", "a"),
    ):
        with pytest.raises(RuntimeError, match="was not sent"):
            asyncio.run(write)


def owner(manager, operation, *owned, time="1", annotated=False):
    metadata = {"f:metadata": {"f:annotations": {f"f:{LAST_APPLIED}": {}}}} if annotated else {}
    spec = {"f:spec": {f"f:{name}": {} for name in owned}}
    return {"manager": manager, "operation": operation, "time": time, "fieldsV1": metadata | spec}


SCALED = owner("kubectl-patch", "Update", "replicas", time="2")
CLIENT = owner("kubectl-client-side-apply", "Update", "version", "config", annotated=True)


@pytest.mark.parametrize(
    ("owners", "flags", "method"),
    [
        ([SCALED], Flags(), Method("client-side", "kubectl-client-side-apply")),
        (
            [CLIENT, owner("tuner", "Apply", "replicas", time="2")],
            Flags(),
            Method("client-side", CLIENT["manager"]),
        ),
        ([CLIENT, owner("kubectl", "Apply", "version", time="2")], Flags(), Method("server-side", "kubectl")),
        (
            [owner("kustomize-controller", "Apply", "version")],
            Flags(),
            Method("server-side", "kustomize-controller", True),
        ),
        ([owner("helm", "Update", "version"), SCALED], Flags(), Method("helm", "helm")),
        ([owner("helm", "Apply", "version")], Flags(), Method("server-side", "helm")),
        ([CLIENT], Flags(True, "ci", True), Method("server-side", "ci", True)),
        ([owner("kubectl", "Apply", "version")], Flags(False), Method("client-side", CLIENT["manager"])),
    ],
)
def test_it_applies_as_whoever_applied_last(owners, flags, method):
    assert applying.choose({"metadata": {"managedFields": owners}}, flags) == method


@pytest.mark.parametrize("way", ["client-side", "helm"])
async def test_a_field_is_removed_only_if_the_last_manifest_had_it(way):
    last = json.dumps({"spec": {"version": "8.4", "config": {"a": 1}}})
    owners = [owner("helm", "Update", "version", "config"), SCALED]
    live = {
        "metadata": {"name": "db", "annotations": {LAST_APPLIED: last}, "managedFields": owners},
        "spec": {"version": "8.4", "config": {"a": 1}, "replicas": 5},
    }

    async def patched(method, url, body, media, **query):
        return merged(live, body)

    wanted = {"metadata": {"name": "db"}, "spec": {"version": "9.6"}}
    kube = SimpleNamespace(request_json=patched)
    stored = await applying.dry_run(kube, mysql.KIND, wanted, live, Method(way, "helm"))
    assert stored["spec"] == {"version": "9.6", "replicas": 5}


def test_a_lists_items_are_compared_by_name():
    def resource(**sizes):
        return {
            "metadata": {},
            "spec": {"nodePools": [{"name": name, "replicas": n} for name, n in sizes.items()]},
        }

    assert fields.changes(resource(a=1, b=2, c=3), resource(c=3, a=2), Redactor()) == [
        fields.Change("spec.nodePools[a].replicas", 1, 2),
        fields.Change("spec.nodePools[b]", {"name": "b", "replicas": 2}, None),
        fields.Change("spec.nodePools[*].name", ["a", "c"], ["c", "a"]),
    ]


async def test_the_operators_settings_are_read_from_its_deployment():
    values = Values(database_registry="own.example", mysql_versions=("8.4.7",))
    installed = objects.Installation(
        clusters=engines.DEFINITIONS, image="own.example/pilotage:0.0.1", watched=("a", "b"), values=values
    )
    kube = FakeKube(Store(objects.NAMESPACE))
    assert "give --operator-namespace" in (await installation.find(kube, objects.NAMESPACE)).notes[0]
    kube.store.put(kinds.DEPLOYMENT, deployment.deployment(installed))
    platform, namespaces, [note] = await installation.find(kube, objects.NAMESPACE)
    assert (platform.registry, platform.pinned, namespaces) == (
        "own.example",
        {"mysql": ("8.4.7",)},
        ("a", "b"),
    )
    assert "The operator's image is 0.0.1" in note


def test_the_shell_completes_the_verb_its_flags_and_files():
    assert completion.choices([], "di") == ["diff"]
    flags = {choice.partition("\t")[0] for choice in completion.choices(["diff"], "--")}
    assert {"--server-side", "--client-side", "--field-manager"} <= flags
    assert completion.choices(["diff", "-f"], "") is None
