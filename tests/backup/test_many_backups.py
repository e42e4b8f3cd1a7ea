"""The work of a reconciliation grows no faster than the number of backups."""

import sys

from pilotage.api.backup import BACKUP, SCHEDULE, SCHEDULED_BY, STORE
from pilotage.engines.mysql.operator.engine import MySQL
from tests.cluster.operated import Operated

CLUSTER, PLACE = {"kind": "MySQLCluster", "name": "x"}, {"url": "s3://bucket"}


async def lines_to_expire(count):
    """Count the lines of Python that run to expire backups. Unlike a time, that is the same on every machine."""
    cluster = await Operated(MySQL(), {"version": "8.4", "storage": {"size": "1Gi"}}).settle()

    def put(kind, name, labels=None, **parts):
        metadata = {
            "name": name,
            "namespace": "ns",
            "labels": labels or {},
            "creationTimestamp": "2999-01-01T00:00:00Z",
        }
        cluster.put(kind, {"metadata": metadata, **parts})

    put(STORE, "s", spec=PLACE)
    put(
        SCHEDULE,
        "n",
        spec={"cluster": CLUSTER, "store": "s", "schedule": "0 0 1 1 *", "retention": {"count": 1}},
    )
    for number in range(count):
        status = {"phase": "Succeeded", "id": f"b{number}", "clusterID": "id", "store": PLACE}
        put(BACKUP, f"b{number}", {SCHEDULED_BY: "n"}, spec={"cluster": CLUSTER, "store": "s"}, status=status)
    lines = 0

    def trace(frame, event, argument):
        nonlocal lines
        lines += 1
        return trace

    sys.settrace(trace)
    try:
        await cluster.settle()
        await cluster.settle()
    finally:
        sys.settrace(None)
    phases = [body["status"]["phase"] for body in cluster.store.all(BACKUP)]
    assert phases.count("Expiring") == count - 1
    return lines


async def test_four_times_the_backups_take_at_most_four_times_the_work():
    assert await lines_to_expire(400) <= 4 * await lines_to_expire(100)
