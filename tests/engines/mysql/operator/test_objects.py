"""Reconciling a MySQLCluster against a fake API server."""

from pilotage.engines.mysql import record
from pilotage.engines.mysql.operator.engine import MySQL
from pilotage.kube import kinds
from tests.cluster.operated import Operated
from tests.engines.mysql.operator.scene import SPEC


async def test_a_reconciliation_that_finds_nothing_new_writes_nothing():
    cluster = await Operated(MySQL(), SPEC).settle()
    cluster.kube.writes.clear()
    await cluster.settle()
    assert cluster.kube.writes == []


async def test_a_record_of_a_later_format_shows_in_status():
    cluster = await Operated(MySQL(), SPEC).settle()
    lease = await cluster.kube.get(kinds.LEASE, "ns", "x-mysql")
    lease["metadata"]["annotations"][record.ANNOTATION] = '{"format":2}'
    cluster.put(kinds.LEASE, lease)
    await cluster.settle()
    assert "newer Pilotage" in str(cluster.body["status"])
