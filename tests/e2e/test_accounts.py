"""What admin, the spec's users, imported definers and the superuser may do."""

import contextlib
import dataclasses
import re
from pathlib import Path

import pymysql
import pytest
from pymysql.constants import ER

from pilotage.engines.mysql import names
from tests.e2e.harness import faults
from tests.e2e.harness.kube import throughout, until
from tests.e2e.harness.mysql import ask

APP = {"name": "app", "grants": [{"database": "shop", "privileges": ["ALL"]}]}
DENIED = (ER.SPECIFIC_ACCESS_DENIED_ERROR, ER.TABLEACCESS_DENIED_ERROR, ER.DBACCESS_DENIED_ERROR)
UNSAFE = (
    "SET sql_log_bin=0",
    "SET GLOBAL gtid_purged='+00000000-0000-0000-0000-000000000001:1'",
    "SET GLOBAL sync_binlog=1",
    "SET GLOBAL offline_mode=OFF",
    "RESET BINARY LOGS AND GTIDS",
    "PURGE BINARY LOGS BEFORE '2000-01-01'",
    "STOP REPLICA",
    "ALTER INSTANCE ENABLE INNODB REDO_LOG",
    "UPDATE mysql.user SET Super_priv='Y' WHERE User='nobody'",
    "CREATE TABLE mysql.extra (id INT PRIMARY KEY)",
    "UNINSTALL PLUGIN clone",
    "ALTER USER pilotage_pilot ACCOUNT LOCK",
    "DROP USER pilotage_replica_1",
    "GRANT pilotage_pilot TO CURRENT_USER",
    "CREATE DEFINER=pilotage_pilot PROCEDURE shop.theirs() SELECT 1",
)


def error(connection, statement):
    try:
        ask(connection, statement)
    except pymysql.MySQLError as failure:
        return failure.args[0]
    return None


def assert_confined(connection):
    assert [statement for statement in UNSAFE if error(connection, statement) not in DENIED] == []


def login_of(shop, user):
    """Of an account that a test makes by hand."""
    return dataclasses.replace(shop.login(), username=user, password="by-hand", database="")


def works(login, statement="SELECT 1"):
    with contextlib.suppress(pymysql.MySQLError), login.connect() as connection:
        ask(connection, statement)
        return True
    return False


def account_statements(shop):
    """Count the statements on accounts and databases that have run on the primary."""
    counters = "SHOW GLOBAL STATUS WHERE Variable_name REGEXP '^Com_(grant|revoke|(create|alter)_(user|db))'"
    return sum(int(count) for _, count in shop.query(shop.primary, counters))


def test_the_superuser_works_offline_and_only_through_the_socket(shop):
    name = shop.replicas[0]
    assert shop.query(name, "SELECT CURRENT_USER()") == [("pilotage_superuser@localhost",)]
    script = "SET GLOBAL offline_mode=ON; SELECT @@hostname; SET GLOBAL offline_mode=OFF"
    done = shop.pilotage("connect", "shop", "--superuser", "--member", name, "--", "-Ne", script)
    assert done.stdout == f"{name}\n"
    file = Path(f"/proc/{shop.pilot_process(name)}/root{names.SUPERUSER_FILE}").read_text()
    password = re.search(r'password="(.*)"', file)[1]
    login = dataclasses.replace(shop.login(), username=names.SUPERUSER, password=password, database="")
    with pytest.raises(pymysql.OperationalError):
        login.connect(address=shop.address(name))


