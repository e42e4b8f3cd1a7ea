"""One MySQLCluster on the lab: what a user sees of it, and what its servers really hold."""

import contextlib
import re
from pathlib import Path

import pymysql

from pilotage.api import mysql
from pilotage.engines.mysql import names, record
from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.ledger import Ledger
from pilotage.engines.mysql.login import Login
from pilotage.engines.mysql.orders import Report
from pilotage.engines.mysql.pilot.server.options import SOCKET
from pilotage.kube import kinds
from tests.e2e.harness import cluster, elsewhere
from tests.e2e.harness.kube import until

EXAMPLE = cluster.EXAMPLES / "mysql.yaml"


class Cluster(cluster.Cluster):
    definition, example, infix = mysql.DEFINITION, EXAMPLE, "mysql"
    login_type, report_type, server_command = Login, Report, "/my.cnf"
    mysqld = cluster.Cluster.server_process

    def login(self, secret="user-app"):
        return super().login(secret)

    def settled(self):
        now, status = self.record, self.resource["status"]
        if not now.primary or status.get("primary") != now.primary or status["phase"] != "Healthy":
            return False
        with contextlib.suppress(pymysql.MySQLError, OSError, KeyError, TypeError):
            if any("deletionTimestamp" in self.pod(name)["metadata"] for name in now.voters):
                return False
            beat = self.executed(now.primary)
            running = "SELECT SERVICE_STATE FROM performance_schema.replication_connection_status"
            return self.query(now.primary, "SELECT @@read_only") == [(0,)] and all(
                self.report(name).epoch == now.epoch
                and self.query(name, running) == [("ON",)]
                and self.query(name, "SELECT WAIT_FOR_EXECUTED_GTID_SET(%s, 1)", str(beat)) == [(0,)]
                for name in now.voters
                if name != now.primary
            )
        return False

    @property
    def record(self):
        lease = self.get(kinds.LEASE, self.base)
        return record.read(lease) if lease else record.BLANK

    @property
    def primary(self):
        return self.record.primary

    @property
    def replicas(self):
        now = self.record
        return [name for name in now.voters if name != now.primary]

    def wait_for_election(self, after):
        until(
            lambda: (now := self.record).epoch > after and now.primary,
            f"a primary after epoch {after}",
            every=0.1,
        )
        return self.primary

    def connect(self, name, secret=None, timeout=30):
        """Connect to one member, past the Services: with a Secret's login, or else with full rights.

        Only the lab can reach a pod's socket. Elsewhere, the admin's rights must do.
        """
        if not secret and not elsewhere.context and (connection := self._as_superuser(name, timeout)):
            return connection
        login = self.login(secret or "admin")
        return login.connect(address=self.address(name), connect_timeout=1, timeout=timeout)

    def _as_superuser(self, name, timeout):
        """Connect through the pod's socket. Return None for a released pilot, whose admin has full rights."""
        pilot = self.pilot_process(name)
        if not pilot:
            raise pymysql.OperationalError(2003, f"Can't connect to {name}, which has no pilot")
        root = f"/proc/{pilot}/root"
        try:
            file = Path(root + names.SUPERUSER_FILE).read_text()
        except (FileNotFoundError, ProcessLookupError):
            return None
        return pymysql.connect(
            unix_socket=f"{root}{SOCKET}",
            user=names.SUPERUSER,
            password=re.search(r'password="(.*)"', file)[1],
            ssl_disabled=True,
            autocommit=True,
            connect_timeout=1,
            read_timeout=timeout,
            write_timeout=timeout,
        )

    def query(self, name, statement, *values):
        with self.connect(name) as connection:
            return ask(connection, statement, *values)

    def executed(self, name):
        return GtidSet.parse(self.query(name, "SELECT @@global.gtid_executed")[0][0])

    def variable(self, name, variable):
        return self.query(name, f"SELECT @@global.{variable}")[0][0]

    @contextlib.contextmanager
    def ledger(self, pause=0.01):
        """Run four writers throughout the context. Afterwards, nothing may be lost, and all members must agree."""
        with Ledger(self.login(), pause=pause, database="shop") as ledger:
            yield ledger
            ledger.wait_for_writes(120)
        assert ledger.lost() == []
        self.wait_healthy()
        self.assert_members_agree()
        ledger.drop()

    def assert_members_agree(self):
        primary = self.primary
        tables = ", ".join(f"shop.`{name}`" for (name,) in self.query(primary, "SHOW TABLES FROM shop"))
        assert tables
        expected = self.query(primary, f"CHECKSUM TABLE {tables}")
        for name in self.replicas:
            self.query(name, "SELECT WAIT_FOR_EXECUTED_GTID_SET(%s, 25)", str(self.executed(primary)))
            assert self.query(name, f"CHECKSUM TABLE {tables}") == expected, name
            held = self.executed(name)
            until(
                lambda held=held: held <= self.executed(primary),
                f"the primary to hold all that {name} does",
                20,
            )


def ask(connection, statement, *values):
    with connection.cursor() as cursor:
        cursor.execute(statement, values or None)
        return list(cursor.fetchall())


def fill(cluster, megabytes, table="bulk"):
    """Insert rows that compress to about half."""
    with cluster.connect(cluster.primary, timeout=300) as connection:
        ask(
            connection,
            f"CREATE TABLE IF NOT EXISTS shop.{table} (id SERIAL PRIMARY KEY, body VARBINARY(1000))",
        )
        for _ in range(megabytes):
            ask(
                connection,
                f"INSERT INTO shop.{table} (body) WITH RECURSIVE n (i) AS "
                "(SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 1000) SELECT HEX(RANDOM_BYTES(500)) FROM n",
            )
