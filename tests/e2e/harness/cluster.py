"""One MySQLCluster on the lab: what a user sees of it, and what its servers really hold."""

import contextlib
import json
from pathlib import Path

import msgspec
import pymysql
import yaml

from pilotage.api import mysql, pilot
from pilotage.engines.mysql import record
from pilotage.engines.mysql.gtid import GtidSet
from pilotage.engines.mysql.ledger import Ledger
from pilotage.engines.mysql.login import Login
from pilotage.engines.mysql.orders import Report
from pilotage.kube import kinds
from pilotage.lab import control
from tests.e2e.harness import kube, processes
from tests.e2e.harness.kube import until

EXAMPLE = Path(__file__).parents[3] / "examples/mysql.yaml"


class Cluster:
    def __init__(self, namespace, name="shop"):
        self.namespace, self.name, self.base = namespace, name, f"{name}-mysql"
        self._logins = {}

    def apply(self, **spec):
        """The example, with these fields in place of its own."""
        body = yaml.safe_load(EXAMPLE.read_text())
        body["metadata"]["name"] = self.name
        body["spec"] |= spec
        self.kubectl("apply", "-f-", stdin=json.dumps(body))
        return self

    def change(self, **spec):
        kube.patch(mysql.KIND, self.namespace, self.name, {"spec": spec})
        return self

    def kubectl(self, *words, **options):
        return kube.kubectl("-n", self.namespace, *words, **options)

    def pilotage(self, *words, **options):
        return kube.pilotage("-n", self.namespace, *words, **options)

    def get(self, kind, name):
        return kube.get(kind, self.namespace, name)

    @property
    def resource(self):
        return self.get(mysql.KIND, self.name)

    def condition(self, name):
        """Empty unless it judges the present spec."""
        body = self.resource
        for each in body.get("status", {}).get("conditions", ()):
            if each["type"] == name and each.get("observedGeneration") == body["metadata"]["generation"]:
                return each
        return {}

    def wait_for(self, reason, timeout=120):
        def reached():
            found = self.condition("Progressing")
            return found.get("reason") == reason and found

        return until(reached, lambda: f"{reason}: {self.condition('Progressing')}", timeout)["message"]

    def wait_healthy(self, timeout=150):
        """By its status, and by its servers, since a status can be a moment behind a fault."""

        def healthy():
            return self.condition("Healthy").get("status") == "True" and self._replicating()

        until(healthy, lambda: f"Healthy: {self.condition('Healthy')}", timeout)
        return self

    def _replicating(self):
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

    def pod(self, name):
        return self.get(kinds.POD, name)

    def pod_uids(self):
        pods = kube.items(kinds.POD, self.namespace, f"pilotage.dev/cluster={self.name}")
        return {pod["metadata"]["name"]: pod["metadata"]["uid"] for pod in pods}

    def node(self, name):
        return self.pod(name)["spec"]["nodeName"]

    def pilot(self, name):
        return self.get(pilot.KIND, name).get("status", {})

    def report(self, name):
        return msgspec.convert(self.pilot(name).get("report", {}), Report)

    def log(self, name):
        return kube.logs(self.namespace, name)

    def events(self):
        """The reasons of the operator's Events, oldest first."""
        found = [
            each
            for each in kube.items(kinds.EVENT, self.namespace)
            if each["involvedObject"]["name"] == self.name
        ]
        return [
            each["reason"]
            for each in sorted(found, key=lambda each: int(each["metadata"]["resourceVersion"]))
        ]

    def mysqld(self, name):
        return processes.find("PILOTAGE_POD_UID", self.pod(name)["metadata"]["uid"], "/my.cnf")

    def pilot_process(self, name):
        return processes.find("PILOTAGE_POD_UID", self.pod(name)["metadata"]["uid"], "mysql.pilot")

    def volume(self, name):
        return control.volume_path(self.get(kinds.CLAIM, f"data-{name}")["spec"]["volumeName"])

    def login(self, secret="user-app"):
        body = self.get(kinds.SECRET, f"{self.base}-{secret}")
        key = body["metadata"]["uid"], body["metadata"]["resourceVersion"]
        return self._logins.setdefault(key, Login.from_secret(body))

    def connect(self, name, secret="admin", timeout=30):
        """To one member, past the Services."""
        address = self.pod(name)["status"]["podIP"]
        return self.login(secret).connect(address=address, connect_timeout=1, timeout=timeout)

    def query(self, name, statement, *values):
        with self.connect(name) as connection:
            return ask(connection, statement, *values)

    def executed(self, name):
        return GtidSet.parse(self.query(name, "SELECT @@global.gtid_executed")[0][0])

    def variable(self, name, variable):
        return self.query(name, f"SELECT @@global.{variable}")[0][0]

    @contextlib.contextmanager
    def ledger(self, pause=0.01):
        """Four writers throughout. Afterwards, nothing may be lost, and all members must agree."""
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
