"""Snapshots, and restores from the store alone: OpenSearch through S3, Elasticsearch through a claim.

A flavour's tests share one cluster, and each builds on the one before.
"""

import contextlib
import dataclasses
import json
import secrets
from types import SimpleNamespace

import pytest

from pilotage.api.backup import BACKUP
from pilotage.engines.search.ledger import Ledger
from pilotage.engines.search.pilot import restore
from pilotage.kube import kinds
from tests.e2e.harness import kube, search_application
from tests.e2e.harness.backups import ClaimVault, Vault, apply
from tests.e2e.harness.kube import until
from tests.e2e.harness.pooled import PATIENCE, kill_operator
from tests.e2e.harness.search import EVERY_ROLE, S3_PLUGIN, Elasticsearch, OpenSearch, pool, status_of

pytestmark = pytest.mark.long

POOLS = [pool("main", 1, EVERY_ROLE), pool("data", 1)]
STORES, FLAVOURS = [(OpenSearch, Vault), (Elasticsearch, ClaimVault)], ["OpenSearch", "Elasticsearch"]
EXCLUDE = "cluster.routing.allocation.exclude._name"
THROTTLE = "indices.recovery.max_bytes_per_sec"
PIN = "index.routing.allocation.require._name"
BULK = secrets.token_hex(4_000_000)
LARGE = 2_000_000  # Only the file that holds BULK is.


@pytest.fixture(scope="module", params=STORES, ids=FLAVOURS)
def shared(request):
    flavour, vault = request.param
    with kube.namespace() as name:
        cluster, vault = flavour(name), vault().open_in(name)
        cluster.apply(nodePools=POOLS).wait_healthy()
        fill(cluster)
        yield SimpleNamespace(cluster=cluster, vault=vault)


def fill(cluster):
    pinned = {"number_of_replicas": 0, PIN: f"{cluster.base}-data-0"}
    cluster.ask(
        "PUT", "/bulk", {"settings": pinned, "mappings": {"dynamic": False}, "aliases": {"heavy": {}}}
    )
    cluster.ask("PUT", "/bulk/_doc/1", {"text": BULK})
    if isinstance(cluster, OpenSearch):  # The lab's Elasticsearch lacks the module for data streams.
        cluster.ask("PUT", "/_index_template/events", {"index_patterns": ["events"], "data_stream": {}})
        cluster.ask("POST", "/events/_doc", {"@timestamp": "2030-01-01T00:00:00Z"})
    cluster.ask("PUT", "/closed/_doc/1", {"n": 1})
    cluster.wait_healthy().ask("POST", "/closed/_close")


def wait_for_cleanup(cluster):
    def leftovers():
        return [
            backup["status"]
            for backup in kube.items(BACKUP, cluster.namespace)
            if backup["status"].get("leftovers")
        ]

    until(lambda: not leftovers(), lambda: f"failed attempts to be removed: {leftovers()}")


def snapshots(shared):
    """Return one key for each snapshot: its file at the top of the repository."""
    return [key for key in shared.vault.files(shared.cluster) if "/snapshots/snap-" in key]


def test_the_first_backup_brings_the_claim_or_asks_for_the_plugin(shared):
    cluster, vault = shared.cluster, shared.vault
    if isinstance(cluster, OpenSearch):
        vault.begin(cluster, "early")
        status = vault.ended(cluster, "early")
        assert status["phase"] == "Failed"
        assert "add `plugins: [{name: repository-s3}]`" in status["message"]
        cluster.change(plugins=S3_PLUGIN)
    shared.first = vault.back_up(cluster, "first", deletionPolicy="Delete")
    assert shared.first["attempts"] == 1
    assert shared.first["uploaded"] == shared.first["size"] > LARGE
    assert max(vault.files(cluster).values()) > LARGE  # The data itself is in the cluster's folder.
    wait_for_cleanup(cluster)
    assert cluster.wait_healthy().ask("GET", "/_snapshot") == {}
    if isinstance(cluster, OpenSearch):
        key = kube.kubectl(
            "get", "-ndefault", "secret/lab-s3", "-ogo-template={{.data.AWS_SECRET_ACCESS_KEY|base64decode}}"
        )
        assert not any(key.stdout in cluster.log(name) for name in cluster.pods())


