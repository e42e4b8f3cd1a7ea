"""One ring that grows, shrinks, loses a volume, loses every pod, and gains and loses a datacenter."""

import pytest

from pilotage.engines.cassandra import names
from pilotage.kube import kinds
from tests.e2e.harness import faults, kube
from tests.e2e.harness.cassandra import Cassandra, pool
from tests.e2e.harness.kube import until
from tests.e2e.harness.pooled import PATIENCE, kill_operator

pytestmark = pytest.mark.long


@pytest.fixture(scope="module")
def shared():
    with kube.namespace() as name:
        yield Cassandra(name).apply()


@pytest.fixture
def ring(shared):
    return shared.wait_healthy()


def test_three_to_four_to_three_though_the_operator_is_killed_in_each(ring):
    before = ring.host_ids()
    fourth = ring.member(3)
    with ring.ledger() as ledger:
        ring.resize("a", 4).wait_for("Joining")
        until(lambda: ring.report(fourth).sight.mode == "JOINING", "the join", PATIENCE)
        kill_operator()
        ring.wait_for("CleaningUp")
        kill_operator()
        ring.wait_healthy()
        assert len(ring.host_ids()) == 4
        ring.assert_no_ghost()
        assert all("Beginning the task Cleanup" in ring.log(name) for name in before)
        ring.resize("a", 3)
        until(lambda: ring.report(fourth).sight.mode == "LEAVING", "the decommission", PATIENCE)
        kill_operator()
        ring.wait_healthy()
    assert (ring.host_ids(), ledger.errors) == (before, {})
    ring.assert_no_ghost()


def test_a_decommission_outlives_its_pilot_and_a_revert_of_the_spec(ring):
    fourth = ring.member(3)
    with ring.ledger():
        old = ring.resize("a", 4).wait_healthy().host_ids()[fourth]
        ring.resize("a", 3)
        until(lambda: ring.report(fourth).sight.mode == "LEAVING", "the decommission", PATIENCE)
        ring.kill_pilot(fourth)
        assert ring.resize("a", 4).wait_healthy().host_ids()[fourth] != old
        ring.assert_no_ghost()
        ring.resize("a", 3).wait_healthy()


def test_a_lost_volume_is_replaced_and_leaves_no_ghost(ring):
    before = ring.host_ids()
    victim = ring.member(0)
    with ring.ledger() as ledger:
        with faults.lose_volume(ring, victim):
            ring.wait_for("Replacing")
        ring.wait_healthy()
        early = {key for key, _ in ledger.acknowledged[:1]}
        assert early <= {
            row.key for row in ring.cql(f"SELECT key FROM {ledger.table}", level="ONE", at=victim)
        }
    assert {name for name, host_id in ring.host_ids().items() if host_id != before[name]} == {victim}
    assert "ResyncDone" in ring.events()
    ring.assert_no_ghost()


def test_the_ring_forms_again_when_all_its_pods_come_back_on_new_addresses(ring):
    before = ring.host_ids()
    addresses = {ring.address(name) for name in ring.pods()}
    with ring.ledger():
        uids = ring.pod_uids()
        ring.kubectl("delete", "pods", *uids, "--wait=false")
        until(lambda: not {*uids.values()} & {*ring.pod_uids().values()}, "the pods to go", PATIENCE)
        ring.wait_healthy()
    assert not addresses & {ring.address(name) for name in ring.pods()}
    assert ring.host_ids() == before
    ring.assert_no_ghost()


def test_a_volume_that_is_lost_while_the_whole_ring_is_stopped_is_replaced_too(ring):
    before = ring.host_ids()
    victim = ring.member(1)
    with ring.ledger():
        ring.change(stopped=True).wait_for("Stopped")
        kube.delete(kinds.CLAIM, ring.namespace, f"data-{victim}")
        until(lambda: victim not in ring.claims(), "the claim to go")
        ring.change(stopped=False).wait_healthy()
    assert ring.host_ids()[victim] != before[victim]
    ring.assert_no_ghost()


def test_a_second_datacenter_serves_the_earlier_rows_and_goes_again(ring):
    [a] = ring.pools()
    before = ring.host_ids()
    with ring.ledger() as ledger:
        earlier = {key for key, _ in ledger.acknowledged}
        ring.change(nodePools=[a, pool("b", 2, datacenter="dc2")])
        assert ledger.name in ring.wait_for("ReplicationMissing")
        ring.change(datacenters=[{"name": "dc2", "rebuildFrom": "dc1", "replication": {ledger.name: 2}}])
        ring.wait_healthy().assert_no_ghost()
        there = ring.cql(f"SELECT key FROM {ledger.table}", level="LOCAL_QUORUM", datacenter="dc2")
        assert earlier <= {row.key for row in there}
        assert ring.factors(ledger.name) == ring.factors(names.AUTH) == {"dc1": 3, "dc2": 2}
        assert ledger.name in ring.change(nodePools=[a]).wait_for("DatacenterInUse")
        ring.change(datacenters=[{"name": "dc2", "replication": {ledger.name: 0}}]).wait_healthy()
        assert [ring.factors(name) for name in (ledger.name, *names.SYSTEM_KEYSPACES)] == [{"dc1": 3}] * 4
    assert ring.host_ids() == before
    assert not ring.get(kinds.STATEFUL_SET, f"{ring.base}-b")
    ring.assert_no_ghost()
