"""How backups and restores fit in with the rest. The story says when one ends: no store is simulated."""

import asyncio
import json

from pilotage.api.backup import BACKUP, STORE
from pilotage.api.restore import Lineage, Manifest
from pilotage.api.schema import as_json
from pilotage.backup import orders
from pilotage.kube import kinds
from tests.sim.kubernetes import bridge
from tests.sim.kubernetes.world import NAME

MANIFEST = Manifest(
    id="20000101T000000Z-b",
    name="b",
    lineage=Lineage("gone", "OpenSearchCluster", "old", "id"),
    version="2.19.1",
    started="2000-01-01T00:00:00Z",
    finished="2000-01-01T00:00:00Z",
    shares=(),
)


class Archivist:
    def __init__(self, bridge, base, copier):
        self._bridge, self._world, self._name = bridge, bridge.world, f"{base}-backup"

    async def run(self):
        world, run = self._world, f"{self._world.now}"
        while world.api.all(STORE):
            found = world.api.get(kinds.CONFIG_MAP, self._name)
            errands = json.loads(found["data"][orders.KEY]) if found else {}
            slots = errands.keys() & ({"choose", "take"} if world.copied else {"choose"})
            outcomes = {each: orders.Outcome(id=errands[each]["id"], manifest=MANIFEST) for each in slots}
            self._bridge.desk.report_backup(as_json(orders.Report(run=run, **outcomes)))
            await asyncio.sleep(1)


class Restorer:
    def __init__(self, *_):
        self._world, self.restored = bridge.current.get().world, ""

    async def attempt(self, restore):
        self._world.restore_tried_with.append(len(self._world.cluster.nodes))
        self.restored = restore.chosen.id * self._world.copied


def open_store(world):
    world.api.create(STORE, {"metadata": {"name": "vault"}, "spec": {"url": "s3://vault"}})


def back_up(world):
    """Returns a function that gives the backup's phase."""
    spec = {"cluster": {"kind": world.kind.name, "name": NAME}, "store": "vault"}
    world.api.create(BACKUP, {"metadata": {"name": "b"}, "spec": spec})
    return lambda: world.api.get(BACKUP, "b").get("status", {}).get("phase")
