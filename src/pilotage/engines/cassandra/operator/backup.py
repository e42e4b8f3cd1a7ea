"""Decides when a ring can be backed up.

Invariant: a backup has every node of the cluster's datacenters, and each holds just what its tokens say.
"""

from pilotage.api.reasons import Reason
from pilotage.controller.result import Wait
from pilotage.engines.cassandra import names
from pilotage.engines.cassandra.operator import accounts, gates, tasks
from pilotage.engines.cassandra.operator.state import Ring
from pilotage.engines.cassandra.orders import SIMPLE

_HARMLESS_TASKS = ("Snapshot", "Rewrite")  # They move no data between nodes.


def backup_members(ring: Ring) -> list[str] | Wait:
    """Return the members that take a backup, which is all of them, or why it must wait."""
    if not ring.nodes:
        return Wait(Reason.FORMING, "Waiting for the nodes to join the ring.")
    # A site is backed up while another is down. The pilot refuses a foreign node in the cluster's own datacenters.
    shared = ring.keyspaces.get(names.AUTH, {}).keys() - {SIMPLE, *ring.record.datacenters}
    stranger = None if shared else gates.unknown_node_down(ring)
    if wait := gates.node_down(ring) or stranger or gates.ranges_moving(ring):
        return wait
    if not ring.record.accounts and (
        wait := accounts.waiting(ring)
    ):  # The pilot logs in to describe the ring.
        return wait
    for task in filter(None, (ring.record.task, *ring.record.owed)):
        if not task.routine and task.kind not in _HARMLESS_TASKS:
            return Wait(
                tasks.WORDING[task.kind].reason, f"Waiting for the ring to finish a task: {task.kind}."
            )
    for name, stage in ring.record.datacenters.items():
        if stage != "serving":
            return Wait(
                Reason.DATACENTER_CHANGING, f"Waiting for the datacenter {name} to be added or removed."
            )
    ours = {node.host_id for node in ring.nodes.values()}
    first = min(ring.nodes)
    foreign = any(ring.report(name).sight.owners.keys() - ours for name in ring.nodes)
    if foreign and not ring.report(first).describes:
        message = (
            f"The ring has nodes of another cluster, and the pilot of {first} is too old to back up a part."
        )
        return Wait(Reason.SHARED_RING, f"{message} Run `pilotage restart {ring.view.name}`.")
    return gates.schema_disagrees(ring) or sorted(ring.nodes)