def test_admin_manages_data_and_accounts_and_nothing_that_can_lose_a_write(shop):
    with shop.login("admin").connect() as admin:
        assert_confined(admin)
        for statement in (
            "CREATE DATABASE new_one",
            "CREATE TABLE new_one.t (id INT PRIMARY KEY)",
            "CREATE ROLE reader",
            "GRANT SELECT ON new_one.* TO reader",
            "CREATE USER helper IDENTIFIED BY 'by-hand' DEFAULT ROLE reader",
            "GRANT PROCESS, REPLICATION SLAVE ON *.* TO helper",
            "GRANT ALL ON `%`.* TO helper",
            "FLUSH PRIVILEGES",
            "FLUSH LOCAL TABLES",
            "SHOW BINARY LOGS",
        ):
            ask(admin, statement)
        until(
            lambda: shop.query(shop.primary, "SELECT 1 FROM mysql.db WHERE User='helper' AND Db='mysql'"),
            "the pattern to be kept from the database mysql",
            20,
        )
        with login_of(shop, "helper").connect() as helper:
            assert_confined(helper)
            assert error(helper, f"CALL mysql.pilotage_kill({admin.thread_id()})") == ER.KILL_DENIED_ERROR
            ask(admin, f"CALL mysql.pilotage_kill({helper.thread_id()})")
            assert error(helper, "SELECT 1")
        [(pilot,), *_] = ask(
            admin, "SELECT ID FROM performance_schema.processlist WHERE USER='pilotage_pilot'"
        )
        assert error(admin, f"CALL mysql.pilotage_kill({pilot})") == ER.NO_SUCH_THREAD
        ask(admin, "REVOKE ALL ON `%`.* FROM helper")
        until(lambda: not ask(admin, "SELECT 1 FROM mysql.db WHERE User='helper'"), "no grant on mysql", 20)
        ask(admin, "DROP USER helper, reader")
        ask(admin, "DROP DATABASE new_one")


def test_accounts_and_roles_that_arrive_with_every_privilege_keep_only_the_safe_ones(shop):
    with shop.connect(shop.primary) as superuser:
        for statement in (
            "CREATE TABLE shop.kept (id INT PRIMARY KEY)",
            "CREATE ROLE mighty",
            "CREATE USER dba IDENTIFIED BY 'by-hand'",
            "CREATE USER member IDENTIFIED BY 'by-hand' DEFAULT ROLE mighty",
            "GRANT SELECT ON shop.* TO dba, member",
            "GRANT SELECT ON performance_schema.* TO dba",
            "GRANT UPDATE (Super_priv) ON mysql.user TO dba",
            "GRANT ALL ON *.* TO admin, dba, mighty WITH GRANT OPTION",
            "CREATE USER pilotage_pilot@'192.0.2.%'",
        ):
            ask(superuser, statement)
        left = (
            "SELECT User FROM mysql.user WHERE Host = '192.0.2.%' "
            "OR (Super_priv = 'Y' AND User IN ('admin', 'dba', 'mighty'))"
        )
        until(lambda: not ask(superuser, left), "the accounts to be confined", 20)
        for key, login in enumerate((shop.login("admin"), login_of(shop, "dba"), login_of(shop, "member"))):
            until(
                lambda login=login, key=key: works(login, f"REPLACE shop.kept VALUES ({key})"), "a write", 20
            )
            with login.connect() as connection:
                assert_confined(connection)
        assert "Confining the account 'dba'@'%'" in shop.log(shop.primary)
        ask(superuser, "DROP USER dba, member, mighty")
    shop.wait_healthy().assert_members_agree()


def test_roots_objects_work_on_every_member_and_nobody_logs_in_as_root(shop):
    with shop.login("admin").connect() as admin:
        for statement in (
            "USE shop",
            "CREATE TABLE film (id INT PRIMARY KEY)",
            "CREATE TABLE film_log (id INT PRIMARY KEY)",
            "CREATE DEFINER=root@localhost TRIGGER noted AFTER INSERT ON film "
            "FOR EACH ROW INSERT INTO film_log VALUES (NEW.id)",
            "CREATE DEFINER=root@'%' FUNCTION films() RETURNS INT READS SQL DATA "
            "RETURN (SELECT COUNT(*) FROM film_log)",
            "CREATE DEFINER=root@localhost VIEW logged AS SELECT id, films() FROM film_log",
            "CREATE DEFINER=root@localhost PROCEDURE unlogged() SET sql_log_bin=0",
            "CREATE DEFINER=root@localhost PROCEDURE meddle() DELETE FROM mysql.servers",
            "INSERT INTO film VALUES (7)",
        ):
            ask(admin, statement)
        assert error(admin, "CALL unlogged()") in DENIED
        assert error(admin, "CALL meddle()") in DENIED
        ask(admin, "ALTER USER root@localhost ACCOUNT UNLOCK")
        locks = "SELECT Host, account_locked FROM mysql.user WHERE User = 'root' ORDER BY Host"
        until(lambda: ask(admin, locks) == [("%", "Y"), ("localhost", "Y")], "root to be locked again", 20)
        shop.assert_members_agree()
        for name in shop.record.voters:
            with shop.connect(name, "user-app") as connection:
                assert ask(connection, "SELECT * FROM logged") == [(7, 1)]
            assert shop.query(name, locks) == [("%", "Y"), ("localhost", "Y")]
        ask(admin, "DROP VIEW logged")


