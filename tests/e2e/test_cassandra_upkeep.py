"""One ring that is upgraded from 4.1, and then repaired, misconfigured, replaced by hand and drilled."""

import json

import pytest

from pilotage.kube import kinds
from tests.e2e.harness import faults, kube
from tests.e2e.harness.cassandra import Cassandra, pool
from tests.e2e.harness.kube import until
from tests.e2e.harness.pooled import PATIENCE

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def shared():
    with kube.namespace() as name:
        # With two racks, the server's own way to pick tokens for three replicas would fail.
        yield Cassandra(name).apply(
            version="4.1",
            nodePools=[pool("a", 2), pool("b", 1)],
            config={"hinted_handoff_enabled": False},
            repair={"schedule": ""},
        )


@pytest.fixture
def ring(shared):
    return shared.wait_healthy()


def files(ring, pattern):
    return [path for name in ring.pods() for path in ring.volume(name).glob(pattern)]


def test_a_ring_rolls_from_4_1_to_5_0_and_no_request_fails(ring):
    before = ring.host_ids()
    assert ring.status["version"].startswith("4.1.")
    with ring.ledger() as ledger, ring.one_down_at_most():
        ring.change(version="5.0")
        until(lambda: "UpdateVersion" in ring.events(), "the new image", PATIENCE)
        assert len(files(ring, f"data/{ledger.name}/*/snapshots/pilotage-upgrade-*")) == 3
        ring.wait_healthy(3 * PATIENCE)
        assert {path.name[:2] for path in files(ring, f"data/{ledger.name}/*/*-Data.db")} == {"oa"}
    assert ledger.errors == {}
    assert (ring.status["version"][:4], ring.host_ids()) == ("5.0.", before)
    query = "SELECT value FROM system_views.settings WHERE name = 'storage_compatibility_mode'"
    assert [ring.cql(query, level="ONE", at=name)[0].value for name in before] == ["NONE"] * 3
    until(lambda: not files(ring, "data/*/*/snapshots/pilotage-*"), "the snapshots to be cleared")
    ring.assert_no_ghost()


def test_a_scheduled_repair_brings_back_rows_that_a_node_missed_with_hints_off(ring):
    victim = ring.member(0, "b")
    rows = set(range(50))
    ring.cql("CREATE KEYSPACE missed WITH replication = {'class': 'NetworkTopologyStrategy', 'dc1': 3}")
    ring.cql("CREATE TABLE missed.t (k int PRIMARY KEY) WITH gc_grace_seconds = 1 AND read_repair = 'NONE'")
    assert "missed.t" in until(lambda: ring.status.get("repair", {}).get("warning"), "a warning")
    ring.cql("ALTER TABLE missed.t WITH gc_grace_seconds = 864000")

    def held():
        """Count the rows in the node's own files, with no other replica asked."""
        ring.nodetool(victim, "flush", "missed")
        stats = json.loads(ring.nodetool(victim, "tablestats", "-F", "json", "missed.t"))
        return stats["missed"]["tables"]["t"]["number_of_partitions_estimate"]

    with ring.ledger():
        ring.nodetool(victim, "drain")
        with ring.login().connect() as session:
            for key in rows:
                session.execute("INSERT INTO missed.t (k) VALUES (%s)", (key,))
        old = ring.pod_uids()[victim]
        with faults.delete_pod(ring, victim):
            until(lambda: ring.pod_uids().get(victim) not in (old, None), "the new pod")
        ring.wait_healthy()
        assert (held(), ring.status.get("repair", {})) == (0, {})
        ring.change(repair={"schedule": "* * * * *"})
        with ring.watching(lambda: sum(ring.report(name).busy for name in ring.pods())) as repairing:
            until(lambda: ring.status.get("repair", {}).get("lastSuccess"), "the repair", PATIENCE)
        ring.change(repair={"schedule": ""}).wait_healthy()
        assert (held(), max(repairing)) == (len(rows), 1)
    ring.cql("DROP KEYSPACE missed")


def test_a_bad_setting_stops_one_node_and_its_revert_heals_it(ring):
    before = ring.servers()
    with ring.ledger() as ledger:
        assert "no_such_setting" in ring.change(config={"no_such_setting": 1}).wait_for("StartFailed")
        ring.change(config={"no_such_setting": None}).wait_healthy()
    assert sum(pid != before[name] for name, pid in ring.servers().items()) == 1
    assert ledger.errors == {}


def test_replace_gives_a_working_node_a_new_volume(ring):
    victim = ring.member(1)
    before = ring.host_ids()
    claim = ring.get(kinds.CLAIM, f"data-{victim}")["metadata"]["uid"]
    with ring.ledger():
        assert "filled and repaired" in ring.pilotage("replace", victim, "--yes").stdout
        ring.wait_healthy()
    assert ring.get(kinds.CLAIM, f"data-{victim}")["metadata"]["uid"] != claim
    assert ring.host_ids()[victim] != before[victim]
    ring.assert_no_ghost()


def test_a_lost_record_is_made_again_from_the_volumes(ring):
    before = ring.host_ids(), ring.pod_uids()
    with ring.ledger() as ledger:
        kube.delete(kinds.CONFIG_MAP, ring.namespace, f"{ring.base}-record")
        until(lambda: "RecordRebuilt" in ring.events(), "the new record")
        ring.wait_healthy()
    assert (ring.host_ids(), ring.pod_uids(), ledger.errors) == (*before, {})


def test_a_drill_kills_a_server_and_loses_nothing(ring):
    result = json.loads(ring.pilotage("drill", ring.name, "--fault", "crash", "--yes", "-o", "json").stdout)
    assert (result["lost"], result["resumed"], result["returned"]) == (0, True, True)
    assert result["acknowledged"] > 0
