"""`pilotage restore`, with a store whose reader pod ends at once."""

import json

import msgspec
import pytest

from pilotage.api.backup import STORE
from pilotage.api.restore import Manifest
from pilotage.backup.listing import Listing
from pilotage.cli import limit_ranges, stores
from pilotage.cli.restore import whole
from pilotage.cli.restore.source import Source
from tests.backup.test_repositories import OLD, SHOP


@pytest.fixture
def restore(cli, api, monkeypatch):
    """A function that prints the restore from a source, in a store with one backup."""
    manifest = Manifest(id=OLD, name="old", lineage=SHOP, version="8.4.2", started="", finished="", shares=())
    monkeypatch.setattr(stores.secrets, "token_hex", lambda _: "abcdef")
    api.served += (STORE,)
    api.put(STORE, "vault", spec={"claim": "repository"})
    api.logs["pilotage-backups-abcdef"] = msgspec.json.encode(Listing(backups=[manifest])).decode()
    return lambda source: cli("restore", "copy", "--from", source, "--image", "x", "--print", "-o", "json")


@pytest.mark.parametrize(("source", "pinned"), [("old", OLD), (OLD, OLD), ("ns/shop", None), ("id1", None)])
def test_the_pilot_picks_the_backup_unless_one_is_named(restore, source, pinned):
    assert json.loads(restore(source).out)["spec"]["fromBackup"].get("backup") == pinned


def test_the_kubelet_expands_no_variable_in_what_the_user_asks_for(restore, api):
    assert "has no backup $(HOME)" in restore("$(HOME)").err
    [pod] = api.created
    assert pod["spec"]["containers"][0]["command"][-1] == "$$(HOME)"


@pytest.mark.parametrize(("flags", "label"), [((), None), (("--service-account", "reader"), "true")])
def test_the_reader_pod_asks_for_the_azure_identity_of_its_account(restore, cli, api, flags, label):
    api.put(STORE, "blobs", spec={"url": "az://backups"})
    cli("backups", "--store", "blobs", "--image", "x", *flags)
    [pod] = api.created
    assert pod["metadata"]["labels"].get("azure.workload.identity/use") == label


@pytest.mark.parametrize(
    ("rule", "cpu", "memory"),
    [
        ({"max": {"cpu": "50m", "memory": "128Mi"}}, ("50m", "50m"), (64, 128)),
        ({"min": {"cpu": "200m", "memory": "1Gi"}, "type": "Pod"}, ("200m", "1000m"), (1024, 1024)),
        ({"maxLimitRequestRatio": {"cpu": "3", "memory": "1"}}, ("334m", "1000m"), (512, 512)),
    ],
)
def test_the_reading_pod_fits_the_namespaces_limit_range(restore, api, rule, cpu, memory):
    api.served += (limit_ranges.LIMIT_RANGE,)
    claims = {"type": "PersistentVolumeClaim", "max": {"storage": "1Gi"}}
    api.put(limit_ranges.LIMIT_RANGE, "range", spec={"limits": [{"type": "Container"} | rule, claims]})
    assert restore("old").code == 0
    resources = api.created[0]["spec"]["containers"][0]["resources"]
    assert [resources["requests"], resources["limits"]] == [
        {"cpu": cores, "memory": str(mebibytes * 2**20)} for cores, mebibytes in zip(cpu, memory, strict=True)
    ]


def test_a_restored_cluster_keeps_its_sign_on_and_leaves_the_sources_addresses():
    kept = {"secureSettings": [{"secretName": "ldap"}], "roleMappings": [{"name": "analysts"}]}
    spec = kept | {"services": {"http": {"type": "LoadBalancer"}}}
    manifest = Manifest(
        id=OLD, name="old", lineage=SHOP, version="1", started="", finished="", shares=(), spec=spec
    )
    body = whole.cluster_body("copy", "ns", Source(manifest, {}, "old"))
    assert body["spec"] == kept | {"version": "1", "fromBackup": {}}
