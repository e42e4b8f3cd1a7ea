"""When a ring can be backed up.

Invariant: a backup has every node of a ring in which each holds just what its tokens say.
"""

from pilotage.controller.result import Wait
from pilotage.engines.cassandra.operator import gates, tasks
from pilotage.engines.cassandra.operator.state import Ring

_HARMLESS = ("Snapshot", "Rewrite")


def takers(ring: Ring) -> list[str] | Wait:
    if not ring.nodes:
        return Wait("Forming", "Waiting for the nodes to join the ring.")
    if wait := gates.whole(ring) or gates.no_ghost(ring) or gates.still(ring):
        return wait
    for task in filter(None, (ring.memory.task, *ring.memory.owed)):
        if not task.routine and task.kind not in _HARMLESS:
            return Wait(tasks.WORDS[task.kind][0], f"Waiting for the ring to finish a task: {task.kind}.")
    for name, stage in ring.memory.datacenters.items():
        if stage != "serving":
            return Wait("DatacenterChanging", f"Waiting for the datacenter {name} to be added or removed.")
    ours = {node.host_id for node in ring.nodes.values()}
    if any(ring.report(name).sight.owners.keys() - ours for name in ring.nodes):
        message = "The ring has nodes of another cluster, by externalSeeds, and a part of a ring"
        return Wait("SharedRing", f"{message} cannot be backed up.")
    return gates.agreed(ring) or sorted(ring.nodes)
