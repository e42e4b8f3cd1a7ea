"""Orders the steps of a restore that follow once the ring is whole, one at a time.

| Step | By | When |
|---|---|---|
| Schema | The coordinator | The rows are streamed |
| Load | Every node | The rows are streamed |
| Derive | The coordinator | The rows are streamed |
| Roles | The coordinator | The backup describes its ring |
| Build | Every node | The backup describes its ring |
| Verify | Every node | `fromBackup.check` is set |
| Query | The coordinator | That has a query |

Invariant: a step begins only when the last is done on all its members, all nodes are up, and the schema is
agreed. No node joins from the first step until the restore is done, since a load sends a joining node nothing.
"""

from collections import Counter

from pilotage.api.reasons import Reason
from pilotage.cluster.actions import Record
from pilotage.controller.result import Wait
from pilotage.engines.cassandra.operator import gates, restore_source
from pilotage.engines.cassandra.operator.state import Ring
from pilotage.engines.cassandra.orders import RestoreStep

DONE = "Done"
_ACTIVITIES = {
    "Schema": "Creating the keyspaces and tables.",
    "Load": "Streaming the backup's SSTables to the nodes that own their rows.",
    "Derive": "Creating the indexes and views.",
    "Roles": "Restoring the roles and their permissions.",
    "Build": "Waiting for the indexes and views to be built.",
    "Verify": "Verifying the SSTables.",
    "Query": "Running the check's query.",
    DONE: "The data is whole.",
}


def advance(ring: Ring) -> Record | Wait | None:
    """Begin the next step once the present one is done. Call it only while every node's report is fresh."""
    if are_done(ring):
        return None
    kinds = [*_kinds(ring), DONE]
    now = ring.record.restore_step
    if now and any(ring.report(name).restore_step != now for name in _members(ring, now)):
        return Wait(Reason.RESTORING, _ACTIVITIES[now])
    following = kinds[kinds.index(now) + 1 if now else 0]
    others = ring.record.other_backups
    message = _ACTIVITIES[following]
    if now == "Schema" and (others := ring.report(restore_source.first_member(ring)).other_backups):
        listed = ", ".join(f"{other.id} of {other.lineage.path}" for other in others)
        message = f"{message} The keyspaces of other sites come from {listed}."
    return gates.task_blocked(ring) or ring.update_record(
        Reason.RESTORING, message, restore_step=following, other_backups=others
    )


def are_done(ring: Ring) -> bool:
    return ring.record.restore_step == DONE or not _kinds(ring)


def order_for(ring: Ring, name: str) -> RestoreStep | None:
    """Return the step that a member is to take now."""
    kind = ring.record.restore_step
    if kind in ("", DONE) or name not in (members := _members(ring, kind)):
        return None
    return RestoreStep(
        kind=kind,
        index=members.index(name),
        sizes=dict(Counter(node.place.datacenter for node in ring.nodes.values())),
        others=ring.record.other_backups,
    )


def _kinds(ring: Ring) -> list[str]:
    check = ring.view.restore.check if ring.view.restore else None
    return [
        *(("Schema", "Load", "Derive") if restore_source.is_streamed(ring) else ()),
        *(("Roles", "Build") if restore_source.is_described(ring) else ()),
        *(("Verify",) if check else ()),
        *(("Query",) if check and check.query else ()),
    ]


def _members(ring: Ring, kind: str) -> list[str]:
    return [restore_source.first_member(ring)] if RestoreStep(kind=kind).needs_cql else sorted(ring.nodes)
