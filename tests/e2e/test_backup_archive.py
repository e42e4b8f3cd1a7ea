"""The binlog archive through its troubles: a store that is away, and a primary with no history."""

import pytest

from pilotage.kube import kinds
from pilotage.lab import s3
from tests.e2e.harness import faults, kube
from tests.e2e.harness.backups import Vault
from tests.e2e.harness.kube import throughout, until
from tests.e2e.harness.mysql import Cluster
from tests.e2e.test_backup import archived, keys, next_second, window

pytestmark = pytest.mark.long


def test_binlogs_wait_for_a_failing_archive_and_a_replica_supplies_what_a_cloned_primary_lacks(namespace):
    vault = Vault().open_in(namespace)
    shop = Cluster(namespace).apply(
        binlogArchive={"store": "vault"}, config={"binlog_expire_logs_seconds": 1}
    )
    vault.back_up(shop.wait_healthy(), "first")
    until(lambda: window(shop).get("earliest"), "a window")
    kube.patch(kinds.SECRET, namespace, s3.SECRET, {"stringData": {"AWS_SECRET_ACCESS_KEY": "wrong"}})
    until(lambda: shop.condition("Archiving").get("reason") == "ArchiveFailing", "the condition")
    assert "refuses the credentials" in shop.condition("Archiving")["message"]

    def binlogs(name):
        return [row[0] for row in shop.query(name, "SHOW BINARY LOGS")]

    old, heir = shop.primary, shop.replicas[0]
    shop.query(old, "CREATE TABLE shop.t (id INT PRIMARY KEY)")
    shop.query(old, "INSERT INTO shop.t VALUES (1)")
    kept = binlogs(old)[-1]
    shop.query(old, "FLUSH BINARY LOGS")
    throughout(3, lambda: kept in binlogs(old), "a binlog was purged")
    shop.query(old, "FLUSH BINARY LOGS")  # When mysqld would purge.
    with faults.lose_volume(shop, heir):
        until(lambda: shop.report(heir).repaired_by == "clone" and shop.wait_healthy(), "the clone")
    shop.wait_healthy().pilotage("switchover", "shop", "--to", heir)
    shop.wait_healthy().query(heir, "INSERT INTO shop.t VALUES (2)")
    # The last segment has no DDL, and the one before has: mysqld tends to drop such a relay log.
    moment = next_second()
    shop.query(heir, "INSERT INTO shop.t VALUES (3)")
    assert kept in binlogs(old)

    vault.open_in(namespace)
    archived(shop)
    until(lambda: kept not in binlogs(old), "the archived binlog to be purged")
    assert shop.condition("Archiving")["reason"] == "Archived"
    copy = Cluster(namespace, "copy").apply(replicas=1, fromBackup={"name": "first", "time": moment})
    assert keys(copy.wait_healthy(300), "shop.t") == {1, 2}
