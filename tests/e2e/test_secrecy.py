"""What a pilot's token reaches, and where secrets do not show."""

import base64
import json
from urllib.parse import quote

import pytest
import yaml

from pilotage.api import meta, pilot
from pilotage.api.schema import API_VERSION
from pilotage.install.deployment import RESTRICTED
from pilotage.kube import kinds, secrets
from pilotage.kube.client import path
from tests.e2e.harness import accounts, backups, cassandra, kube, leaks, search
from tests.e2e.harness.kube import until
from tests.e2e.harness.mysql import Cluster

NOWHERE = {"spec": {"nodeSelector": {"no": "such"}}}
TOKEN = "/var/run/secrets/kubernetes.io/serviceaccount/token"
PLANTED = {
    place: f"planted-in-{place}-7c1f"
    for place in ("config", "env", "annotation", "template", "override", "url")
}


@pytest.fixture(scope="module")
def neighbours():
    """In one namespace: a MySQL that runs, and a cluster of each kind whose pods stay Pending."""
    with kube.namespace() as name:
        env = [{"name": "LICENCE", "value": PLANTED["env"]}]
        template = {
            "metadata": {"annotations": {"example.com/dsn": PLANTED["annotation"]}},
            "spec": {"containers": [{"name": "mysql", "env": env}]},
        }
        shop = Cluster(name).apply(
            replicas=1, podTemplate=template, config={"init_connect": f"SET @a='{PLANTED['config']}'"}
        )
        others = [
            Cluster(name, "other").apply(replicas=1, podTemplate=NOWHERE),
            *(
                cluster_type(name).apply(nodePools=[pool], podTemplate=NOWHERE)
                for cluster_type, pool in (
                    (
                        search.OpenSearch,
                        search.pool("a", 1, search.EVERY_ROLE, config={"a.b": PLANTED["config"]}),
                    ),
                    (search.Elasticsearch, search.pool("a", 1, search.EVERY_ROLE)),
                    (cassandra.Cassandra, cassandra.pool("a", 1)),
                )
            ),
        ]
        for other in others:
            other.wait_for("Unschedulable")
        yield [shop.wait_healthy(), *others]


def token(cluster):
    """Return a pilot's token: the one in its pod, or else one that is bound to its pod as the kubelet's would
    be.
    """
    name, pod = min(cluster.pods().items())
    if pod["status"]["phase"] == "Running":
        return cluster.kubectl("exec", name, "--", "cat", TOKEN).stdout
    bound = ("--bound-object-kind=Pod", f"--bound-object-name={name}")
    return cluster.kubectl("create", "token", pod["spec"]["serviceAccountName"], *bound).stdout.strip()


def as_pilot(cluster):
    with accounts.kubeconfig(token(cluster)) as flag:
        http = kube.client_for(flag.partition("=")[2])

    def ask(method, kind, name="", body=None, subresource="", namespace=cluster.namespace):
        media = "application/merge-patch+json" if method == "PATCH" else "application/json"
        url, query = path(kind, namespace, name, subresource), {} if method == "GET" else {"dryRun": "All"}
        return http.request(
            method, url, content=json.dumps(body or {}), headers={"Content-Type": media}, params=query
        )

    return ask


def test_a_pilots_token_reaches_nothing_of_another_cluster(neighbours):
    guarded = (kinds.SECRET, pilot.KIND, kinds.LEASE, kinds.SERVICE, kinds.CONFIG_MAP, kinds.POD, kinds.ROLE)
    every = [
        (kind, body["metadata"]) for kind in guarded for body in kube.items(kind, neighbours[0].namespace)
    ]
    for cluster in neighbours:
        ask, member = as_pilot(cluster), min(cluster.pods())
        assert ask("GET", kinds.SECRET, f"{cluster.base}-tls").status_code == 200
        assert ask("PATCH", pilot.KIND, member, subresource="status").status_code == 200
        assert ask("PATCH", pilot.KIND, member).status_code == 403
        assert ask("GET", kinds.SECRET, f"{cluster.base}-identity").status_code == 403
        assert ask("GET", kinds.SECRET, f"{cluster.base}-tls", namespace="default").status_code == 403
        theirs = [
            (kind, metadata["name"])
            for kind, metadata in every
            if not metadata["name"].startswith(cluster.base)
        ]
        assert {kind for kind, _ in theirs} == set(guarded)
        tries = [
            (method, kind, name) for kind, name in theirs for method in ("GET", "PATCH", "PUT", "DELETE")
        ]
        tries += [("PATCH", kind, name, None, "status") for kind, name in theirs if kind == pilot.KIND]
        tries += [(method, kind) for kind in guarded for method in ("GET", "POST", "DELETE")]
        assert [attempt for attempt in tries if ask(*attempt).status_code != 403] == []


