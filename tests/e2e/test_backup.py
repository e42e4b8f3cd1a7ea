"""MySQL is backed up, loses its namespace, and comes back from the store alone."""

import dataclasses
import json
import time
from datetime import UTC, datetime, timedelta

import pymysql
import pytest

from pilotage.api import times
from pilotage.engines.mysql.ledger import Ledger
from pilotage.kube import kinds
from tests.backup import test_format_1
from tests.e2e.harness import faults, kube
from tests.e2e.harness.backups import ClaimVault, Vault
from tests.e2e.harness.cluster import EXAMPLES
from tests.e2e.harness.kube import until
from tests.e2e.harness.mysql import Cluster


def keys(cluster, table):
    return {key for (key,) in cluster.query(cluster.primary, f"SELECT id FROM {table}")}


@pytest.mark.parametrize("kind", [Vault, pytest.param(ClaimVault, marks=pytest.mark.long)])
def test_all_that_was_acknowledged_comes_back_from_the_store_alone(namespace, kind):
    """The second half follows the manual's procedure for a disaster."""
    vault, shop = kind().open_in(namespace), Cluster(namespace).apply().wait_healthy()
    old_id, old_login = shop.status["clusterID"], shop.login("admin")
    shop.query(shop.primary, "CREATE DATABASE `empty 𝄞`")
    with Ledger(shop.login(), pause=0.01, database="shop") as ledger:
        promised = {key for key, _ in ledger.acknowledged[:]}
        taken = json.loads(shop.pilotage("backup", "shop", "-ojson").stdout)
        print(f"longest write gap {ledger.gap():.2f} s, errors {dict(ledger.errors)}")
    assert [*taken["status"]["members"]] != [shop.primary]
    until(lambda: shop.status.get("lastBackup", {}).get("name") == taken["metadata"]["name"], "lastBackup")
    assert "Last backup: shop-" in shop.pilotage("status", "shop").stdout
    kube.erase(namespace)

    with kube.namespace() as elsewhere:
        vault.open_in(elsewhere, readOnly=True)
        [listed] = vault.listed(elsewhere)
        assert (listed["id"], listed["clusterID"]) == (taken["status"]["id"], old_id)
        copy = Cluster(elsewhere)
        assert copy.pilotage("restore", "shop", "--from", f"{namespace}/shop").stdout.startswith("Succeeded")
        assert promised <= keys(copy.wait_healthy(), ledger.table)
        assert copy.status["clusterID"] != old_id
        copy.query(copy.primary, "CREATE TABLE `empty 𝄞`.t (id INT PRIMARY KEY)")
        with pytest.raises(pymysql.OperationalError, match="Access denied"):
            dataclasses.replace(copy.login("admin"), password=old_login.password).connect()
        with copy.ledger():
            assert len(copy.replicas) == 2


@pytest.mark.long
def test_the_examples_apply_unchanged_and_in_any_order(namespace):
    shop, copy = Cluster(namespace), Cluster(namespace, "shop-copy")
    shop.kubectl("apply", "-f", EXAMPLES / "restore.yaml")
    assert "shop-before-migration does not exist" in copy.wait_for("BackupMissing")
    shop.kubectl("apply", "-f", EXAMPLES / "backup.yaml")
    assert "The MySQLCluster shop does not exist" in until(
        lambda: Vault().status(shop, "shop-before-migration").get("message"), "a word on the backup"
    )
    assert not copy.pods()
    secret = kube.get(kinds.SECRET, "default", "lab-s3")
    shop.kubectl("create", "-f-", stdin=json.dumps(secret | {"metadata": {"name": "lab-s3"}}))
    shop.apply(replicas=1)
    assert ("shop",) in copy.wait_healthy(300).query(copy.primary, "SHOW DATABASES")
    assert "Restored" in copy.events()

    with pytest.raises(AssertionError, match="cannot be added to a cluster that exists"):
        shop.change(fromBackup={"name": "shop-before-migration"})
    identity = copy.status["clusterID"]
    copy.kubectl("delete", "-f", EXAMPLES / "restore.yaml", "--cascade=foreground")
    copy.kubectl("apply", "-f", EXAMPLES / "restore.yaml")
    assert "refused beside" in copy.wait_for("Refused")
    assert copy.change(fromBackup=None).wait_healthy().status["clusterID"] == identity


def window(cluster):
    return cluster.status.get("binlogArchive", {})


def archived(cluster):
    """Wait until the window has passed the present. Returns how long that took."""
    now = datetime.now(UTC)
    until(
        lambda: window(cluster).get("latest", "") > times.text(now),
        lambda: cluster.condition("Archiving"),
        180,
    )
    return (datetime.now(UTC) - now).total_seconds()


def next_second():
    """A whole second, with nothing written near it."""
    moment = datetime.now(UTC).replace(microsecond=0) + timedelta(seconds=1)
    time.sleep((moment - datetime.now(UTC)).total_seconds() + 0.05)
    return times.text(moment)


@pytest.mark.long
def test_the_second_before_a_drop_is_restored_across_failovers(namespace):
    vault = Vault().open_in(namespace)
    shop = Cluster(namespace).apply(binlogArchive={"store": "vault"}).wait_healthy()
    until(lambda: shop.condition("Archiving").get("reason") == "BackupNeeded", "the archive")
    with Ledger(shop.login(), pause=0.01, database="shop") as ledger:
        vault.back_up(shop, "first")
        epoch = shop.record.epoch
        with faults.crash(shop, shop.primary):
            shop.wait_for_election(epoch)
        ledger.wait_for_writes()
        shop.wait_healthy()
        ledger.wait_for_writes()
    assert not ledger.lost()
    # A write whose answer was cut off may be there too, so the table says what to expect.
    expected, moment = keys(shop, ledger.table), next_second()
    shop.query(shop.primary, f"DROP TABLE {ledger.table}")
    vault.back_up(shop, "too-late")
    behind = archived(shop)
    print(f"{len(expected)} rows; the archive passed the present after {behind:.1f} s")
    assert window(shop)["earliest"] < moment

    copy = Cluster(namespace, "copy")
    copy.apply(replicas=1, fromBackup=vault.source(shop, time="2001-01-01T00:00:00+01:00"))
    assert f"the window that can be restored is from {window(shop)['earliest']}" in copy.wait_for(
        "RestoreFailed"
    )
    copy.change(fromBackup={"time": "2999-01-01T00:00:00Z"})
    until(lambda: "is after the window" in copy.condition("Healthy").get("message", ""), "the other cause")
    with pytest.raises(AssertionError, match="ambiguous"):
        copy.change(fromBackup={"time": moment.rstrip("Z")})
    index = sorted(key for key in vault.files(shop) if "/index/" in key)
    whole = {key: vault.get(key) for key in index[:-1]}
    vault.delete(*whole)
    copy.change(fromBackup={"time": moment})
    until(lambda: "has a gap" in copy.condition("Healthy").get("message", ""), "the gap to be named")
    assert copy.condition("Ready")["status"] == "False"
    for key, content in whole.items():
        vault.put(key, content)
    copy.wait_healthy(300)
    assert keys(copy, ledger.table) == expected


@pytest.mark.long
def test_a_store_of_format_1_is_restored(namespace):
    vault = ClaimVault().open_in(namespace, readOnly=True)
    test_format_1.unpack(vault.folder)
    copy = Cluster(namespace)
    copy.pilotage("restore", "shop", "--from", "prod/shop", "--time", test_format_1.MOMENT)
    assert keys(copy, "shop.t") == {1, 2}