def test_a_snapshot_that_is_cut_short_is_taken_again_under_load(shared):
    cluster, vault = shared.cluster, shared.vault
    with Ledger(cluster.login(), pause=0.05) as ledger:
        until(lambda: len(ledger.acknowledged) > 200, "documents to back up")
        # A snapshot waits for a shard that is on the move.
        cluster.put_settings(**{THROTTLE: "50kb"})
        cluster.ask("PUT", "/bulk/_settings", {PIN: f"{cluster.base}-main-0"})
        until(lambda: cluster.ask("GET", "/_cluster/health")["relocating_shards"], "the shard to move")
        shared.promised = ledger.acknowledged[:]
        vault.begin(cluster, "second")
        until(lambda: cluster.ask("GET", "/_snapshot/_status")["snapshots"], "the snapshot to begin")
        kill_operator()
        cluster.kill_pilot(cluster.status["master"])
        cluster.insist("PUT", "/_cluster/settings", {"persistent": {THROTTLE: None}})
        second = vault.ended(cluster, "second")
        ledger.wait_for_writes()
    assert (second["phase"], second["attempts"] > 1) == ("Succeeded", True), second
    assert len(ledger.acknowledged) > len(shared.promised) > 0
    wait_for_cleanup(cluster)
    assert len(snapshots(shared)) == 2
    print(f"{second['uploaded']} of {second['size']} bytes sent; {len(shared.promised)} documents promised")
    assert second["uploaded"] < second["size"] - LARGE
    shared.ledger = ledger.name


def test_a_deleted_backup_takes_its_snapshot_along(shared):
    cluster = shared.cluster
    kube.delete(BACKUP, cluster.namespace, "first")
    until(lambda: not cluster.get(BACKUP, "first"), lambda: shared.vault.status(cluster, "first"))
    assert len(snapshots(shared)) == 1
    assert [backup["name"] for backup in shared.vault.listed(cluster.namespace)] == ["second"]


def test_the_store_alone_restores_but_not_from_a_damaged_file(shared, namespace):
    source, vault, old = shared.cluster, shared.vault, shared.cluster.login()
    status = source.status
    kube.erase(source.namespace)
    [large] = [key for key, size in vault.files(source).items() if size > LARGE]
    vault.open_in(namespace, readOnly=True)
    copy = type(source)(namespace, "copy")
    with copy.watching(lambda: serving(copy)) as served:
        with vault.flipped(large):
            copy.apply(nodePools=POOLS, fromBackup=vault.source(source))
            if isinstance(copy, OpenSearch):
                assert "lacks the plugin repository-s3" in copy.wait_for("RestoreFailed")
                copy.change(plugins=S3_PLUGIN)
            until(lambda: "index bulk" in progress_message(copy), lambda: progress_message(copy), PATIENCE)
            print(progress_message(copy))
            assert "checksum" in progress_message(copy) or "verification failed" in progress_message(copy)
            ask_master_directly(copy, "PUT", "/_cluster/settings", {"persistent": {THROTTLE: "50kb"}})
        active = "/_cat/recovery?format=json&active_only=true&h=index"
        until(lambda: {"index": "bulk"} in ask_master_directly(copy, "GET", active), "the next try", PATIENCE)
        copy.kill_pilot(f"{copy.base}-main-0")
    assert served == {False}
    ask_master_directly(copy, "PUT", "/_cluster/settings", {"persistent": {THROTTLE: None}})
    copy.wait_healthy()
    ledger = Ledger(copy.login())
    ledger.name, ledger.acknowledged = shared.ledger, shared.promised
    assert ledger.lost() == []
    assert copy.ask("GET", "/heavy/_source/1") == {"text": BULK}
    assert copy.ask("GET", "/closed/_source/1") == {"n": 1}
    if isinstance(copy, OpenSearch):
        assert [stream["name"] for stream in copy.ask("GET", "/_data_stream")["data_streams"]] == ["events"]
        assert copy.ask("GET", "/events/_count")["count"] == 1
    assert status_of(dataclasses.replace(copy.login(), password=old.password), "GET", "/") == 401
    assert not {status["uuid"], status["clusterID"]} & {copy.status["uuid"], copy.status["clusterID"]}
    assert copy.ask("GET", "/_snapshot") == {}
    assert [*copy.ask("GET", "/_cluster/settings?flat_settings")["persistent"]] == [restore.MARK]


