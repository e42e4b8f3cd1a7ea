"""What real servers make of Pilotage's defaults, and of a source that is verified and filtered."""

import contextlib
import dataclasses
import json

import pymysql
import pytest

from pilotage.engines.mysql import settings
from tests.e2e.harness import backups, faults, upgrade
from tests.e2e.harness.kube import until
from tests.e2e.harness.mysql import Cluster, ask
from tests.e2e.test_following import MOVER, PASSWORD, Plain, plain_mysqld

MIB = 2**20


def reader(cluster):
    """The member that answers on the read Service, if any."""
    login = dataclasses.replace(cluster.login(), host=f"{cluster.base}-replicas.{cluster.namespace}.svc")
    try:
        with login.connect(connect_timeout=1, timeout=2) as connection:
            return ask(connection, "SELECT @@hostname")[0][0]
    except (pymysql.OperationalError, OSError):
        return None


def linked(cluster):
    until(
        lambda: cluster.condition("Healthy").get("status") == "True",
        lambda: cluster.condition("Healthy"),
        200,
    )
    return cluster.condition("Healthy")["message"]


def test_an_application_can_create_triggers_but_no_table_that_loses_rows(shop):
    with shop.login().connect() as app:
        ask(app, "CREATE TABLE shop.doubled (n INT PRIMARY KEY)")
        ask(app, "CREATE FUNCTION shop.twice(n INT) RETURNS INT RETURN 2 * n")
        ask(app, "CREATE TRIGGER shop.d BEFORE INSERT ON shop.doubled FOR EACH ROW SET NEW.n = twice(NEW.n)")
        ask(app, "INSERT INTO shop.doubled VALUES (21)")
        assert ask(app, "SELECT n FROM shop.doubled") == [(42,)]
        for engine, support, _, transactions, *_ in ask(app, "SHOW ENGINES"):
            if support == "YES" and transactions == "NO" and engine != "PERFORMANCE_SCHEMA":
                with pytest.raises(pymysql.OperationalError, match="is disabled"):
                    ask(app, f"CREATE TABLE shop.lossy (n INT NOT NULL) ENGINE={engine}")


def test_the_server_has_the_values_that_are_said_to_be_enforced(shop):
    variables = dict(shop.query(shop.primary, "SHOW GLOBAL VARIABLES"))
    enforced = {name: value for name, value in settings.ENFORCED.items() if name != "mysqlx"}  # No variable.
    assert {name: variables[name] for name in enforced} == enforced


def test_a_new_cluster_refuses_clients_without_tls(shop):
    login = shop.login()
    with pytest.raises(pymysql.OperationalError, match="insecure transport"):
        pymysql.connect(host=login.host, user="app", password=login.password, ssl_disabled=True)


def test_show_replicas_gives_addresses_that_a_tool_can_use(shop):
    found = []
    for _, host, port, *_ in shop.query(shop.primary, "SHOW REPLICAS"):
        with dataclasses.replace(shop.login(), host=host, port=port).connect() as connection:
            found += ask(connection, "SELECT @@hostname")[0]
    assert sorted(found) == sorted(shop.replicas)


def test_the_slow_log_reaches_the_pods_log(shop):
    with shop.connect(shop.primary) as connection:
        ask(connection, "SET long_query_time=0")
        ask(connection, "CREATE USER slow IDENTIFIED BY 'hunter2'")
        ask(connection, "DROP USER slow")
    until(lambda: "DROP USER slow;" in shop.log(shop.primary), "the entry")
    log = shop.log(shop.primary)
    assert "CREATE USER 'slow'" in log and "hunter2" not in log
    assert not list(shop.volume(shop.primary).rglob("*slow.log"))


@pytest.mark.long
def test_the_primary_answers_reads_while_no_replica_is_fit(shop):
    until(lambda: reader(shop) in shop.replicas, "a replica to answer")
    with shop.login().connect() as app, contextlib.ExitStack() as locks:
        ask(app, "CREATE TABLE shop.locked (n INT PRIMARY KEY)")
        created = str(shop.executed(shop.primary))
        # The replicas must lag yet acknowledge. If they stopped, the primary would refuse readers too.
        for name in shop.replicas:
            connection = locks.enter_context(shop.connect(name))
            assert ask(connection, "SELECT WAIT_FOR_EXECUTED_GTID_SET(%s, 25)", created) == [(0,)]
            ask(connection, "LOCK TABLES shop.locked READ")
        ask(app, "INSERT INTO shop.locked VALUES (1)")
        until(lambda: all(reader(shop) == shop.primary for _ in range(10)), "the primary alone to answer")
        ask(app, "INSERT INTO shop.locked VALUES (2)")
        assert [shop.query(name, "SELECT n FROM shop.locked") for name in shop.replicas] == [[], []]
    until(lambda: reader(shop) in shop.replicas, "a replica to answer again")


