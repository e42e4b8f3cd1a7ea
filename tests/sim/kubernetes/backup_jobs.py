"""A stand-in for a pilot's BackupRunner, where no store is simulated. The scenario says when a backup ends."""

import asyncio
import json

from pilotage.api.backup import STORE
from pilotage.api.restore import Manifest, RepositoryPath
from pilotage.api.schema import as_json
from pilotage.backup import orders
from pilotage.kube import kinds

GONE = {"store": "vault", "cluster": {"namespace": "gone", "name": "old"}}  # A `fromBackup`.


def manifest(kind, version, shares=()):
    """Return the manifest of a backup of the cluster that `GONE` names."""
    return Manifest(
        id="20000101T000000Z-nightly",
        name="nightly",
        lineage=RepositoryPath("gone", kind.name, "old", "id"),
        version=version,
        started="2000-01-01T00:00:00Z",
        finished="2000-01-01T00:00:00Z",
        shares=tuple(shares),
    )


class BackupRunner:
    """Answers jobs with `world.backup`: a `choose` at once, and a `take` when `world.copied` is set."""

    def __init__(self, context, base, driver=None):
        self._context, self._world, self._name = context, context.world, f"{base}-backup"

    async def run(self):
        world, run = self._world, f"{self._world.now}"
        while True:
            found = world.api.get(kinds.CONFIG_MAP, self._name)
            jobs = json.loads(found["data"][orders.KEY]) if found and world.backup else {}
            slots = jobs.keys() & ({"choose", "take"} if world.copied else {"choose"})
            outcomes = {slot: orders.Outcome(id=jobs[slot]["id"], manifest=world.backup) for slot in slots}
            self._context.resource.report_backup(as_json(orders.Report(run=run, **outcomes)))
            if not world.api.all(STORE):
                return
            await asyncio.sleep(1)
