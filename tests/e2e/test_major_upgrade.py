"""A MySQL cluster goes from 8.4 to 9.6 under writes, and all that keeps its promise works there."""

import pytest

from pilotage.engines.mysql.ledger import Ledger
from tests.e2e import test_traps
from tests.e2e.harness import faults, kube
from tests.e2e.harness.backups import Vault
from tests.e2e.harness.kube import until
from tests.e2e.harness.mysql import Cluster
from tests.e2e.test_backup import archived, keys, next_second

pytestmark = pytest.mark.long
VERSION = "9.6.0"


@pytest.fixture(scope="module")
def vault():
    return Vault()


@pytest.fixture(scope="module")
def made_on_8_4(vault):
    with kube.namespace() as namespace:
        vault.open_in(namespace)
        shop = Cluster(namespace).apply(binlogArchive={"store": vault.name}).wait_healthy()
        assert {version[:4] for version in versions(shop)} == {"8.4."}
        vault.back_up(shop, "before")
        yield shop


@pytest.fixture
def upgraded(made_on_8_4):
    return made_on_8_4.change(version=VERSION).wait_healthy(400)


def versions(cluster):
    return {cluster.variable(name, "version") for name in cluster.pods()}


def test_the_upgrade_loses_no_write_and_moves_the_primary_once(made_on_8_4):
    shop, epoch = made_on_8_4, made_on_8_4.record.epoch
    with shop.ledger(pause=0.05):
        shop.change(version=VERSION).wait_healthy(400)
    assert versions(shop) == {shop.status["version"]} == {VERSION}
    assert shop.record.epoch == epoch + 1
    assert not any("INFO Clone " in shop.log(name) for name in shop.pods())


def test_it_fails_over_and_the_old_primary_rejoins_with_no_clone(upgraded):
    old, epoch = upgraded.primary, upgraded.record.epoch
    with upgraded.ledger(pause=0.05), faults.crash(upgraded, old):
        upgraded.wait_for_election(epoch)
    assert "INFO Clone " not in upgraded.log(old)


def test_a_commit_that_nobody_acknowledged_is_cut_from_the_binlog(upgraded):
    upgraded.query(upgraded.primary, "CREATE TABLE shop.t (id INT PRIMARY KEY, filler LONGBLOB)")
    test_traps.test_a_deposed_primary_with_a_waiting_commit_is_killed_and_rewinds(upgraded.wait_healthy())


def test_a_member_is_cloned(upgraded):
    name = upgraded.replicas[0]
    with upgraded.ledger(pause=0.05), faults.lose_volume(upgraded, name):
        until(lambda: "INFO Clone " in upgraded.log(name), "the clone")


@pytest.mark.parametrize("backup", ["after", "before"])
def test_a_moment_is_restored_from_a_backup_of_either_version(upgraded, vault, backup):
    if backup == "after":
        vault.back_up(upgraded, backup)
    with Ledger(upgraded.login(), pause=0.05, database="shop") as ledger:
        ledger.wait_for_writes()
    promised, moment = keys(upgraded, ledger.table), next_second()
    upgraded.query(upgraded.primary, f"DELETE FROM {ledger.table}")
    archived(upgraded)
    copy = Cluster(upgraded.namespace, backup)
    copy.apply(replicas=1, version=VERSION, fromBackup={"name": backup, "time": moment})
    assert keys(copy.wait_healthy(300), ledger.table) == promised != set()
    assert versions(copy) == {VERSION}


def test_a_new_cluster_starts_on_it(namespace):
    shop = Cluster(namespace).apply(replicas=1, version=VERSION).wait_healthy()
    with shop.ledger():
        assert versions(shop) == {VERSION}