def test_a_pilot_points_no_service_at_another_clusters_pods(neighbours):
    shop, other, *pooled = neighbours
    ask, write = as_pilot(shop), "shop-mysql-primary"

    def select(selector):
        return {"spec": {"selector": selector}}

    assert ask("PATCH", kinds.SERVICE, write, select({meta.POD_NAME: "shop-mysql-0"})).status_code == 200
    for body in (
        select({meta.POD_NAME: "other-mysql-0"}),
        select({meta.POD_NAME: None, meta.CLUSTER: "other"}),
        select(None),
        {"spec": {"externalIPs": [shop.address("shop-mysql-0")]}},
        {"metadata": {"labels": {meta.CLUSTER: "other"}}},
    ):
        assert "a pilot may only" in ask("PATCH", kinds.SERVICE, write, body).text, body
    for service in ("shop-mysql", "shop-mysql-replicas", "other-mysql-primary"):
        assert (
            ask("PATCH", kinds.SERVICE, service, select({meta.POD_NAME: "shop-mysql-0"})).status_code == 403
        )
    assert (
        "a pilot may only"
        in as_pilot(other)(
            "PATCH", kinds.SERVICE, "other-mysql-primary", select({meta.POD_NAME: "shop-mysql-0"})
        ).text
    )
    for cluster in pooled:
        assert (
            as_pilot(cluster)(
                "PATCH", kinds.SERVICE, cluster.base, select({meta.CLUSTER: "shop"})
            ).status_code
            == 403
        )


def test_a_bundle_has_the_evidence_and_no_secret_whatever_the_rights(neighbours):
    shop, namespace = neighbours[0], neighbours[0].namespace
    secret = {"apiVersion": "v1", "kind": "Secret", "stringData": {"a": PLANTED["template"]}}
    overrides = [
        {"site": "nowhere", "patch": [{"op": "add", "path": "/stringData/b", "value": PLANTED["override"]}]}
    ]
    spec = {"template": secret, "placement": {"sites": ["nowhere"]}, "overrides": overrides}
    backups.apply(namespace, "FederatedResource", "copied", apiVersion=API_VERSION, spec=spec)
    backups.apply(
        namespace,
        "BackupStore",
        "far",
        spec={"url": "s3://b", "endpoint": f"http://127.0.0.1:1/?sig={PLANTED['url']}"},
    )
    shop.kubectl("exec", "shop-mysql-0", "--", "sh", "-c", 'echo "using $LICENCE" >/proc/1/fd/1')
    held = [
        value
        for body in kube.items(kinds.SECRET, namespace)
        for key, value in secrets.values(body).items()
        if leaks.SECRET_KEYS.search(key)
    ]
    readable = (
        "pods,pods/log,pilots,services,statefulsets,databaseoperations,mysqlclusters,opensearchclusters"
    )
    with accounts.limited(namespace, readable) as flag:
        whole, narrow = leaks.bundle(namespace), leaks.bundle(namespace, flag)
    for files in (whole, narrow):
        forms = {
            form for secret in (*held, *map(str.encode, PLANTED.values())) for form in leaks.forms(secret)
        }
        assert [name for name, text in files.items() if any(form in text for form in forms)] == []
        assert b"using REDACTED" in files["logs/shop-mysql-0/mysql.log"]
        assert b"MySQLCluster " + namespace.encode() + b"/shop: Healthy" in files["status/shop-mysql.txt"]
        assert json.loads(files["index.json"])["files"] == sorted(files.keys() - {"index.json"})
    index = json.loads(whole["index.json"])
    assert (index["format"], len(index["clusters"]), len(index["versions"]["operator"])) == (1, 5, 1)
    assert {"events.yaml", "leases.yaml", "federatedresources.yaml", "backupstores.yaml"} <= whole.keys()
    assert any(name.startswith("operator/logs/") for name in whole)
    assert len(yaml.safe_load(whole["kubernetes/nodes.yaml"])["items"]) == 3
    unread = {entry["what"]: entry["why"] for entry in json.loads(narrow["index.json"])["unread"]}
    assert "forbidden" in unread[f"secrets in {namespace}"]
    assert "other-mysql" not in " ".join(leaks.bundle(namespace, "shop"))


def test_a_leak_fails_the_test_that_has_it():
    old, new = "an old/password", "a new/password"
    with pytest.raises(AssertionError) as failure, kube.namespace() as namespace:
        backups.apply(namespace, "Secret", "given", stringData={"password": old})
        # No server is needed: a pod with a member's variable, which tells what it is given.
        told = f"echo {base64.b64encode(old.encode()).decode()}; sleep 600; : '{new}'"
        container = {"name": "teller", "image": "mysql:8.4.2", "command": ["sh", "-c", told]}
        container["env"] = [{"name": "PILOTAGE_NAMESPACE", "value": namespace}]
        container["securityContext"] = RESTRICTED | {"runAsUser": 999}
        about = {"kind": "Pod", "namespace": namespace, "name": "teller"}
        for kind, body in (
            (kinds.POD, {"spec": {"containers": [container]}}),
            (kinds.EVENT, {"involvedObject": about, "reason": "Told", "message": quote(new, "")}),
            (pilot.KIND, {"spec": {"clusterID": "x", "tls": {"name": "x", "revision": "1"}}}),
        ):
            body |= {"apiVersion": kind.api_version, "kind": kind.name, "metadata": {"name": "teller"}}
            kube.http().post(path(kind, namespace), json=body).raise_for_status()
        kube.kubectl(
            "-n",
            namespace,
            "patch",
            "pilot/teller",
            "--subresource=status",
            "--type=merge",
            "-p",
            json.dumps({"status": {"message": new}}),
        )
        until(
            lambda: (
                len(kube.logs(namespace, "teller").split()) == 1
                and "Running" in kube.get(kinds.POD, namespace, "teller")["status"]["phase"]
            ),
            "the pod to tell",
        )
        kube.patch(kinds.SECRET, namespace, "given", {"stringData": {"password": new}})
    for place in ("the log of teller", "the Event Told", "the status of Pilot teller", "the arguments of sh"):
        assert f"password of given is in {place}" in str(failure.value)
