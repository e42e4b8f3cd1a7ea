"""A mistaken DELETE and a mistaken DROP are undone from the binlog archive, while the rest takes writes."""

import json
import signal
import subprocess
import sys

import pymysql
import pytest

from pilotage.api import mysql
from pilotage.kube import kinds
from tests.e2e.harness import kube
from tests.e2e.harness.backups import Vault
from tests.e2e.harness.kube import until
from tests.e2e.harness.mysql import Cluster, ask
from tests.e2e.test_backup import archived, next_second
from tests.engines.mysql.partial import awkward

pytestmark = pytest.mark.long
ENABLED_EVENTS = "SELECT EVENT_NAME FROM information_schema.EVENTS WHERE STATUS = 'ENABLED'"


class Past:
    """A cluster with the database `till`, and what that held at a moment after the only backup."""

    def __init__(self, namespace):
        vault = Vault().open_in(namespace)
        self.shop = Cluster(namespace).apply(replicas=2, binlogArchive={"store": "vault"}).wait_healthy()
        with self.admin() as connection:
            ask(connection, "CREATE DATABASE till")
            awkward.create(connection, "till")
        vault.back_up(self.shop, "first")
        with self.admin() as connection:
            ask(connection, "INSERT INTO till.customers VALUES (3, 'After the backup', 2)")
        self.state, self.moment = self.read(self.shop.primary), next_second()
        archived(self.shop)

    def admin(self):
        return self.shop.connect(self.shop.primary, "admin")

    def read(self, member):
        self.shop.query(
            member, "SELECT WAIT_FOR_EXECUTED_GTID_SET(%s, 25)", str(self.shop.executed(self.shop.primary))
        )
        with self.shop.connect(member) as connection:
            return [
                read(connection, "till") for read in (awkward.checksums, awkward.definitions, awkward.objects)
            ]

    def command(self, *flags):
        return "restore", "shop", "--from", "shop", "--time", self.moment, *flags

    def restore(self, *flags, check=True):
        return self.shop.pilotage(*self.command(*flags), check=check)

    def databases(self):
        return {name for (name,) in self.shop.query(self.shop.primary, "SHOW DATABASES")}

    def assert_nothing_is_left(self):
        for kind in (mysql.KIND, kinds.CLAIM):
            assert "partial" not in str(
                [item["metadata"]["name"] for item in kube.items(kind, self.shop.namespace)]
            )
        assert not [name for name in self.databases() if name.startswith("pilotage_restore")]


@pytest.fixture(scope="module")
def past():
    with kube.namespace() as name:
        yield Past(name)


def test_deleted_rows_come_back_by_the_printed_statement(past):
    shop = past.shop
    with past.admin() as connection:
        ask(connection, "DELETE FROM till.customers WHERE id = 3")
        ask(connection, "UPDATE till.customers SET name = 'Changed since' WHERE id = 1")
    with shop.ledger(pause=0.2):
        lines = past.restore("--only", "till.customers", "--only", "till.basket").stdout.splitlines()
    assert "Restored till_restored.customers: 4 row(s)." in lines
    with past.admin() as connection:
        assert awkward.checksums(connection, "till_restored", awkward.TABLES[:2]) == past.state[0][:2]
        assert not awkward.objects(connection, "till_restored")
        for statement in lines[-2:]:
            ask(connection, statement)
        names = ask(connection, "SELECT name FROM till.customers WHERE id IN (1, 3) ORDER BY id")
    assert names == [("Changed since",), ("After the backup",)]
    past.assert_nothing_is_left()

    for flags in (("--only", "till.basket"), ("--only", "till", "--into", "till")):
        refused = past.restore(*flags, check=False)
        assert refused.returncode == 1 and "replaced" in refused.stderr and "Created" not in refused.stderr


def test_a_dropped_database_comes_back_in_place_on_every_member(past):
    shop = past.shop
    shop.query(shop.primary, "DROP DATABASE till")
    result = json.loads(past.restore("--only", "till", "--into", "till", "-ojson").stdout)
    assert result["complete"] and sorted(table["name"] for table in result["tables"]) == [*awkward.TABLES]
    for member in shop.pods():
        assert past.read(member) == past.state, member
    with past.admin() as connection:
        assert ask(connection, ENABLED_EVENTS) == [("nightly",)]
        assert ("𝄞\\",) in ask(connection, "SELECT name FROM till.all_names")
        with pytest.raises(pymysql.IntegrityError, match="owner"):
            ask(connection, "INSERT INTO till.basket VALUES (9, 77, '')")
    past.assert_nothing_is_left()


def test_a_table_that_is_not_in_the_backup_is_named(past):
    failed = past.restore("--only", "till.basket", "--only", "till.custmers", "--into", "typo", check=False)
    assert failed.returncode == 1 and "no table till.custmers; did you mean customers?" in failed.stderr
    assert "typo" not in past.databases()
    past.assert_nothing_is_left()


def test_ctrl_c_leaves_no_table_and_then_a_dropped_parent_comes_back(past):
    """A transaction on the child holds the restore up once it has copied the rows, so that it can be interrupted."""
    shop, flags = past.shop, ("--only", "till.customers", "--into", "till")
    argv = sys.executable, "-m", "pilotage", "-n", shop.namespace, *past.command(*flags)
    staged = "SELECT 1 FROM information_schema.TABLES WHERE TABLE_SCHEMA LIKE %s"
    with past.admin() as connection:
        for statement in (
            "SET foreign_key_checks = 0",
            "DROP TABLE till.customers",
            "BEGIN",
            "TABLE till.basket",
        ):
            ask(connection, statement)
        # A shell starts background jobs with SIGINT ignored, which the command would inherit.
        with subprocess.Popen(["env", "--default-signal=INT", *argv]) as command:
            try:
                until(
                    lambda: command.poll() or shop.query(shop.primary, staged, "pilotage_restore%"),
                    "a copy",
                    400,
                )
            finally:
                command.send_signal(signal.SIGINT)
    assert command.returncode == 130
    assert not shop.query(shop.primary, "SHOW TABLES FROM till LIKE 'customers'")
    past.assert_nothing_is_left()

    past.restore(*flags)
    assert past.read(shop.primary) == past.state
