"""One cluster with a store, and what must hold of its backups at every moment."""

import json
from datetime import UTC, datetime
from unittest.mock import patch

from pilotage.api.backup import BACKUP, SCHEDULE, STORE
from pilotage.api.pilot import PilotStatus
from pilotage.backup.orders import KEY
from pilotage.backup.pilot import archivist
from pilotage.kube import kinds
from pilotage.operator import effects
from pilotage.store import threads
from tests.sim.backup.toy import Files, Memory, Toy
from tests.sim.kubernetes.world import NAME, Violation, World

CLUSTER = {"kind": "MySQLCluster", "name": NAME}
MEMBERS = (f"{NAME}-toy-0", f"{NAME}-toy-1")


class Broken(Violation):
    """A manifest names what the store lacks."""


class Untrue(Violation):
    """A resource says Succeeded, and the store has no such backup."""


async def inline(function, *arguments):
    return function(*arguments)


class BackupWorld(World):
    engine = Toy()

    def __init__(self, folder, seed=0):
        super().__init__(seed)
        self.folder, self.stored, self.store_down = folder, {}, False

    def patches(self):
        return [
            patch.object(effects, "now", lambda: datetime.fromtimestamp(self.now, UTC)),
            patch.object(archivist, "Bucket", lambda spec, _: Memory(self, spec)),
            patch.object(threads, "run", inline),
        ]

    async def pilot(self, bridge):
        work = self.spawn(
            archivist.Archivist(bridge, f"{NAME}-toy", Files(self, bridge.environment.pod)).run()
        )
        try:
            while not bridge.leaving_since:
                bridge.ready = True
                bridge.desk.report(
                    PilotStatus(observed_generation=bridge.pilot.metadata.generation, healthy=True)
                )
                await bridge.bell.wait()
        finally:
            work.cancel()

    async def begin(self):
        self.api.create(STORE, {"metadata": {"name": "vault"}, "spec": {"url": "s3://b"}})
        await self.create({"version": "1.0", "storage": {"size": "1Gi"}})

    def back_up(self, name, **spec):
        self.api.create(
            BACKUP, {"metadata": {"name": name}, "spec": {"cluster": CLUSTER, "store": "vault"} | spec}
        )

    def schedule(self, line, count):
        spec = {"cluster": CLUSTER, "store": "vault", "schedule": line, "retention": {"count": count}}
        self.api.create(SCHEDULE, {"metadata": {"name": "often"}, "spec": spec})

    def suspend(self):
        self.api.patch(SCHEDULE, "often", {"spec": {"suspend": True}})

    def statuses(self, phase=None):
        found = (each.get("status", {}) for each in self.api.all(BACKUP))
        return [each for each in found if phase in (None, each.get("phase"))]

    def manifests(self):
        """The keys that each needs, by its ID."""
        found = {}
        for key in [each for each in self.stored if each.endswith("/manifest.json")]:
            folder, manifest = key.rpartition("/")[0], json.loads(self.stored[key])["content"]
            parts = [f"{folder}/parts/{share['member']}.json" for share in manifest["shares"]]
            files = (
                f
                for each in parts
                if each in self.stored
                for f in json.loads(self.stored[each])["content"]["files"]
            )
            root = folder.rsplit("/", 2)[0]
            found[manifest["id"]] = {
                key,
                *parts,
                *(f"{root}/pieces/{p}.zst" for f in files for p in f["pieces"]),
            }
        return found

    def check(self):
        manifests = self.manifests()
        if broken := [name for name, keys in manifests.items() if not keys <= self.stored.keys()]:
            raise Broken(f"{broken[0]} lacks files")
        for each in self.api.all(BACKUP):
            status, deleted = each.get("status", {}), "deletionTimestamp" in each["metadata"]
            if status.get("phase") == "Succeeded" and not deleted and status["id"] not in manifests:
                raise Untrue(f"{status['id']} is not in the store")

    def unsettled(self):
        if any(
            each.get("phase") not in ("Succeeded", "Failed") or each.get("leftovers")
            for each in self.statuses()
        ):
            return f"backups are unfinished: {self.statuses()}"
        if any("deletionTimestamp" in each["metadata"] for each in self.api.all(BACKUP)):
            return "a backup is being deleted"
        if (errands := self.api.get(kinds.CONFIG_MAP, f"{NAME}-toy-backup")) and errands["data"] != {
            KEY: "{}"
        }:
            return "an errand is left"
        manifests = self.manifests()
        if manifests.keys() != {each["id"] for each in self.statuses("Succeeded")}:
            return f"the store has {sorted(manifests)}"
        litter = self.stored.keys() - set().union(*manifests.values())
        return f"the store has litter: {sorted(litter)}" if litter else ""