@pytest.mark.long
def test_a_member_is_cloned_while_the_primary_still_has_another_character_set(namespace):
    shop = Cluster(namespace).apply(replicas=1).wait_healthy()
    config = {
        "character_set_server": "latin1",
        "collation_server": "latin1_bin",
        "character_set_filesystem": "utf8mb4",
    }
    shop.change(replicas=2, config=config).wait_healthy()
    for name in (shop.primary, *shop.replicas):
        assert {variable: shop.variable(name, variable) for variable in config} == config


@pytest.mark.long
@pytest.mark.parametrize("version", ["8.4", "9.6.0"])
def test_one_member_is_sized_from_its_pod_and_answers_reads(namespace, version):
    resources = {"limits": {"memory": "8Gi"}, "requests": {"memory": "256Mi"}}
    config = {"long_query_time": 0, "binlog_format": "row", "sync_binlog": 1, "skip_name_resolve": True}
    one = Cluster(namespace).apply(version=version, replicas=1, resources=resources, config=config)
    name = one.wait_healthy().primary
    sized = "innodb_buffer_pool_size", "innodb_buffer_pool_instances", "temptable_max_ram"
    assert [one.variable(name, variable) for variable in sized] == [5632 * MIB, 4, 512 * MIB]
    until(lambda: reader(one) == name, "the member to answer")
    until(lambda: "SELECT @@hostname;" in one.log(name), "the slow log")
    assert "User@Host: pilotage_pilot" not in one.log(name)

    pods = one.pod_uids()
    io = {"innodb_io_capacity": 30_000, "innodb_io_capacity_max": 40_000}  # The first needs the second.
    one.change(config={"innodb_buffer_pool_size": "1152M", **io}).wait_healthy()
    until(lambda: one.variable(name, "innodb_buffer_pool_size") == 1152 * MIB, "the pool to shrink")
    assert {variable: one.variable(name, variable) for variable in io} == io
    assert one.pod_uids() == pods

    one.change(config={"innodb_buffer_pool_size": "640M"})  # Under 1 GiB, several instances must become one.
    until(lambda: one.pod_uids() != pods, "a restart")
    assert one.wait_healthy().variable(name, "innodb_buffer_pool_size") == 640 * MIB


@pytest.mark.long
def test_a_source_is_verified_and_filtered_through_a_failover(namespace):
    shop = Cluster(namespace).apply(replicas=1, users=[{"name": "mover", "grants": MOVER}])
    secret = f"{shop.base}-user-mover"
    address = until(lambda: shop.status.get("replication", {}).get("address"), "an address")
    source = {"host": address, "credentialsSecret": secret}
    source |= {"ignoreDatabases": ["a_b"], "ignoreTables": ["shop.old*"]}
    copy = Cluster(namespace, "copy").apply(replicaOf=source)
    shop.wait_healthy()

    def refused(cause):
        until(
            lambda: cause in copy.condition("Healthy").get("message", ""), lambda: copy.condition("Healthy")
        )
        logins = "SELECT * FROM performance_schema.users WHERE USER = 'mover'"
        assert not shop.query(shop.primary, logins)

    refused("cannot be verified")
    copy.change(replicaOf={"caSecret": secret, "verify": "Identity"})
    refused("IP address mismatch")
    copy.change(replicaOf={"host": f"{shop.base}-primary", "verify": None})
    linked(copy)

    for turn in ("before", "after"):
        with shop.connect(shop.primary) as connection:
            for statement in (
                "CREATE DATABASE IF NOT EXISTS a_b",
                "CREATE DATABASE IF NOT EXISTS axb",
                "USE a_b",
                f"CREATE PROCEDURE p_{turn}() SELECT 1",
                *(f"CREATE TABLE {prefix}_{turn} AS SELECT 1 n" for prefix in ("t", "shop.old", "axb.t")),
            ):
                ask(connection, statement)
        ((uuid,),) = shop.query(shop.primary, "SELECT @@server_uuid")
        written = shop.executed(shop.primary).parts[uuid, ""]
        for name in copy.pods():
            until(lambda n=name, w=written, u=uuid: copy.executed(n).parts[u, ""] == w, "whole GTID sets")
            tables = f"SELECT TABLE_SCHEMA FROM information_schema.TABLES WHERE TABLE_NAME LIKE '%{turn}'"
            assert copy.query(name, f"{tables} AND TABLE_SCHEMA != 'performance_schema'") == [("axb",)]
            assert not copy.query(name, "SHOW DATABASES LIKE 'a\\_b'")
        checked = "SELECT SSL_VERIFY_SERVER_CERTIFICATE FROM performance_schema.replication_connection_configuration"
        assert copy.query(copy.primary, f"{checked} WHERE CHANNEL_NAME = 'source'") == [("YES",)]
        if turn == "before":
            epoch = copy.record.epoch
            with faults.crash(copy, copy.primary):
                copy.wait_for_election(epoch)
            until(
                lambda e=epoch: all(
                    copy.report(n).epoch > e and copy.pilot(n).get("healthy") for n in copy.pods()
                ),
                "every member",
            )


