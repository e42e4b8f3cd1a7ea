"""MySQL's backups are private, share their pieces, need no room, and are proven by verify and by restore tests."""

import dataclasses
import threading

import pyrage
import pytest

from pilotage.api import mysql
from pilotage.api.backup import SCHEDULE
from pilotage.backup.repository import documents
from pilotage.backup.repository.encryption import Keys
from pilotage.backup.repository.repository import Part
from pilotage.kube import kinds
from tests.e2e.harness import backups, disks, kube, prometheus
from tests.e2e.harness.backups import ClaimVault, Vault
from tests.e2e.harness.kube import until
from tests.e2e.harness.mysql import Cluster, ask, fill
from tests.e2e.test_backup import archived

POD = "shop-mysql-0"
APPLICATION = (
    "CREATE TABLE shop.patients (id INT PRIMARY KEY, name TEXT, seen INT DEFAULT 0)",
    "INSERT INTO shop.patients (id, name) VALUES (1, 'Rumpelstiltskin')",
    "CREATE VIEW shop.names AS SELECT name FROM shop.patients",
    "CREATE TRIGGER shop.upper BEFORE INSERT ON shop.patients FOR EACH ROW SET NEW.name = UPPER(NEW.name)",
    "CREATE EVENT shop.tick ON SCHEDULE EVERY 1 SECOND DO UPDATE shop.patients SET seen = seen + 1 WHERE id = 9",
    "CREATE USER clerk IDENTIFIED BY 'by-hand'",
    "GRANT SELECT, INSERT ON shop.* TO clerk",
)


def as_admin(cluster, *statements):
    with cluster.connect(cluster.primary, "admin", 120) as connection:
        return [ask(connection, statement) for statement in statements][-1]


def test_one_manifest_starts_empty_and_after_a_disaster_restores_all_from_an_encrypted_store(namespace):
    vault, shop = Vault(), Cluster(namespace)
    manifest = {
        "replicas": 1,
        "deletionPolicy": "Delete",
        "binlogArchive": {"store": "vault"},
        "fromBackup": {"store": "vault", "orCreate": True},
    }
    first = vault.encrypt(namespace)
    vault.open_in(namespace, url="s3://absent/a")
    assert "cannot be used" in shop.apply(**manifest).wait_for("RestoreFailed")
    vault.open_in(namespace)
    assert "StoreEmpty" in shop.wait_healthy().events()
    as_admin(shop, *APPLICATION)
    old = vault.back_up(shop, "old")
    assert old["encryptedTo"] == str(pyrage.x25519.Identity.from_str(first).to_public())

    second = vault.encrypt(namespace, str(pyrage.x25519.Identity.generate()), first)
    assert vault.back_up(shop, "new")["encryptedTo"] != old["encryptedTo"]
    as_admin(shop, "INSERT INTO shop.patients (id, name) VALUES (2, 'only archived')")
    archived(shop)
    for key in vault.files(shop):
        content = vault.get(key)
        assert not content or content.startswith((b"age-encryption.org/v1", b'{"format":2,')), key
        assert b"patients" not in content + key.encode(), key
    code, verdict = vault.verify(namespace)
    assert (code, len(verdict["backups"]), verdict["damage"]) == (0, 2, [])
    shop.kubectl("delete", "mysqlcluster,databasebackups", "--all")

    vault.encrypt(namespace, first)
    assert "has the wrong key" in shop.apply(**manifest).wait_for("RestoreFailed")
    vault.encrypt(namespace, second, first)
    assert "Restored" in shop.wait_healthy().events()
    with dataclasses.replace(shop.login(), username="clerk", password="by-hand").connect() as clerk:
        ask(clerk, "INSERT INTO shop.patients (id, name) VALUES (9, 'new')")
        assert ask(clerk, "SELECT * FROM shop.names") == [("Rumpelstiltskin",), ("ONLY ARCHIVED",), ("NEW",)]
        until(lambda: ask(clerk, "SELECT seen FROM shop.patients WHERE id = 9")[0][0], "the event to run")


