"""`pilotage restore`, with a store whose reader pod ends at once."""

import json

import msgspec
import pytest

from pilotage.api.backup import STORE
from pilotage.api.restore import Manifest
from pilotage.backup.listing import Listing
from pilotage.cli import stores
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
