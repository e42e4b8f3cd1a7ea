"""A MySQL cluster that follows a server outside it, on one site."""

import json

import pymysql
import pytest

from pilotage.engines.mysql.ledger import Ledger
from pilotage.engines.mysql.login import Login
from pilotage.install.deployment import RESTRICTED
from pilotage.kube import kinds
from tests.e2e.harness import backups, faults, kube
from tests.e2e.harness.kube import until
from tests.e2e.harness.mysql import Cluster, ask
from tests.e2e.test_backup import keys

pytestmark = pytest.mark.long
PASSWORD = 'it\'s "a" pass\\wörd'
MOVER = [{"database": "*", "privileges": ["REPLICATION SLAVE", "REPLICATION CLIENT", "BACKUP_ADMIN"]}]
DUMP = "mysqldump --no-defaults -uroot -S/tmp/s --single-transaction --databases shop"
PLAIN = """
mysqld --no-defaults --datadir=/tmp/d --initialize-insecure
cat >/tmp/init.sql <<'SQL'
CREATE USER mover IDENTIFIED BY 'it''s "a" pass\\\\wörd';
GRANT REPLICATION SLAVE, REPLICATION CLIENT, BACKUP_ADMIN ON *.* TO mover;
CREATE USER owner IDENTIFIED BY 'owner';
GRANT ALL ON *.* TO owner;
CREATE DATABASE shop;
SQL
exec mysqld --no-defaults --datadir=/tmp/d --socket=/tmp/s --gtid-mode=ON --enforce-gtid-consistency \\
  --plugin-load=mysql_clone.so --init-file=/tmp/init.sql --secure-file-priv=NULL \\
  --character-set-server=utf8mb4 --collation-server=utf8mb4_unicode_ci
"""


class Plain(Login):
    """A mysqld outside Pilotage, with a certificate that it made itself."""

    tls = None


def plain_mysqld(namespace):
    container = {
        "name": "mysql",
        "image": "mysql:8.4.2",
        "command": ["sh", "-ec", PLAIN],
        "readinessProbe": {"tcpSocket": {"port": 3306}, "periodSeconds": 1},
        "securityContext": RESTRICTED | {"readOnlyRootFilesystem": False},
    }
    backups.apply(namespace, "Pod", "plain", spec={"containers": [container]})
    kube.kubectl("-n", namespace, "wait", "pod/plain", "--for=condition=Ready", "--timeout=180s")
    return kube.get(kinds.POD, namespace, "plain")["status"]["podIP"]


def test_a_plain_mysqld_is_followed_and_the_follower_promoted_with_every_row(namespace):
    address = plain_mysqld(namespace)
    owner = Plain(host=address, port=3306, username="owner", password="owner")
    backups.apply(namespace, "Secret", "mover", stringData={"username": "mover", "password": "wrong"})
    with Ledger(owner, writers=2, pause=0.02, database="shop") as ledger:
        shop = Cluster(namespace).apply(
            replicaOf={"host": address, "credentialsSecret": "mover", "verify": "None"}
        )
        assert "Access denied" in shop.wait_for("SeedFailed")
        kube.patch(kinds.SECRET, namespace, "mover", {"stringData": {"password": PASSWORD}})
        until(
            lambda: shop.condition("Healthy").get("status") == "True", lambda: shop.condition("Healthy"), 300
        )
        assert shop.status["replication"]["role"] == "Following"
        with (
            pytest.raises(pymysql.OperationalError, match="read-only"),
            owner.connect(address=shop.address(shop.primary)) as link,
        ):
            ask(link, "CREATE DATABASE no")
        shop.change(replicaOf=None)
        ledger.wait_for_writes()
        until(lambda: shop.condition("Healthy").get("status") == "True", "Healthy")
        assert shop.status["replication"]["role"] == "Following"
    with owner.connect() as link:
        ask(link, "SET GLOBAL super_read_only=ON")
    said = shop.pilotage("promote", "shop").stdout
    assert "all that it holds is here" in said
    assert {key for key, _ in ledger.acknowledged} == keys(shop.wait_healthy(), ledger.table)
    with shop.ledger():
        assert shop.status["replication"] | {"address": ""} == {"role": "Writable", "epoch": 1, "address": ""}
    assert "follows no source" in shop.pilotage("promote", "shop", check=False).stderr
    assert not any(PASSWORD in shop.log(name) for name in shop.pods())