def scheduled(vault, shop, name):
    """Take a backup as the schedule would, and return its restore test once that has ended and is cleaned up."""
    result = vault.restore_test(shop, name, "yearly")
    until(
        lambda: (
            not shop.get(mysql.KIND, "shop-restore-test") and len(kube.items(kinds.POD, shop.namespace)) == 1
        ),
        "the throwaway cluster to go",
    )
    assert not shop.get(kinds.CLAIM, "data-shop-restore-test-mysql-0")
    print(name, result)
    return result


def piece_of_table(vault, shop, identity):
    """Return the key of a piece from the middle of shop.bulk, which the next backup shares."""
    files = vault.files(shop)
    [key] = [key for key in files if key.endswith(f"/parts/{POD}.json")]
    part = documents.decode(vault.get(key), Part, Keys("age", {"key": identity.encode()}), key)
    [table] = [file for file in part.files if file.path == "shop/bulk.ibd"]
    return next(key for key in files if key.endswith(table.pieces[4]))


def with_restore_tests(namespace):
    """Return a cluster of one member with a table, whose scheduled backups are tested by a query of it."""
    test = {"query": "SELECT COUNT(*) = 5000 FROM shop.bulk"}
    spec = {"cluster": {"kind": "MySQLCluster", "name": "shop"}, "store": "vault", "schedule": "0 0 29 2 *"}
    backups.apply(namespace, "BackupSchedule", "yearly", spec=spec | {"restoreTest": test})
    shop = Cluster(namespace).apply(replicas=1).wait_healthy()
    fill(shop, 5)
    shop.query(POD, "FLUSH TABLES shop.bulk FOR EXPORT")  # So that its file is the same in every backup.
    return shop


def test_a_restore_test_proves_a_backup(namespace):
    vault, shop = Vault().open_in(namespace), with_restore_tests(namespace)
    assert scheduled(vault, shop, "first")["phase"] == "Passed"
    until(lambda: shop.status.get("lastProvenBackup", {}).get("name") == "first", "lastProvenBackup")


