"""One cluster with a store, and what must hold of its backups at every moment."""

import asyncio
import contextlib
import json
from functools import partial
from pathlib import Path
from tempfile import mkdtemp
from types import SimpleNamespace
from unittest.mock import patch

import msgspec

from pilotage.api.backup import BACKUP, SCHEDULE
from pilotage.api.pilot import PilotStatus
from pilotage.api.restore import Restore
from pilotage.backup.orders import KEY
from pilotage.backup.pilot import runner, take_job
from pilotage.backup.repository import threads
from pilotage.controller import clock
from pilotage.errors import Refusal
from pilotage.kube import kinds
from tests.sim.backup.toy import MemoryBucket, Toy, ToyDriver
from tests.sim.kubernetes.world import NAME, Violation, World
from tests.sim.mysql.world import MySQLWorld

SIZE = {"storage": "1Gi"}
MEMBERS = (f"{NAME}-toy-0", f"{NAME}-toy-1")


class MissingFiles(Violation):
    """A manifest names what the store lacks."""


class FalseSuccess(Violation):
    """A resource says Succeeded, and the store has no such backup."""


async def inline(function, *arguments):
    return function(*arguments)


class BackupWorld(World):
    """A toy cluster whose pilots run the real BackupRunner, on a store in memory."""

    engine = Toy()
    restores_hang = False

    def __init__(self, folder, seed=0):
        super().__init__(seed)
        self.folder, self.stored, self.store_down = folder, {}, False
        self.claim_hangs, self._read = False, ({}, {})
        self.opened = None  # The store that a pilot last opened, and its credentials.

    def patches(self):
        return [
            patch.object(runner, "Bucket", partial(MemoryBucket, self)),
            patch.object(take_job, "datetime", SimpleNamespace(now=lambda _: clock.now())),
            patch.multiple(threads, run=inline, on_claim=inline),
        ]

    def backup_runner(self, context):
        """Return a real BackupRunner that finds its pod's claims mounted."""
        name, mounts = context.environment.pod, self.folder / context.environment.pod_uid
        for volume in self.api.get(kinds.POD, name)["spec"]["volumes"]:
            if claim := volume.get("persistentVolumeClaim"):
                (mounts / claim["claimName"]).mkdir(parents=True, exist_ok=True)
        with patch.object(runner, "STORES", mounts):
            return runner.BackupRunner(
                context, f"{context.environment.cluster}-{self.engine.name}", ToyDriver(self, name)
            )

    def claim(self, name):
        """Create a bound claim that is fit for a store."""
        self.put(kinds.CLAIM, name, spec={"accessModes": ["ReadWriteMany"], "resources": {"requests": SIZE}})
        self.api.patch(kinds.CLAIM, name, {"status": {"phase": "Bound", "capacity": SIZE}}, "status")

    async def pilot(self, context):
        backup_runner = self.backup_runner(context)
        work, restoring = self.spawn(backup_runner.run()), None
        try:
            while not context.leaving_since:
                context.ready = True
                context.resource.report(
                    PilotStatus(observed_generation=context.pilot.metadata.generation, healthy=True)
                )
                if not restoring and (order := context.pilot.spec.orders.get("restore")):
                    restoring = self.spawn(self._restore(backup_runner, msgspec.convert(order, Restore)))
                await context.wakeup.wait()
        finally:
            for task in filter(None, (work, restoring)):
                task.cancel()

    async def _restore(self, backup_runner, order):
        with contextlib.suppress(Refusal):  # It has been reported.
            async with backup_runner.restoring(order) as source:
                await asyncio.sleep(10**6 if self.restores_hang else 5)
                await source.fetch(
                    await source.part(source.manifest.shares[0]), Path(mkdtemp(dir=self.folder))
                )

    async def begin(self):
        self.open_store()
        await self.create({"version": "8.4", "storage": {"size": "1Gi"}, "replicas": 2})

    def schedule(self, line, count):
        spec = {"cluster": self.reference, "store": "vault", "schedule": line, "retention": {"count": count}}
        self.api.create(SCHEDULE, {"metadata": {"name": "often"}, "spec": spec})

    def suspend(self):
        self.api.patch(SCHEDULE, "often", {"spec": {"suspend": True}})

    def statuses(self, phase=None):
        found = (backup.get("status", {}) for backup in self.api.all(BACKUP))
        return [status for status in found if phase in (None, status.get("phase"))]

    def manifests(self):
        """Return the keys that each backup in the store needs, by its ID."""
        if self._read[0] != self.stored:
            self._read = dict(self.stored), self._manifests()
        return self._read[1]

    def _manifests(self):
        found = {}
        for key in [key for key in self.stored if key.endswith("/manifest.json")]:
            folder, manifest = key.rpartition("/")[0], json.loads(self.stored[key])["content"]
            parts = [f"{folder}/parts/{share['member']}.json" for share in manifest["shares"]]
            files = (
                f
                for part in parts
                if part in self.stored
                for f in json.loads(self.stored[part])["content"]["files"]
            )
            root = folder.rsplit("/", 2)[0]
            found[manifest["id"]] = {
                key,
                f"{folder}/begun",
                *parts,
                *(f"{root}/pieces/{p}.zst" for f in files for p in f["pieces"]),
            }
        return found

    def check(self):
        manifests = self.manifests()
        if broken := [name for name, keys in manifests.items() if not keys <= self.stored.keys()]:
            raise MissingFiles(f"{broken[0]} lacks files")
        for backup in self.api.all(BACKUP):
            status, deleted = backup.get("status", {}), "deletionTimestamp" in backup["metadata"]
            if status.get("phase") == "Succeeded" and not deleted and status["id"] not in manifests:
                raise FalseSuccess(f"{status['id']} is not in the store")

    def unsettled(self):
        if any(
            status.get("phase") not in ("Succeeded", "Failed") or status.get("leftovers")
            for status in self.statuses()
        ):
            return f"backups are unfinished: {self.statuses()}"
        if any("deletionTimestamp" in backup["metadata"] for backup in self.api.all(BACKUP)):
            return "a backup is being deleted"
        if (jobs := self.api.get(kinds.CONFIG_MAP, f"{NAME}-{self.engine.name}-backup")) and jobs["data"] != {
            KEY: "{}"
        }:
            return "a job is left"
        manifests = self.manifests()
        if manifests.keys() != {status["id"] for status in self.statuses("Succeeded")}:
            return f"the store has {sorted(manifests)}"
        litter = self.stored.keys() - set().union(*manifests.values())
        return f"the store has litter: {sorted(litter)}" if litter else ""


class BackedMySQL(BackupWorld, MySQLWorld):
    """A MySQL cluster with backups, for tests that need a roll or a recovery."""

    engine, pilot = MySQLWorld.engine, MySQLWorld.pilot
