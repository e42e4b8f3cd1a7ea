"""Lets shards leave an Elasticsearch data tier whose last nodes are being drained.

An index prefers a list of tiers, such as warm and then hot, and must be in the first that has a node. A node that
is only excluded still counts, so its shards would have nowhere to go. But the server takes the tiers from its
list of desired nodes, if it has one. So for such a drain, that list has the nodes that stay.
"""

import logging
from collections.abc import Collection

from pilotage.engines.search.pilot.http import Api, Error
from pilotage.engines.search.pilot.shards import Placement

log = logging.getLogger(__name__)

PATH = "/_internal/desired_nodes"
HISTORY = "pilotage"
_SIZES = {"processors": 1, "memory": "1gb", "storage": "1gb"}  # Required, and of no effect on allocation.


async def sync(api: Api, placement: Placement | None, draining: Collection[str]) -> None:
    """Set the desired nodes if the drain empties a tier, and otherwise remove any that Pilotage has set."""
    try:
        await _sync(api, placement, draining)
    except Error as error:
        if not error.refused:
            raise
        log.warning("The server refuses desired nodes, so no shard can leave its tier: %s", error)


async def _sync(api: Api, placement: Placement | None, draining: Collection[str]) -> None:
    found = await api.call("GET", f"{PATH}/_latest", tolerate=404)
    ours = found.get("history_id") == HISTORY
    if not placement or not placement.emptied_tiers(draining):
        if ours:
            await api.call("DELETE", PATH)
        return
    staying = {node.name: node.roles for node in placement.nodes.values() if node.name not in draining}
    if not ours or {node["settings"]["node"]["name"] for node in found["nodes"]} != staying.keys():
        nodes = [
            {"settings": {"node.name": name, "node.roles": roles}, **_SIZES}
            for name, roles in staying.items()
        ]
        await api.call("PUT", f"{PATH}/{HISTORY}/{found['version'] + 1 if ours else 1}", {"nodes": nodes})
