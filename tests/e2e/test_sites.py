"""Resources with no data, over three sites."""

import json

import pytest

from pilotage.api.federation import SITE
from pilotage.install.deployment import RESTRICTED
from pilotage.kube import kinds, secrets
from tests.e2e.harness import backups, faults, kube, sites
from tests.e2e.harness.kube import throughout, until
from tests.e2e.harness.sites import SITES, At, Federated

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def everywhere():
    with sites.namespace() as name:
        yield name


def deployment(name, **container):
    labels = {"app": name}
    main = {"name": "main", "image": "localhost/pause:lab", "securityContext": RESTRICTED} | container
    pod = {"metadata": {"labels": labels}, "spec": {"containers": [main]}}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "spec": {"selector": {"matchLabels": labels}, "template": pod},
    }


def copies(resource, kind=kinds.DEPLOYMENT, name=""):
    return {site: At(site, kube).get(kind, resource.namespace, name or resource.name) for site in SITES}


def running(resource):
    return [(copy or {}).get("status", {}).get("readyReplicas", 0) for copy in copies(resource).values()]


def test_replicas_leave_a_site_that_is_cut_off_or_full_and_return_only_with_rebalance(everywhere):
    weights = {"site1": {"weight": 3}, "site2": {"weight": 2}, "*": {}}
    web = Federated(everywhere, "web").apply(
        template=deployment("web"),
        placement={"siteSelector": {}},
        scheduling={"totalReplicas": 6, "sites": weights},
    )
    assert running(web.wait_healthy()) == [3, 2, 1]
    with faults.on_nodes("cut", "heal", "site2"):
        web.wait_until("reason", site2="SiteUnreachable")
        until(lambda: sum(running(web)[::2]) == 6, "the others to take over")
    assert running(web.wait_healthy())[1] == 0
    throughout(5, lambda: running(web)[1] == 0, "replicas came back")
    assert running(web.change(scheduling={"rebalance": True}).wait_healthy()) == [3, 2, 1]

    node = At("site3", kube)
    node.kubectl("cordon", "site3-node1")
    try:
        web.change(scheduling={"rebalance": False, "totalReplicas": 12}).wait_until("replicas", site3=2)
        web.wait_until("capacity", site3=1).wait_healthy()
    finally:
        node.kubectl("uncordon", "site3-node1")
    assert (sum(running(web)), running(web)[2]) == (12, 1)
    assert "site3" in kube.pilotage("-n", everywhere, "status", "web").stdout
    web.change(placement={"siteSelector": None, "sites": ["site1", "site2"]}, scheduling={"totalReplicas": 2})
    until(lambda: running(web.wait_healthy()) == [1, 1, 0] and not copies(web)["site3"], "site3 to be left")


def test_a_change_stops_at_the_first_site_and_drift_is_put_back(everywhere):
    backups.apply(everywhere, "Secret", "token", stringData={"a": "1"})
    app = Federated(everywhere, "app")
    good = deployment(
        "app", envFrom=[{"secretRef": {"name": "token"}}], resources={"requests": {"cpu": "0.001"}}
    )
    app.apply(template=good, placement={"sites": list(SITES)}).wait_healthy()

    def images():
        return [copy["spec"]["template"]["spec"]["containers"][0]["image"] for copy in copies(app).values()]

    app.change(template=deployment("app", image="localhost/absent:1")).wait_until(
        "reason", site3="AwaitingTurn"
    )
    At("site3", kube).kubectl("-n", everywhere, "set", "image", "deployment/app", "main=localhost/drift:1")
    until(lambda: images() == ["localhost/absent:1", "localhost/pause:lab", "localhost/pause:lab"], images)
    app.change(template=good).wait_healthy()
    kube.patch(kinds.SECRET, everywhere, "token", {"stringData": {"a": "2"}})
    until(
        lambda: all(
            secrets.values(copy) == {"a": b"2"} for copy in copies(app, kinds.SECRET, "token").values()
        ),
        "it",
    )
    versions = [copy["metadata"]["resourceVersion"] for copy in copies(app.wait_healthy()).values()]
    throughout(
        12,
        lambda: [copy["metadata"]["resourceVersion"] for copy in copies(app).values()] == versions,
        "a write",
    )
    kube.kubectl("-n", everywhere, "delete", "federatedresource", "app")
    assert not any(copies(app).values())
    until(
        lambda: [*map(bool, copies(app, kinds.SECRET, "token").values())] == [True, False, False],
        "the references to go",
    )