@pytest.mark.long
def test_a_table_that_is_not_crash_safe_keeps_replicating_and_is_named_in_status(namespace):
    address = plain_mysqld(namespace)
    backups.apply(namespace, "Secret", "mover", stringData={"username": "mover", "password": PASSWORD})
    with Plain(host=address, port=3306, username="owner", password="owner").connect() as owner:
        ask(owner, "CREATE TABLE shop.c (n INT NOT NULL) ENGINE=CSV")
        source = {"host": address, "credentialsSecret": "mover", "verify": "None"}
        shop = Cluster(namespace).apply(replicas=2, replicaOf=source)
        until(lambda: "shop.c (CSV)" in linked(shop), "the table to be named")
        assert shop.condition("CrashSafe")["reason"] == "UnsafeTables"
        ask(owner, "INSERT INTO shop.c VALUES (1)")
        until(lambda: shop.query(shop.replicas[0], "SELECT n FROM shop.c") == [(1,)], "the row")
        ask(owner, "ALTER TABLE shop.c ENGINE=InnoDB")
    until(lambda: not shop.condition("CrashSafe"), "the table to be safe")


@pytest.mark.long
def test_clusters_of_the_last_release_keep_what_they_have(namespace):
    shop, copy, secret = Cluster(namespace), Cluster(namespace, "copy"), "shop-mysql-user-mover"
    spec = {"version": "8.4", "replicas": 1, "storage": {"size": "1Gi"}}
    spec |= {"users": [{"name": "mover", "grants": MOVER}]}
    with upgrade.released_operator():
        shop.apply(**spec).wait_healthy()
        copy.apply(replicas=1, replicaOf={"host": "shop-mysql-primary", "credentialsSecret": secret})
        linked(copy)
        pods = shop.pod_uids(), copy.pod_uids()
    upgrade.wait_until_taken_over(shop)
    until(lambda: "goes to shop-mysql-primary unverified" in linked(copy), "the upgrade step")
    manifest = {key: shop.resource[key] for key in ("apiVersion", "kind")} | {"metadata": {"name": "shop"}}
    shop.kubectl("replace", "-f-", stdin=json.dumps(manifest | {"spec": spec}))
    assert "required" not in shop.wait_healthy().resource["spec"].get("tls", {})
    assert not shop.variable(shop.primary, "require_secure_transport")
    assert (shop.pod_uids(), copy.pod_uids()) == pods

    copy.change(replicaOf={"caSecret": secret, "verify": "Identity"})
    assert "verify" not in linked(copy) and not upgrade.released_members(copy)

    shop.kubectl("delete", "mysqlcluster/shop", "--cascade=foreground")
    shop.apply(**spec).wait_healthy()
    assert not shop.variable(shop.primary, "require_secure_transport")
    shop.query(shop.primary, "CREATE DATABASE later")
    until(lambda: copy.query(copy.primary, "SHOW DATABASES LIKE 'later'"), "the copy to follow")