def test_a_follower_goes_on_through_failovers_on_both_sides_with_no_clone(namespace):
    shop = Cluster(namespace)
    users = [*shop.apply().resource["spec"]["users"], {"name": "mover", "grants": MOVER}]
    secret = f"{shop.change(users=users).wait_healthy().base}-user-mover"
    source = {"host": f"{shop.base}-primary", "credentialsSecret": secret, "caSecret": secret}
    copy = Cluster(namespace, "copy").apply(replicaOf=source)

    def linked():
        until(
            lambda: copy.condition("Healthy").get("status") == "True", lambda: copy.condition("Healthy"), 300
        )

    linked()
    with Ledger(shop.login(), pause=0.03, database="shop") as ledger:
        for cluster in (shop, copy, shop, copy, shop):
            epoch = cluster.record.epoch
            with faults.crash(cluster, cluster.primary):
                cluster.wait_for_election(epoch)
            ledger.wait_for_writes()
            until(
                lambda c=cluster, e=epoch: all(
                    c.report(n).epoch > e and c.pilot(n).get("healthy") for n in c.pods()
                ),
                "all",
            )
            shop.wait_healthy()
            linked()
        copy.pilotage("switchover", "copy")
        linked()
    said = json.loads(copy.pilotage("promote", "copy", "-ojson").stdout)["status"]["message"]
    assert "all that it holds is here. It still takes writes" in said
    assert keys(copy.wait_healthy(), ledger.table) == keys(shop, ledger.table)
    copy.assert_members_agree()
    assert sum(copy.log(name).count("INFO Clone ") for name in copy.pods()) == 2  # Its replicas' first.


def test_a_follower_is_seeded_by_hand_as_the_manual_says(namespace):
    address = plain_mysqld(namespace)
    owner = Plain(host=address, port=3306, username="owner", password="owner")
    backups.apply(namespace, "Secret", "mover", stringData={"username": "mover", "password": PASSWORD})
    shop = Cluster(namespace).apply(replicas=1).wait_healthy()
    with Ledger(owner, writers=1, pause=0.05, database="shop") as ledger:
        dump = shop.kubectl("exec", "plain", "--", *DUMP.split()).stdout
        ((uuid,),) = ask(owner.connect(), "SELECT @@server_uuid")
        broken = shop.pilotage("import", "shop", "--seed", "-f-", stdin=f"{dump}DO missing;", check=False)
        assert "Unknown column 'missing'" in broken.stderr
        shop.pilotage("import", "shop", "-f-", stdin=dump)
        assert uuid not in str(shop.executed(shop.primary))
        shop.pilotage("import", "shop", "--seed", "-f-", stdin=dump)
        assert uuid in shop.variable(shop.primary, "gtid_purged")
        epoch = shop.record.epoch
        with faults.crash(shop, shop.primary):
            shop.wait_for_election(epoch)
        source = {"host": address, "credentialsSecret": "mover", "seed": "Manual", "verify": "None"}
        shop.change(replicaOf=source, replicas=2)
        until(
            lambda: shop.condition("Healthy").get("status") == "True", lambda: shop.condition("Healthy"), 200
        )
    shop.pilotage("promote", "shop")
    assert keys(shop, ledger.table) == {key for key, _ in ledger.acknowledged}
    shop.assert_members_agree()


def test_a_follower_is_seeded_from_a_backup(namespace):
    vault, shop = backups.Vault().open_in(namespace), Cluster(namespace)
    shop.apply(replicas=1, users=[{"name": "mover", "grants": MOVER}]).wait_healthy()
    shop.query(shop.primary, "CREATE TABLE shop.t AS SELECT 1 AS id")
    vault.back_up(shop, "seed")
    shop.query(shop.primary, "INSERT INTO shop.t VALUES (2)")
    source = {
        "host": f"{shop.base}-primary",
        "credentialsSecret": f"{shop.base}-user-mover",
        "caSecret": f"{shop.base}-user-mover",
        "seed": "Backup",
    }
    copy = Cluster(namespace, "copy").apply(replicas=1, fromBackup={"name": "seed"}, replicaOf=source)
    until(lambda: copy.condition("Healthy").get("status") == "True", lambda: copy.condition("Healthy"), 200)
    copy.pilotage("promote", "copy")
    assert keys(copy.wait_healthy(), "shop.t") == {1, 2}


def test_a_dump_that_was_loaded_without_its_gtids_is_not_followed(namespace):
    address = plain_mysqld(namespace)
    backups.apply(namespace, "Secret", "mover", stringData={"username": "mover", "password": PASSWORD})
    shop = Cluster(namespace).apply(replicas=1).wait_healthy()
    with Plain(host=address, port=3306, username="owner", password="owner").connect() as link:
        ask(link, "CREATE TABLE IF NOT EXISTS shop.t (a INT)")
        ask(link, "INSERT INTO shop.t VALUES (1)")
    dump = shop.kubectl("exec", "plain", "--", *DUMP.split()).stdout
    assert "`pilotage import`" in shop.pilotage("connect", "shop", stdin=dump, check=False).stderr
    assert "see --seed" in shop.pilotage("import", "shop", "-f-", stdin=dump).stderr
    shop.change(replicaOf={"host": address, "credentialsSecret": "mover", "seed": "Manual", "verify": "None"})
    assert "pilotage import --seed" in shop.wait_for("Diverged")
    assert shop.query(shop.primary, "SELECT a FROM shop.t") == [(1,)]