@pytest.mark.parametrize(
    ("kind", "content"),
    [
        (kinds.SECRET, {"stringData": {"a": "é"}}),
        (kinds.SERVICE, {"spec": {"ports": [{"port": 80}]}}),
        (kinds.REPLICA_SET, {"spec": deployment("set")["spec"]}),
    ],
    ids=lambda value: getattr(value, "name", ""),
)
def test_every_other_kind_is_copied_and_comes_back_when_deleted(everywhere, kind, content):
    template = {"apiVersion": kind.api_version, "kind": kind.name} | content
    thing = Federated(everywhere, kind.name.lower()).apply(template=template, placement={"sites": ["site2"]})
    old = copies(thing.wait_healthy(), kind)["site2"]["metadata"]["uid"]
    At("site2", kube).delete(kind, everywhere, thing.name)
    until(lambda: (new := copies(thing, kind)["site2"]) and new["metadata"]["uid"] != old, "a new copy")


def test_what_is_wrong_for_one_site_is_reported_and_the_others_go_on(everywhere):
    template = {"apiVersion": "v1", "kind": "ConfigMap", "data": {"a": "1"}}
    At("site2", backups).apply(everywhere, "ConfigMap", "notes", data={"a": "theirs"})
    rename = {"site": "site3", "patch": [{"op": "replace", "path": "/metadata/name", "value": "other"}]}
    notes = Federated(everywhere, "notes").apply(
        template=template, placement={"sites": [*SITES, "mars"]}, overrides=[rename]
    )
    notes.wait_until("reason", site1=0, site2="NameClash", site3="OverrideRefused", mars="UnknownSite")
    assert [copy and copy["data"]["a"] for copy in copies(notes, kinds.CONFIG_MAP).values()] == [
        "1",
        "theirs",
        None,
    ]
    notes.change(overrides=[{"site": "site3", "patch": [{"op": "remove", "path": "/data/b"}]}])
    until(lambda: "cannot remove /data/b" in str(notes.rows("message").get("site3")), "the other cause")
    At("site2", kube).delete(kinds.CONFIG_MAP, everywhere, "notes")
    notes.change(overrides=None, placement={"sites": list(SITES)}).wait_healthy()
    with pytest.raises(AssertionError, match="minReplicas is above maxReplicas"):
        notes.change(scheduling={"totalReplicas": 1, "sites": {"*": {"minReplicas": 2, "maxReplicas": 1}}})
    job = Federated(everywhere, "job").apply(
        template={"apiVersion": "batch/v1", "kind": "Job"}, placement={"sites": []}
    )
    until(lambda: "batch/v1 Job cannot be federated" in str(job.status), "the refusal")
    with kube.namespace() as other:
        stranger = Federated(other, "notes").apply(template=template, placement={"sites": ["site1"]})
        assert not copies(stranger.wait_until("reason", site1="NamespaceNotAllowed"), kinds.CONFIG_MAP)[
            "site1"
        ]


def test_a_site_joins_and_leaves_and_its_kubeconfig_is_only_data(everywhere):
    kube.pilotage("site", "join", "twin", "--site-context", "site3", "--namespaces", everywhere)
    template = {"apiVersion": "v1", "kind": "ConfigMap"}
    twin = (
        Federated(everywhere, "twin").apply(template=template, placement={"sites": ["twin"]}).wait_healthy()
    )
    account = f"--as=system:serviceaccount:{kube.OPERATOR}:pilotage-hub-twin"
    for verb, resource, namespace, answer in (
        ("get", "secrets", everywhere, "yes\n"),
        ("get", "secrets", "default", "no\n"),  # The Site site3 lists it, and has an account of its own.
        ("create", "pods", everywhere, "no\n"),
        ("create", "rolebindings", everywhere, "no\n"),
        ("delete", "persistentvolumeclaims", everywhere, "no\n"),
    ):
        asked = "-n", namespace, "auth", "can-i", verb, resource, account
        assert At("site3", kube).kubectl(*asked, check=False).stdout == answer
    assert f"has copies of {everywhere}/twin" in kube.pilotage("site", "leave", "twin", check=False).stderr
    config = {
        "clusters": [{"name": "c", "cluster": {"server": "https://127.0.0.1:1"}}],
        "users": [{"name": "u", "user": {"exec": {"command": "true"}}}],
    }
    backups.apply(kube.OPERATOR, "Secret", "odd", stringData={"kubeconfig": json.dumps(config)})
    kube.patch(SITE, "", "twin", {"spec": {"kubeconfigSecret": "odd"}})
    assert "has the field exec" in twin.wait_until("reason", twin="SiteRefused").rows("message")["twin"]
    kube.pilotage("site", "leave", "twin", "--abandon", "--site-context", "site3")
    assert copies(twin.wait_until("reason", twin="UnknownSite"), kinds.CONFIG_MAP)["site3"]
    kube.kubectl("-n", kube.OPERATOR, "delete", "secret", "odd", "site-twin")
