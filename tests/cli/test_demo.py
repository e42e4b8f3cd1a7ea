"""`pilotage demo --context`: what it refuses, makes and removes. Docker, Podman and kind are scripts here."""

import os
import subprocess
import sys
import uuid

import pytest

from pilotage import __version__
from pilotage.api import mysql
from pilotage.cli import engines
from pilotage.cli.demo import own_cluster
from pilotage.cli.demo.own_cluster import MARK, NAMESPACE, ImageSource
from pilotage.errors import Refusal
from pilotage.install import objects, setup
from pilotage.kube import kinds
from tests.kube.store import matches

# Logs its call, with "CONTEXT" for the temporary folder. A build needs the Containerfile and the package there.
PROGRAM = """#!{python} -IS
import os, pathlib, re, sys
name, words = pathlib.Path(sys.argv[0]).name, sys.argv[1:]
if "build" in words:
    assert all(pathlib.Path(words[-1], path).exists() for path in ("Containerfile", "src/pilotage/install/unpack.py"))
line = " ".join([os.environ.get("KIND_EXPERIMENTAL_PROVIDER", ""), name, *words]).strip()
with open({log!r}, "a") as log:
    print(re.sub(r"\\S*/pilotage-\\w+(?=/[Ci]|$)", "CONTEXT", line), file=log)
sys.exit({failing!r} in words)
"""


class Cluster:
    """An API server's objects, among which CRDs and Deployments are ready at once."""

    def __init__(self):
        self.version, self.objects = "v1.30.3-gke.1", {}
        default = {"name": "standard", "annotations": {own_cluster.DEFAULT_CLASS: "true"}}
        self.put(own_cluster.STORAGE_CLASS, {"metadata": default})

    def put(self, kind, body):
        body = body | {"metadata": body["metadata"] | {"uid": uuid.uuid4().hex, "generation": 1}}
        if kind == objects.CRD:
            body["status"] = {"conditions": [{"type": "Established", "status": "True"}]}
        if kind == kinds.DEPLOYMENT:
            counts = ("replicas", "updatedReplicas", "availableReplicas")
            body["status"] = dict.fromkeys(counts, body["spec"]["replicas"]) | {"observedGeneration": 1}
        self.objects[objects.identity(kind, body)] = body

    def add_node(self, architecture, provider=""):
        system = {"architecture": architecture, "operatingSystem": "linux"}
        node = {"spec": {"providerID": provider}, "status": {"nodeInfo": system}}
        self.put(kinds.NODE, node | {"metadata": {"name": architecture}})

    def add_shop(self, namespace=NAMESPACE, **metadata):
        self.put(mysql.KIND, {"metadata": {"name": "shop", "namespace": namespace, **metadata}})

    @property
    def image(self):
        found = self.objects.get((kinds.DEPLOYMENT, objects.NAMESPACE, objects.NAME))
        return found and found["spec"]["template"]["spec"]["containers"][0]["image"]

    def names(self, kind):
        return {name for found, _, name in self.objects if found == kind}

    async def request_json(self, method, path):
        return {"gitVersion": self.version}

    async def get(self, *identity):
        return self.objects.get(identity)

    async def list(self, kind, namespace="", **selectors):
        found = (body for key, body in self.objects.items() if key[0] == kind and namespace in ("", key[1]))
        return [body for body in found if matches(body, **selectors)], ""

    async def apply(self, kind, body):
        self.put(kind, body)

    async def delete(self, *identity, uid=""):
        self.objects.pop(identity, None)


@pytest.fixture
def cluster():
    return Cluster()


@pytest.fixture
def programs(tmp_path, monkeypatch):
    """A function that puts programs on an empty PATH, and returns a function that lists their calls."""
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("KIND_EXPERIMENTAL_PROVIDER", raising=False)
    (log := tmp_path / "log").touch()

    def add(*names, failing=None):
        for name in names:
            (tmp_path / name).write_text(PROGRAM.format(python=sys.executable, log=str(log), failing=failing))
            (tmp_path / name).chmod(0o755)
        return lambda: log.read_text().splitlines()

    return add


async def install_for_real(cluster, **settings):
    plan = objects.Installation(clusters=engines.DEFINITIONS, image="own.example/pilotage:1", **settings)
    await setup.install(cluster, plan, print)


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["--registry", "own.example"], "--registry needs --context"),
        (["--image", "x"], "--image needs --context"),
        (["-n", "x"], "--namespace needs --context"),
        (["--kubeconfig", "x"], "--kubeconfig needs --context"),
        (["--remove"], "--remove needs --context"),
        (["--context", ""], "--context is empty"),
        (["--context", "test", "--image", "x", "--registry", "y"], "not both"),
        (["--context", "test", "--registry", "https://own.example"], "no scheme"),
        (["--context", "other"], "'other'"),
    ],
)
def test_bad_usage_is_named(cli, api, kubectl, words, cause):
    result = cli("demo", *words)
    assert result.code and cause in " ".join(result.err.split())
    assert api.created == []


@pytest.mark.parametrize(("platform", "user"), [("linux", 1000), ("darwin", 0)])
def test_with_no_lab_possible_it_offers_a_context(cli, monkeypatch, platform, user):
    monkeypatch.setattr(os, "geteuid", lambda: user)
    monkeypatch.setattr(sys, "platform", platform)
    result = cli("demo")
    assert (result.code, "give --context" in result.err) == (1, True)


