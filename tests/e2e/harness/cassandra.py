"""Cassandra rings on the lab, and what their servers really hold."""

import contextlib
import dataclasses
import re

from cassandra import ConsistencyLevel
from cassandra.cluster import NoHostAvailable
from cassandra.query import SimpleStatement

from pilotage.api import cassandra
from pilotage.engines.cassandra.ledger import Ledger
from pilotage.engines.cassandra.login import FAILURES, Login
from pilotage.engines.cassandra.orders import Report
from tests.e2e.harness import elsewhere
from tests.e2e.harness.cluster import EXAMPLES
from tests.e2e.harness.kube import until
from tests.e2e.harness.pooled import Pooled


def pool(name, replicas, **fields):
    size = {"storage": {"size": "1Gi"}, "resources": {"limits": {"memory": "1536Mi"}}}
    return {"name": name, "replicas": replicas} | size | fields


def refusal(login, **changes):
    """Try the login with these changes, and return the error, or None if it works."""
    try:
        with dataclasses.replace(login, **changes).connect():
            return None
    except NoHostAvailable as error:
        return next(iter(error.errors.values()))


class Cassandra(Pooled):
    """A CassandraCluster on the lab."""

    definition = cassandra.DEFINITION
    example = EXAMPLES / "cassandra.yaml"
    login_type = Login
    report_type = Report
    failures = FAILURES
    server_command = "org.apache.cassandra.service.CassandraDaemon"

    def member(self, ordinal, pool="a"):
        return f"{self.base}-{pool}-{ordinal}"

    def cql(self, text, *values, level="QUORUM", secret="admin", datacenter="", at=""):
        """Run one statement, and return its rows. `at` names the member that coordinates it."""
        statement = SimpleStatement(text, consistency_level=getattr(ConsistencyLevel, level))
        with self.login(secret).connect(at and self.address(at), datacenter) as session:
            host = session.cluster.metadata.get_host(self.address(at)) if at else None
            until(lambda: not host or host in session.get_pool_state(), f"a connection to {at}", every=0.05)
            return list(session.execute(statement, values or None, host=host))

    def settings(self, name):
        """Return the settings that a member's server runs with, as text."""
        rows = self.cql("SELECT name, value FROM system_views.settings", level="ONE", at=name)
        return {row.name.replace(".", "_"): row.value for row in rows}

    def nodetool(self, name, *words):
        return self.kubectl("exec", name, "--", "nodetool", *words).stdout

    def ring(self, name):
        """Return the state and the address of each host ID, from `nodetool status` in this member."""
        lines = re.findall(
            r"^([UD][NLJM]) +(\S+) .* ([-0-9a-f]{36}) ", self.nodetool(name, "status"), re.MULTILINE
        )
        return {host_id: (state, address) for state, address, host_id in lines}

    def host_ids(self):
        return {node["name"]: node["hostID"] for node in self.status["ring"]}

    def settled(self):
        """Say whether every present pod is healthy.

        A status can be a moment behind a fault, and a pod's UID cannot.
        """
        pods = self.pod_uids()
        pilots = self.pilots()
        reported = {name: status.get("podUID") for name, status in pilots.items() if status.get("healthy")}
        if reported != pods or not (elsewhere.context or all(map(self.server_process, pods))):
            return False
        return not pods or self.routed()

    def assert_no_ghost(self):
        """Assert that the servers' ring is just the pods, at their present addresses."""
        expected = {host_id: ("UN", self.address(name)) for name, host_id in self.host_ids().items()}
        assert self.ring(min(self.pods())) == expected
        for name in self.pods():
            peers = self.cql(
                "SELECT host_id FROM system.peers_v2",
                level="ONE",
                at=name,
                datacenter=self.report(name).volume.place.datacenter,
            )
            assert sorted(str(row.host_id) for row in peers) == sorted(
                expected.keys() - {self.host_ids()[name]}
            )
        assert self.claims() == self.pilots().keys() == self.pods().keys() == self.host_ids().keys()

    def factors(self, keyspace):
        [row] = self.cql(
            "SELECT replication FROM system_schema.keyspaces WHERE keyspace_name = %s", keyspace, level="ONE"
        )
        return {name: int(factor) for name, factor in row.replication.items() if name != "class"}

    @contextlib.contextmanager
    def ledger(self):
        """Write throughout the block, and then assert that no write was lost and no read was stale."""
        with Ledger(self.login(), writers=1, pause=0.2) as ledger:
            yield ledger
            ledger.wait_for_writes(120)
        print(
            f"{len(ledger.acknowledged)} acknowledged, gap {ledger.gap():.1f} s, errors {dict(ledger.errors)}"
        )
        assert (ledger.lost(), ledger.stale) == ([], [])
        ledger.drop()
