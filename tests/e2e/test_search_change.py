"""Everything else that happens to a search cluster in its life."""

import base64
import io
import json
import zipfile
from datetime import UTC, datetime

import pytest

from pilotage.cluster.security import pki
from pilotage.engines.search.pilot import files
from pilotage.engines.search.pilot.security import ROLE_PREFIX
from pilotage.engines.search.pilot.security_plugin import API
from pilotage.kube import kinds, secrets
from tests.e2e.harness import faults, kube
from tests.e2e.harness.kube import throughout, until
from tests.e2e.harness.search import EVERY_ROLE, Elasticsearch, OpenSearch, pool, status_of

pytestmark = pytest.mark.long
ZONE = "topology.kubernetes.io/zone"
PLUGIN = "opensearch-job-scheduler"


@pytest.fixture(scope="module", params=[OpenSearch, Elasticsearch])
def shared(request):
    with kube.namespace() as name:
        cluster = request.param(name).apply(nodePools=[pool("all", 1, EVERY_ROLE)]).wait_healthy()
        cluster.ask("PUT", "/kept", {"settings": {"number_of_replicas": 0}})
        cluster.ask("PUT", "/kept/_doc/1", {"n": 1})
        yield cluster


@pytest.fixture
def single(shared):
    """One node, whose document must outlive each test."""
    yield shared.wait_healthy()
    assert shared.wait_healthy().ask("GET", "/kept/_doc/1")["found"]


def test_the_users_certificate_is_served_with_no_restart(single):
    before, now = single.server_process(f"{single.base}-all-0"), datetime.now(UTC)
    authority = pki.authority("theirs", now)
    pair = pki.issue(authority, [single.login().host], now)
    data = secrets.data({"tls.crt": pair.certificate, "tls.key": pair.key, "ca.crt": authority.certificate})
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "theirs"}, "data": data}
    single.kubectl("create", "-f-", stdin=json.dumps(secret))
    single.change(tls={"serverSecret": "theirs"}).wait_healthy()
    assert single.login().authority.encode() == authority.certificate
    assert single.server_process(f"{single.base}-all-0") == before


def test_a_changed_password_replaces_the_old_one(single):
    old = single.login()
    kube.patch(
        kinds.SECRET,
        single.namespace,
        f"{single.base}-admin",
        {"stringData": {"password": "Another-0ne-4-me"}},
    )
    until(lambda: status_of(old, "GET", "/_cluster/health") == 401, "the old password to stop working")
    assert status_of(single.wait_healthy().login(), "GET", "/_cluster/health") == 200


def test_a_listed_user_outlives_changes_by_hand(single):
    single.change(users=[{"name": "app", "grants": [{"indices": ["kept"], "privileges": ["read"]}]}])
    app, admin = single.wait_healthy().login("user-app"), single.login()
    if isinstance(single, OpenSearch):
        single.ask(
            "PATCH",
            f"{API}/roles/{ROLE_PREFIX}app",
            [{"op": "replace", "path": "/index_permissions", "value": []}],
        )
        single.ask("DELETE", f"{API}/internalusers/app")
        until(lambda: status_of(admin, "GET", f"{API}/internalusers/app") == 200, "the user")
    else:  # Its files win over whatever the API is told.
        single.ask("PUT", "/_security/user/app", {"password": "set-by-hand", "roles": []})
    until(lambda: status_of(app, "GET", "/kept/_doc/1") == 200, "the grant")
    single.change(users=None)


def test_a_volume_grows_and_does_not_shrink(single):
    def sized(size):
        return single.change(nodePools=[pool("all", 1, EVERY_ROLE, storage={"size": size})])

    sized("2Gi").wait_healthy()
    assert single.get(kinds.CLAIM, f"data-{single.base}-all-0")["status"]["capacity"]["storage"] == "2Gi"
    sized("1Gi").wait_for("VolumeCannotShrink")
    sized("2Gi")


def zipped(files):
    with zipfile.ZipFile(content := io.BytesIO(), "w") as archive:
        for name, text in files.items():
            archive.writestr(name, text)
    return content.getvalue()


def plugin_fields(cluster):
    """OpenSearch's lab image has a zip to install. Elasticsearch takes a plugin with no code, from a volume."""
    if isinstance(cluster, OpenSearch):
        return {"plugins": [{"name": PLUGIN, "url": f"file:///opt/plugins/{PLUGIN}.zip"}]}
    descriptor = (
        f"name={PLUGIN}\ndescription=None\nversion=1\nelasticsearch.version=8.19.0\njava.version=17\n"
    )
    files = {
        "stable-plugin-descriptor.properties": descriptor,
        "named_components.json": "{}",
        "none.jar": zipped({"a": ""}),
    }
    content = {"a.zip": base64.b64encode(zipped(files)).decode()}
    body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "zips"}, "binaryData": content}
    cluster.kubectl("create", "-f-", stdin=json.dumps(body))
    mount = {"name": "elasticsearch", "volumeMounts": [{"name": "zips", "mountPath": "/zips"}]}
    pod = {"containers": [mount], "volumes": [{"name": "zips", "configMap": {"name": "zips"}}]}
    return {"plugins": [{"name": PLUGIN, "url": "file:///zips/a.zip"}], "podTemplate": {"spec": pod}}


