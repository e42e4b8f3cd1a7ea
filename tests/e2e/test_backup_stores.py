"""MySQL is backed up to, and restored from, servers that hold to the protocols of S3 and Azure."""

import asyncio

import pytest

from pilotage.api.backup import BACKUP
from pilotage.errors import Refusal
from tests.e2e.harness import kube
from tests.e2e.harness.kube import until
from tests.e2e.harness.mysql import Cluster, fill
from tests.e2e.harness.object_stores import Azurite, MinIO

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def servers():
    with kube.namespace() as name:
        yield MinIO().start(name), Azurite().start(name)


@pytest.fixture(scope="module")
def source(servers):
    shop = Cluster(servers[0].namespace).apply(replicas=1).wait_healthy()
    fill(shop, 10)
    return shop


def checksum(cluster):
    return cluster.query(cluster.primary, "CHECKSUM TABLE shop.bulk")


def restore_elsewhere(vault, source, namespace):
    vault.open_in(namespace, readOnly=True)
    copy = Cluster(namespace)
    copy.pilotage("restore", "shop", "--from", f"{source.namespace}/shop")
    assert checksum(copy) == checksum(source)


def delete_backup(vault, source, name):
    """Delete a backup with its files, and return the key of its manifest."""
    backup = vault.status(source, name)["id"]
    [manifest] = [key for key in vault.files(source) if f"/{backup}/manifest" in key]
    kube.delete(BACKUP, source.namespace, name)
    until(lambda: not source.get(BACKUP, name), lambda: f"{name} to go: {vault.status(source, name)}")
    assert not [key for key in vault.files(source) if backup in key]
    return manifest


def test_minio_over_https(servers, source, namespace):
    vault = servers[0].vault("plain").open_in(source.namespace)
    vault.back_up(source, "plain")
    restore_elsewhere(vault, source, namespace)


def test_minio_with_object_lock_keeps_the_versions_of_a_deleted_encrypted_backup(servers, source, namespace):
    minio = servers[0]
    vault = minio.vault("locked", locked=True)
    identity = vault.encrypt(source.namespace)
    vault.back_up(source, "locked-first", deletionPolicy="Delete")
    fill(source, 1)
    second = vault.back_up(source, "locked-second")
    manifest = delete_backup(vault, source, "locked-first")
    versions = minio.signed("GET", "/locked", "versions=")
    assert all(f"<{entry}><Key>prod/{manifest}<" in versions for entry in ("DeleteMarker", "Version"))
    assert not [key for key in vault.files(source) if b"bulk.ibd" in vault.get(key)]
    vault.encrypt(namespace, identity)
    restore_elsewhere(vault, source, namespace)
    assert [backup["id"] for backup in vault.listed(namespace)] == [second["id"]]


def test_azurite(servers, source, namespace):
    vault = servers[1].vault("blobs").open_in(source.namespace)
    vault.back_up(source, "blobs", deletionPolicy="Delete")
    restore_elsewhere(vault, source, namespace)
    delete_backup(vault, source, "blobs")


@pytest.mark.parametrize("server", [0, 1], ids=["minio", "azurite"])
def test_a_bulk_delete_passes_over_missing_objects(servers, server):
    async def run():
        for number in range(1, 300, 2):
            await bucket.put(f"a/{number}", b"")
        await bucket.delete(f"a/{number}" for number in range(298))
        return await bucket.children("a")

    bucket = servers[server].vault("bulk").bucket
    assert asyncio.run(run()) == ["299"]


def test_a_wrong_key_and_an_unknown_ca_are_named(servers):
    vault = servers[1].vault("closed")
    vault.secret["AZURE_STORAGE_ACCOUNT_KEY"] = "d3Jvbmc="
    with pytest.raises(Refusal, match="it refuses the credentials"):
        asyncio.run(vault.bucket.children(""))
    del vault.secret["ca.crt"]
    with pytest.raises(Refusal, match="its certificate is not trusted"):
        asyncio.run(vault.bucket.children(""))