@pytest.mark.parametrize(("flavour", "store"), STORES, ids=FLAVOURS)
def test_one_node_does_what_its_source_did_though_an_earlier_backup_was_damaged(namespace, flavour, store):
    spec = {"nodePools": [pool("main", 1, EVERY_ROLE)], "plugins": S3_PLUGIN if flavour is OpenSearch else []}
    reader = {"grants": [{"indices": ["books"], "privileges": ["read"]}]}
    with kube.namespace() as first_namespace:
        vault = store().open_in(first_namespace)
        source = flavour(first_namespace).apply(
            **spec,
            fromBackup={"store": vault.name, "orCreate": True},
            users=[{"name": "kept", **reader}, {"name": "dropped", **reader}],
            roleMappings=[{"name": "analysts", "groups": ["analysts"], **reader}],
            remoteClusters=[{"name": "west", "seeds": ["127.0.0.1:1"]}],
        )
        made = search_application.make(source.wait_healthy())
        old_logins = [source.login(f"user-{name}") for name in ("kept", "dropped")] + [source.login()]
        first = vault.back_up(source, "first", deletionPolicy="Delete")
        largest = max((files := vault.files(source)), key=files.get)
        vault.put(largest, flipped(vault.get(largest)))
        assert damage(vault, source) == [
            {"object": largest, "problem": "it does not match its checksum", "backups": [first["id"]]}
        ]
        # Rules under which the new cluster's one node would get no shard, and a source that was itself restored.
        source.ask("PUT", "/wide", {"settings": {"number_of_shards": 2}})
        source.ask("PUT", "/wide/_doc/1?wait_for_active_shards=1", {"n": 1})
        source.ask("GET", "/_cluster/health/wide?wait_for_active_shards=2")
        rules = {"require.rack": "gone", "total_shards_per_node": 1}
        source.ask("PUT", "/wide/_settings", {"routing.allocation": rules})
        source.put_settings(
            **{restore.MARK: '{"format":1,"backup":"earlier","done":true}', EXCLUDE: "copy-*"}
        )
        second = vault.back_up(source, "second")
        assert second["uploaded"] == second["size"]
        kube.delete(BACKUP, first_namespace, "first")
        until(lambda: not source.get(BACKUP, "first"), lambda: vault.status(source, "first"))
        assert not [key for key in vault.files(source) if "/snapshots/" in key or "/damaged/" in key]
        assert damage(vault, source) == []
    vault.open_in(namespace, readOnly=True)
    origin = vault.source(source, check={"query": "books/_search?q=title:kept"})
    copy = flavour(namespace, "copy").apply(**spec, users=[{"name": "kept", **reader}], fromBackup=origin)
    until(lambda: copy.condition("Ready").get("status") == "True", lambda: progress_message(copy), PATIENCE)
    copy.insist("GET", "/")
    search_application.check(copy, made)
    assert copy.ask("GET", "/wide/_source/1") == {"n": 1}
    assert copy.login("user-kept").ask("GET", "/books/_source/1")["title"] == "Kept"
    for old in old_logins:
        login = dataclasses.replace(copy.login(), username=old.username, password=old.password)
        assert status_of(login, "GET", "/") == 401
    security = "/_plugins/_security/api/roles" if flavour is OpenSearch else "/_security/role"
    assert not {"pilotage_user_dropped", "pilotage_mapping_analysts"} & copy.ask("GET", security).keys()
    settings = copy.ask("GET", "/_cluster/settings?flat_settings")["persistent"]
    assert json.loads(settings.pop(restore.MARK))["backup"] == second["id"]
    assert settings == search_application.SETTINGS
    assert restore.SECURITY_COPY not in copy.ask("GET", "/_cluster/health?level=indices")["indices"]


