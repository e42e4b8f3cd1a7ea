"""A MySQL cluster that the last release made is taken over, and rolled, by today's code."""

import dataclasses
import json

import pymysql
import pytest

from pilotage.api.backup import BACKUP, SCHEDULED_BY
from pilotage.engines.mysql import heartbeat
from tests.e2e.harness import backups, faults, kube, upgrade
from tests.e2e.harness.backups import Vault
from tests.e2e.harness.kube import until
from tests.e2e.harness.mysql import Cluster, ask
from tests.formats.take_mysql import FOLDER as SAMPLES

DATABASES = [{"name": "shop"}, {"name": "shop_eu"}, {"name": "shopxeu"}]
USERS = [
    {"name": "app", "grants": [{"database": "shop", "privileges": ["ALL"]}]},
    {"name": "europe", "grants": [{"database": "shop_eu", "privileges": ["ALL"]}]},
]
PASSWORD = "made by hand"
BY_HAND = (
    f"CREATE USER dba IDENTIFIED BY '{PASSWORD}'",
    "GRANT SUPER, SELECT ON *.* TO dba",
    r"GRANT INSERT ON `shop\_eu`.* TO dba",
    "CREATE TABLE shop_eu.t (id SERIAL PRIMARY KEY)",
    "CREATE TABLE shopxeu.t (id SERIAL PRIMARY KEY)",
    "CREATE TABLE shop_eu.runs (id SERIAL PRIMARY KEY, event VARCHAR(8))",
    "CREATE EVENT shop_eu.wanted ON SCHEDULE EVERY 1 SECOND DO INSERT INTO shop_eu.runs VALUES (NULL, 'wanted')",
    "CREATE EVENT shop_eu.unwanted ON SCHEDULE EVERY 1 SECOND DISABLE "
    "DO INSERT INTO shop_eu.runs VALUES (NULL, 'unwanted')",
)


@pytest.fixture(scope="module")
def home():
    with kube.namespace() as name:
        yield name


@pytest.fixture(scope="module")
def vault():
    return Vault()


@pytest.fixture(scope="module")
def upgraded(home, vault):
    """The cluster after its roll, in which no write was lost and no member was cloned."""
    shop = Cluster(home)
    with upgrade.released_operator():
        vault.open_in(home)
        shop.apply(databases=DATABASES, users=USERS).wait_healthy()
        with shop.login("admin").connect() as connection:
            for statement in BY_HAND:
                ask(connection, statement)
        vault.back_up(shop, "released")
        pods, epoch = shop.pod_uids(), shop.record.epoch
        servers = {name: shop.mysqld(name) for name in pods}
        # A clone replaces the data directory, and these with it.
        witnesses = [shop.volume(name) / "data/witness" for name in pods]
        for witness in witnesses:
            witness.touch()

    upgrade.wait_until_taken_over(shop)
    vault.encrypt(home)
    vault.begin(shop, "encrypted")
    until(lambda: "too old to encrypt" in vault.status(shop, "encrypted").get("message", ""), "the reason")
    with shop.ledger(pause=0.05) as ledger:
        assert (shop.pod_uids(), shop.record.epoch) == (pods, epoch)
        assert {name: shop.mysqld(name) for name in pods} == servers
        released = shop.primary
        for name in shop.replicas:
            upgrade.renew(shop, name)
        assert upgrade.released_members(shop) == {shop.primary} == {released}
        fail_over(shop, ledger)  # From a released primary, with new replicas.
        lead(shop, min(pods.keys() - {released}) if shop.primary == released else shop.primary)
        fail_over(shop, ledger)  # From a new primary, with a released replica.
        lead(shop, released)
        ledger.wait_for_writes()
        assert shop.pod_uids()[released] == pods[released]
        upgrade.renew(shop, released)
    assert all(witness.exists() for witness in witnesses)
    assert vault.ended(shop, "encrypted").get("encryptedTo")
    return shop


@pytest.fixture(scope="module")
def restored(upgraded):
    """A cluster that today's code makes from the release's backup, in a store that also has today's format."""
    copy = Cluster(upgraded.namespace, "copy")
    copy.apply(replicas=1, databases=DATABASES, users=USERS, fromBackup={"name": "released"})
    return copy.wait_healthy(300)


@pytest.fixture(params=["upgraded", "restored"])
def cluster(request):
    return request.getfixturevalue(request.param)


def fail_over(shop, ledger):
    epoch = shop.record.epoch
    with faults.crash(shop, shop.primary):
        shop.wait_for_election(epoch)
    ledger.wait_for_writes()
    shop.wait_healthy()