@pytest.mark.long
@pytest.mark.parametrize("kind", [Vault, ClaimVault])
def test_a_flipped_byte_is_found_by_a_restore_test_and_by_verify_and_is_sent_again(namespace, tmp_path, kind):
    vault = kind()
    identity = vault.encrypt(namespace)
    shop = with_restore_tests(namespace)
    with prometheus.running(tmp_path, namespace) as server:
        assert scheduled(vault, shop, "first")["phase"] == "Passed"
        until(lambda: shop.status.get("lastProvenBackup", {}).get("name") == "first", "lastProvenBackup")
        proven = f'pilotage_cluster_last_proven_backup_timestamp_seconds{{namespace="{namespace}"}}'
        until(lambda: server.value(proven), "the metric")

        piece = piece_of_table(vault, shop, identity)
        content = bytearray(vault.get(piece))
        content[len(content) // 2] ^= 1
        vault.put(piece, content)
        result = scheduled(vault, shop, "second")
        assert (result["phase"], f"{piece} does not match" in result["message"]) == ("Failed", True)
        until(lambda: "PilotageRestoreTestFailed" in server.alerts(namespace, "firing"), "the alert")
        assert "restore test of second failed" in shop.get(SCHEDULE, "yearly")["status"]["message"]
        assert shop.status["lastProvenBackup"]["name"] == "first"

        vault.delete(
            *(key for key in vault.files(shop) if "/damaged/" in key)
        )  # So that verify's own mark counts.
        code, verdict = vault.verify(namespace)
        ids = [vault.status(shop, name)["id"] for name in ("first", "second")]
        assert (code, [(found["object"], found["backups"]) for found in verdict["damage"]]) == (
            1,
            [(piece, ids)],
        )

        assert scheduled(vault, shop, "third")["phase"] == "Passed"
        until(lambda: "PilotageRestoreTestFailed" not in server.alerts(namespace), "the alert to end")
        assert vault.verify(namespace, "first")[0] == 0
    if kind is Vault:
        shop.query(POD, "DELETE FROM shop.bulk LIMIT 1")
        assert "query returns 0" in scheduled(vault, shop, "fourth")["message"]
    [manifest] = [key for key in vault.files(shop) if key.endswith("-first/manifest.json")]
    vault.delete(manifest)
    code, verdict = vault.verify(namespace)
    assert (code, [found["object"] for found in verdict["damage"]]) == (1, [manifest])


def churn(shop, stop, rounds):
    """Create, change, rename, empty and drop tables, until told to stop."""
    while not stop.is_set():
        number = len(rounds)
        options = ("", "ROW_FORMAT=COMPRESSED")[number % 2]
        as_admin(
            shop,
            f"CREATE TABLE shop.t{number} (id INT PRIMARY KEY, body VARBINARY(1000)) {options}",
            f"INSERT INTO shop.t{number} SELECT id, body FROM shop.bulk LIMIT 100",
            f"RENAME TABLE shop.a TO shop.gone, shop.t{number} TO shop.a",
            "DROP TABLE shop.gone",
            f"CREATE TABLE shop.kept{number} (id INT PRIMARY KEY) {options}",
            f"INSERT INTO shop.kept{number} VALUES ({number})",
            f"DROP TABLE IF EXISTS shop.kept{(number - 5) % 10**6}",
            f"UPDATE shop.bulk SET body = REVERSE(body) WHERE id % 1000 = {number % 1000}",
        )
        rounds.append(number)


@pytest.mark.long
def test_a_volume_that_is_nine_tenths_full_is_backed_up_under_writes_and_ddl(namespace):
    vault, shop = Vault().open_in(namespace), Cluster(namespace)
    with disks.small(shop, "1Gi", POD) as small:
        shop.apply(replicas=1, storage={"size": "1Gi"}, binlogArchive={"store": "vault"}).wait_healthy()
        fill(shop, 150)
        as_admin(shop, "CREATE TABLE shop.a (id INT PRIMARY KEY)")
        small[POD].fill(90)
        stop, rounds = threading.Event(), []
        thread = threading.Thread(target=churn, args=(shop, stop, rounds))
        with shop.ledger() as ledger:
            thread.start()
            try:
                vault.back_up(shop, "busy")
                during = len(rounds)
            finally:
                stop.set()
                thread.join()
            print(
                f"{during} rounds of DDL; longest write gap {ledger.gap():.2f} s, errors {dict(ledger.errors)}"
            )
            assert (during > 1, dict(ledger.errors)) == (True, {})
        assert "goes to the volume first" not in shop.log(POD)
        archived(shop)
        tables = ", ".join(f"shop.{name}" for (name,) in shop.query(POD, "SHOW TABLES FROM shop"))
        expected = shop.query(POD, f"CHECKSUM TABLE {tables}")
        # The archive replays row by row from wherever the clone stands, so any wrong page or file shows.
        wanted = vault.source(shop, orCreate=True, check={"query": "SELECT COUNT(*) FROM shop.a"})
        copy = Cluster(namespace, "copy").apply(replicas=1, fromBackup=wanted).wait_healthy(300)
        assert copy.query(copy.primary, f"CHECKSUM TABLE {tables}") == expected
        kube.erase(namespace)


@pytest.mark.long
@pytest.mark.parametrize(
    ("spec", "streamed"),
    [
        ({"version": "9.6.0"}, True),
        ({"config": {"innodb_data_file_path": "ibdata1:12M;ibdata2:12M:autoextend"}}, False),
    ],
    ids=["9.6", "two-ibdata"],
)
def test_a_clone_goes_to_the_volume_only_if_it_cannot_be_streamed(namespace, spec, streamed):
    vault, shop = Vault().open_in(namespace), Cluster(namespace).apply(replicas=1, **spec).wait_healthy()
    fill(shop, 5)
    vault.back_up(shop, "one")
    assert ("goes to the volume first" not in shop.log(POD)) == streamed
    wanted = {"name": "one", "check": {"query": "SELECT COUNT(*) = 5000 FROM shop.bulk"}}
    copy = Cluster(namespace, "copy").apply(replicas=1, fromBackup=wanted, **spec).wait_healthy()
    assert copy.query(copy.primary, "CHECKSUM TABLE shop.bulk") == shop.query(POD, "CHECKSUM TABLE shop.bulk")