def test_a_restore_test_fits_tiers_on_one_node_and_names_a_query_with_no_hit(namespace):
    vault = ClaimVault().open_in(namespace)
    pools = [pool("hot", 1, ("master", "data_content", "data_hot")), pool("warm", 1, ("data_warm",))]
    config = {"gateway": {"recover_after_data_nodes": 2}, "cluster.routing.allocation.include.rack": "r1"}
    source = Elasticsearch(namespace).apply(
        nodePools=pools,
        config=config | {"node.attr.rack": "r1"},
        fromBackup={"store": vault.name, "orCreate": True},
    )
    placement = {"include._tier_preference": "data_warm", "require._name": f"{source.base}-warm-0"}
    source.wait_healthy().ask("PUT", "/old", {"settings": {"routing.allocation": placement}})
    schedule_tests(source, vault, "old/_search?q=title:kept")
    empty = vault.restore_test(source, "empty", "yearly", PATIENCE)
    assert (empty["phase"], "The check's query has no hit" in empty["message"]) == ("Failed", True), empty
    source.ask("PUT", "/old/_doc/1", {"title": "Kept"})
    assert (filled := vault.restore_test(source, "filled", "yearly", PATIENCE))["phase"] == "Passed", filled


def test_a_restore_test_does_not_bring_the_monitors(namespace):
    vault, monitors = ClaimVault().open_in(namespace), ".opendistro-alerting-config"
    source = OpenSearch(namespace).apply(
        nodePools=[pool("main", 1, EVERY_ROLE)], fromBackup={"store": vault.name, "orCreate": True}
    )
    source.wait_healthy().ask("PUT", "/books/_doc/1", {"title": "Kept"})
    source.ask("PUT", f"/{monitors}/_doc/1", {"title": "Monitor"})
    schedule_tests(source, vault, ".opendistro-alerting*,books/_search?q=title:monitor")
    result = vault.restore_test(source, "first", "yearly", PATIENCE)
    assert (result["phase"], "The check's query has no hit" in result["message"]) == ("Failed", True), result
    assert source.ask("GET", "/.opendistro-alerting*,books/_search?q=title:monitor")["hits"]["hits"]


def schedule_tests(source, vault, query):
    reference = {"kind": source.definition.kind.name, "name": source.name}
    spec = {
        "cluster": reference,
        "store": vault.name,
        "schedule": "0 0 29 2 *",
        "restoreTest": {"query": query},
    }
    apply(source.namespace, "BackupSchedule", "yearly", spec=spec)


def damage(vault, cluster):
    """Run `pilotage verify`, which also marks what it finds, and return the damage."""
    result = kube.pilotage("-n", cluster.namespace, "verify", "--store", vault.name, "-ojson", check=False)
    assert result.stdout, result.stderr
    return json.loads(result.stdout)["damage"]


def flipped(content):
    return content[:100] + bytes([content[100] ^ 1]) + content[101:]


def progress_message(cluster):
    return cluster.condition("Progressing").get("message", "")


def serving(cluster):
    pods = kube.items(kinds.POD, cluster.namespace)
    every = (*pods, cluster.resource or {})
    conditions = (condition for body in every for condition in body.get("status", {}).get("conditions", ()))
    return any(
        condition["type"] in ("Ready", "Healthy") and condition["status"] == "True"
        for condition in conditions
    )


def ask_master_directly(cluster, method, path, body=None):
    """Send a request to the master's pod, since the Service reaches no node during a restore."""

    def attempt():
        address = cluster.address(f"{cluster.base}-main-0")
        with contextlib.suppress(*cluster.failures), cluster.login().connect(address=address) as connection:
            return [connection.ask(method, path, body)]

    return until(attempt, path, PATIENCE)[0]