def lead(shop, name):
    if shop.primary != name:
        shop.pilotage("switchover", shop.name, "--to", name)
    assert shop.wait_healthy().primary == name


def dba(cluster):
    return dataclasses.replace(cluster.login("admin"), username="dba", password=PASSWORD)


def test_grants_give_what_they_gave(cluster):
    for login in (cluster.login("user-europe"), dba(cluster)):
        with login.connect() as connection:
            ask(connection, "INSERT INTO shop_eu.t VALUES ()")
            with pytest.raises(pymysql.OperationalError, match="denied"):
                ask(connection, "INSERT INTO shopxeu.t VALUES ()")


def test_no_account_can_bypass_the_binlog(cluster):
    for login in (cluster.login("admin"), dba(cluster)):
        with login.connect() as connection, pytest.raises(pymysql.OperationalError, match="Access denied"):
            ask(connection, "SET sql_log_bin=0")


def test_every_member_has_time_zones(cluster):
    berlin = "SELECT HOUR(CONVERT_TZ('2024-07-01 12:00', 'UTC', 'Europe/Berlin'))"
    until(lambda: all(cluster.query(name, berlin) == [(14,)] for name in cluster.pods()), "time zones", 30)


def test_events_in_the_releases_backup_of_a_replica_stay_off_and_are_named(restored):
    """A replica's copy does not say which were enabled, and the release kept no record of that."""
    until(lambda: "shop_eu.wanted stays off" in restored.log(restored.primary), "a warning", 30)
    statuses = "SELECT DISTINCT STATUS FROM information_schema.EVENTS"
    assert restored.query(restored.primary, statuses) == [("REPLICA_SIDE_DISABLED",)]


def test_both_formats_are_verified_and_both_expire(upgraded, restored, vault):
    home = upgraded.namespace
    code, verdict = vault.verify(home)
    assert (code, len(verdict["backups"])) == (0, 2)
    last = vault.back_up(upgraded, "last")["id"]
    upgraded.kubectl("label", "databasebackups", "--all", f"{SCHEDULED_BY}=rarely")
    spec = {"cluster": {"kind": "MySQLCluster", "name": "shop"}, "store": "vault", "schedule": "0 0 29 2 *"}
    backups.apply(home, "BackupSchedule", "rarely", spec=spec | {"retention": {"maxAge": "1s"}})
    until(lambda: len(kube.items(BACKUP, home)) == 1, lambda: kube.items(BACKUP, home))
    assert {key.split("/")[5] for key in vault.files(upgraded) if "/backups/" in key} == {last}
    code, verdict = vault.verify(home)
    assert (code, len(verdict["backups"])) == (0, 1)


def test_only_the_enabled_event_runs(upgraded):
    def runs():
        return dict(
            upgraded.query(upgraded.primary, "SELECT event, COUNT(*) FROM shop_eu.runs GROUP BY event")
        )

    before = runs().get("wanted", 0)
    until(lambda: runs().get("wanted", 0) >= before + 2, "the enabled event to run", 30)
    assert "unwanted" not in runs()


def test_tls_is_still_not_required(upgraded):
    login = upgraded.login()
    with login.connect():  # For the server to cache the password, which it then takes without TLS.
        pass
    plain = pymysql.connect(host=login.host, user=login.username, password=login.password, ssl_disabled=True)
    with plain:
        assert ask(plain, "SHOW SESSION STATUS LIKE 'Ssl_cipher'") == [("Ssl_cipher", "")]


def test_no_more_tagged_gtids_are_written(upgraded):
    primary = upgraded.primary
    uuid = upgraded.variable(primary, "server_uuid")
    before = upgraded.executed(primary)
    assert any(tag for _, tag in before.parts)

    def later():
        executed = upgraded.executed(primary)
        return heartbeat.latest(executed, uuid) >= heartbeat.latest(before, uuid) + 2 and executed

    assert not any(tag for _, tag in (until(later, "two heartbeats") - before).parts)


def test_the_json_of_status_keeps_its_fields(upgraded):
    for sample, words, rows in (("status", [upgraded.name], "members"), ("status-list", [], "items")):
        old = json.loads((SAMPLES / f"{sample}.json").read_text())
        new = json.loads(upgraded.pilotage("status", *words, "-ojson").stdout)
        assert old.keys() <= new.keys()
        assert {key: type(value) for key, value in old[rows][0].items()}.items() <= {
            key: type(value) for key, value in new[rows][0].items()
        }.items()