def test_it_imports_neither_the_lab_nor_the_pilots():
    program = "import sys, pilotage.cli.commands.demo; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()
    linux_only = ("pilotage.lab", "pilotage.pilot", "rattler", "uv")
    assert [name for name in loaded if name.startswith(linux_only)] == []


@pytest.mark.parametrize(("provider", "build"), [("docker", "buildx build --load"), ("podman", "build")])
async def test_kind_gets_the_image_from_its_own_provider(cluster, programs, provider, build):
    calls = programs("docker", "podman", "kind")
    cluster.add_node("arm64", f"kind://{provider}/mine/mine-control-plane")
    await own_cluster.prepare(cluster, NAMESPACE, ImageSource())
    assert cluster.image.startswith(f"localhost/pilotage:{__version__}-")
    assert calls() == [
        f"{provider} {build} --tag {cluster.image} --platform linux/arm64 --build-arg ONLY_ARCHITECTURE=arm64 "
        "--file CONTEXT/Containerfile CONTEXT",
        f"{provider} save --output CONTEXT/image.tar {cluster.image}",
        f"{provider} kind load image-archive CONTEXT/image.tar --name mine",
    ]


async def test_a_registry_gets_the_image_from_the_builder_that_works(cluster, programs):
    programs("docker", failing="info")
    calls = programs("podman")
    cluster.add_node("amd64")
    await own_cluster.prepare(cluster, NAMESPACE, ImageSource(registry="own.example/me/"))
    assert cluster.image.startswith(f"own.example/me/pilotage:{__version__}-")
    assert calls()[-1] == f"podman push {cluster.image}"


@pytest.mark.parametrize(
    ("builder", "push"), [("docker", "buildx build --push"), ("podman", "manifest push")]
)
async def test_mixed_nodes_get_an_image_for_both(cluster, programs, builder, push):
    calls = programs(builder)
    for architecture in ("arm64", "amd64", "s390x"):
        cluster.add_node(architecture)
    await own_cluster.prepare(cluster, NAMESPACE, ImageSource(registry="own.example"))
    assert f" {cluster.image} --platform linux/amd64,linux/arm64 --file" in calls()[1]
    assert calls()[-1].startswith(f"{builder} {push}")


@pytest.mark.parametrize(
    ("trouble", "registry", "cause"),
    [
        (lambda cluster, add: None, "", "give --registry"),
        (lambda cluster, add: None, "own.example", "neither is on the PATH"),
        (lambda cluster, add: add("docker", failing="info"), "own.example", "start its engine"),
        (lambda cluster, add: add("docker", failing="push"), "own.example", "`docker push` failed"),
        (lambda cluster, add: cluster.add_node("arm64", "kind://docker/a/b"), "", "needs kind"),
        (lambda cluster, add: setattr(cluster, "version", "v1.29.9"), "", "runs v1.29.9"),
        (lambda cluster, add: cluster.objects.clear(), "", "default StorageClass"),
        (lambda cluster, add: cluster.add_shop(), "", "that the demo did not make"),
    ],
)
async def test_a_refusal_names_its_cause_and_changes_nothing(cluster, programs, trouble, registry, cause):
    cluster.add_node("amd64")
    trouble(cluster, programs)
    before = dict(cluster.objects)
    with pytest.raises(Refusal, match=cause):
        await own_cluster.prepare(cluster, NAMESPACE, ImageSource(registry=registry))
    await own_cluster.remove(cluster, NAMESPACE)
    assert cluster.objects == before


async def test_it_runs_again_and_removes_all_that_it_made_but_the_crds(cluster):
    for given, installed in (("wrong", "wrong"), ("right", "right"), ("", "right")):
        await own_cluster.prepare(cluster, NAMESPACE, ImageSource(given))
        assert cluster.image == installed
        cluster.add_shop(**own_cluster.manifest()["metadata"])
    await own_cluster.remove(cluster, NAMESPACE)
    assert {kind for kind, _, _ in cluster.objects} == {objects.CRD, own_cluster.STORAGE_CLASS}


async def test_what_another_cluster_uses_stays(cluster):
    await own_cluster.prepare(cluster, NAMESPACE, ImageSource("x"))
    cluster.add_shop(labels=MARK)
    cluster.add_shop(name="mine")
    await own_cluster.remove(cluster, NAMESPACE)
    assert (cluster.names(mysql.KIND), cluster.image) == ({"mine"}, "x")
    assert NAMESPACE in cluster.names(objects.NAMESPACE_KIND)


async def test_an_operator_and_a_namespace_of_the_users_are_used_and_never_changed(cluster):
    await own_cluster.prepare(cluster, NAMESPACE, ImageSource("x"))
    cluster.put(objects.NAMESPACE_KIND, {"metadata": {"name": "team"}})
    await install_for_real(cluster, watched=("team",))
    before = dict(cluster.objects)
    for namespace, source, cause in (
        ("team", ImageSource(image="other"), "leave out --image"),
        ("team", ImageSource(registry="own.example"), "leave out --registry"),
        (NAMESPACE, ImageSource(), "manages only team"),
    ):
        with pytest.raises(Refusal, match=cause):
            await own_cluster.prepare(cluster, namespace, source)
    await own_cluster.prepare(cluster, "team", ImageSource())
    cluster.add_shop("team", labels=MARK)
    await own_cluster.remove(cluster, "team")
    assert cluster.objects == before