def test_a_plugin_is_installed_and_one_that_is_missing_is_named(single):
    message = single.change(plugins=[{"name": "absent", "url": "file:///absent.zip"}]).wait_for("StartFailed")
    assert "the plugin absent cannot be installed" in message
    single.change(**plugin_fields(single), config={"search.max_buckets": 77})
    [node] = single.wait_healthy().nodes("plugins,settings").values()
    assert PLUGIN in {plugin["name"] for plugin in node["plugins"]}
    assert node["settings"]["search.max_buckets"] == "77"


def test_a_change_of_a_mounted_file_reaches_the_running_server(single):
    name, container = (
        f"{single.base}-all-0",
        single.pod(f"{single.base}-all-0")["spec"]["containers"][0]["name"],
    )
    body = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "words"}, "data": {"list": "one"}}
    single.kubectl("create", "-f-", stdin=json.dumps(body))
    mount = {"name": "data", "mountPath": f"/usr/share/{container}/config/words"}
    pod = {
        "containers": [{"name": container, "volumeMounts": [mount]}],
        "volumes": [{"name": "data", "configMap": {"name": "words"}}],  # The claim has this name too.
    }
    before = single.change(podTemplate={"spec": pod}, plugins=None).wait_healthy().servers()

    def copy():
        return single.kubectl("exec", name, "--", "cat", f"{files.CONFIG}/words/list").stdout

    assert copy() == "one"
    kube.patch(kinds.CONFIG_MAP, single.namespace, "words", {"data": {"list": "two"}})
    kube.patch(kinds.POD, single.namespace, name, {"metadata": {"annotations": {"sync": "now"}}})
    until(lambda: copy() == "two", "the new file")
    assert single.servers() == before


def test_a_manifest_applied_again_takes_back_the_same_cluster(single):
    status, spec = single.status, single.resource["spec"]
    single.change(stopped=True).wait_for("Stopped")
    assert not single.pods()
    single.kubectl("delete", single.definition.kind.plural, single.name, "--cascade=foreground")
    single.apply(**spec | {"plugins": []}).wait_healthy()
    assert (single.status["clusterID"], single.status["uuid"]) == (status["clusterID"], status["uuid"])


def test_copies_are_spread_over_zones(namespace):
    zones = {"node1": "east", "node2": "east", "node3": "west"}
    before = {node: kube.get(kinds.NODE, "", node)["metadata"]["labels"][ZONE] for node in zones}
    try:
        for node, zone in zones.items():
            kube.patch(kinds.NODE, "", node, {"metadata": {"labels": {ZONE: zone}}})
        cluster = OpenSearch(namespace).apply(nodePools=[pool("all", 3, EVERY_ROLE)]).wait_healthy()
        cluster.ask("PUT", "/spread?wait_for_active_shards=all", {"settings": {"number_of_shards": 6}})
        rows = cluster.ask("GET", "/_cat/shards/spread?format=json")
        places = {(row["shard"], zones[cluster.node(row["node"].split()[0])]) for row in rows}
        assert places == {(str(shard), zone) for shard in range(6) for zone in ("east", "west")}
    finally:
        for node, zone in before.items():
            kube.patch(kinds.NODE, "", node, {"metadata": {"labels": {ZONE: zone}}})


def test_a_lost_volume_is_refilled_and_lost_quorum_starts_no_second_cluster(namespace):
    cluster = Elasticsearch(namespace).apply().wait_healthy()
    uuid, names = cluster.status["uuid"], sorted(cluster.pods())
    with cluster.ledger(), faults.lose_volume(cluster, cluster.status["master"]):
        until(
            lambda: cluster.get(kinds.BUDGET, cluster.base)["spec"]["maxUnavailable"] == 0,
            "the budget to close",
        )
        cluster.wait_healthy()
    before = cluster.pod_uids()
    with faults.freeze_pod(cluster, *names):
        for name in names[:2]:
            with faults.lose_volume(cluster, name):
                pass

    def seeking():
        pods, pilots = cluster.pod_uids(), cluster.pilots()
        new = all(pilots[name].get("podUID") == pods.get(name) != before[name] for name in names[:2])
        return new and {pilot.get("state") for pilot in pilots.values()} == {"NoQuorum"}

    until(seeking, lambda: f"all to seek a master: {cluster.pilots()}", 600)
    assert "Bring those masters back, or see `pilotage recover`" in cluster.wait_for("NoQuorum")
    throughout(20, seeking, "a master was elected")
    assert (cluster.status["uuid"], cluster.condition("Ready")["status"]) == (uuid, "False")
    refused = cluster.pilotage("replace", names[2], "--yes", check=False)
    assert (refused.returncode, "There is no master" in refused.stderr) == (1, True)