def test_tables_patterns_limits_and_encodings(shop):
    grants = [
        {"databasePattern": "test_*", "privileges": ["ALL"]},
        {"database": "test_one", "privileges": ["SELECT"]},
        {"database": "old_shop", "table": "later_on", "privileges": ["SELECT", "INSERT"]},
    ]
    wide = {"name": "wide", "grants": [{"database": "*", "privileges": ["INSERT", "RELOAD", "BINLOG_ADMIN"]}]}
    databases = [{"name": "shop"}, {"name": "test_one"}, {"name": "old_shop", "characterSet": "latin1"}]
    shop.change(users=[APP, wide, {"name": "ci", "grants": grants, "maxConnections": 2}], databases=databases)
    ci, admin = shop.wait_healthy().login("user-ci"), shop.login("admin")
    encoding = "SELECT DEFAULT_COLLATION_NAME FROM information_schema.SCHEMATA WHERE SCHEMA_NAME = 'old_shop'"
    assert shop.query(shop.primary, encoding) == [("latin1_swedish_ci",)]
    for table in ("later_on", "laterxon"):
        assert works(admin, f"CREATE TABLE old_shop.{table} (id INT PRIMARY KEY)")
    with ci.connect() as first, ci.connect():
        with pytest.raises(pymysql.OperationalError, match="max_user_connections"):
            ci.connect()
        ask(first, "CREATE DATABASE test_shop")
        ask(first, "CREATE TABLE test_one.t (id INT PRIMARY KEY)")
        ask(first, "INSERT INTO old_shop.later_on VALUES (1)")
        for statement in (
            "CREATE DATABASE testxshop",
            "SELECT * FROM old_shop.laterxon",
            "CREATE TABLE IF NOT EXISTS old_shop.later_on (id INT)",
        ):
            assert error(first, statement) in DENIED
    with shop.login("user-wide").connect() as connection:
        ask(connection, "INSERT INTO old_shop.later_on VALUES (2)")
        ask(connection, "FLUSH LOCAL TABLES")
        assert_confined(connection)

    databases[2] = {"name": "old_shop", "collation": "utf8_bin"}
    shop.change(users=[APP, {"name": "wide"}, {"name": "ci"}], databases=databases).wait_healthy()
    assert shop.query(shop.primary, encoding) == [("utf8mb3_bin",)]
    for user in ("ci", "wide"):
        assert shop.query(shop.primary, f"SHOW GRANTS FOR {user}") == [
            (f"GRANT USAGE ON *.* TO `{user}`@`%`",)
        ]
    assert shop.query(shop.primary, "SELECT SUM(max_user_connections) FROM mysql.user") == [(0,)]
    shop.change(users=[APP], databases=[{"name": "shop"}]).wait_healthy()


@pytest.mark.parametrize(
    "damage",
    [
        "DROP USER app",
        "DROP DATABASE shop",
        pytest.param("REVOKE ALL ON shop.* FROM app", marks=pytest.mark.long),
        pytest.param("ALTER USER app IDENTIFIED BY 'by-hand'", marks=pytest.mark.long),
        pytest.param(
            """ALTER USER app IDENTIFIED BY 'x' ATTRIBUTE '{"pilotage": 1}'""", marks=pytest.mark.long
        ),
        pytest.param("DROP USER admin", marks=pytest.mark.long),
    ],
)
def test_what_the_spec_lists_comes_back(shop, damage):
    admin = shop.login("admin")
    assert works(admin, damage)
    until(lambda: works(shop.login(), "CREATE TABLE IF NOT EXISTS back (id INT PRIMARY KEY)"), "app", 20)
    until(lambda: works(admin, "INSERT IGNORE INTO shop.back VALUES (1)"), "admin", 20)


@pytest.mark.long
def test_a_new_primary_and_a_steady_one_change_no_account(shop):
    epoch, name = shop.record.epoch, shop.primary
    with faults.crash(shop, name):
        shop.wait_for_election(epoch)
        shop.wait_healthy()
    before = account_statements(shop)
    throughout(5, lambda: account_statements(shop) == before, "no account statement")
    assert not re.search("(Updating|Creating|Confining) the", shop.log(shop.primary).rpartition("Promote")[2])
    with shop.login("admin").connect() as admin:
        assert_confined(admin)
