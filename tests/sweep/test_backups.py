"""The sweep of the backup kinds: the real operator and backup runners, with MySQL, over a store in memory."""

import itertools
from unittest.mock import patch

from pilotage.api.backup import BACKUP
from pilotage.api.schema import as_json
from pilotage.backup import throwaway
from pilotage.engines.search.operator.engine import OpenSearch
from tests.sim.backup.world import BackedMySQL
from tests.sim.mysql.world import SPEC
from tests.sweep import facts
from tests.sweep.case import Sight
from tests.sweep.simulated import Simulated
from tests.sweep.tables import parametrize_runs


class World(BackedMySQL):
    bystanders = (OpenSearch,)
    throwaway = None  # The spec of the last restore test's cluster.

    def patches(self):
        """Pause each throwaway cluster, which this world cannot run. Its test then ends at the timeout."""
        make = throwaway.cluster

        def paused(*arguments, **options):
            body = make(*arguments, **options)
            self.throwaway = body["spec"] | {"fromBackup": body["spec"]["fromBackup"] | {"name": ""}}
            return body | {"spec": body["spec"] | {"paused": True}}

        return [*super().patches(), patch.object(throwaway, "cluster", paused)]


class WithCluster(Simulated):
    """A subject that needs a running cluster beside it."""

    stores = ("vault", "other")

    async def create(self):
        self.world.claim("repository")
        for name in self.stores:
            self.world.open_store(name)
        self.world.put(self.world.kind, "db", spec=SPEC | {"replicas": 1})
        await self.world.until(lambda: self.world.why["status"] == "True")
        await super().create()

    def has(self, reason):
        return self.world.why["reason"] == reason and not self.world.statuses("Running")


class Store(WithCluster):
    name, stores, serials = "vault", (), itertools.count()

    async def look(self):
        world, name = self.world, f"probe-{next(self.serials)}"
        world.opened, status = None, world.back_up(name)
        await self.rest("Converged")
        phase = status()["phase"]
        message = "" if phase == "Succeeded" else status()["message"]
        found = {f"Backup={phase}: {message}"}
        if world.opened:
            found |= facts.lines("Opened", as_json(world.opened[0]))
            found |= facts.lines(
                "Opened.secret", {key: value.decode() for key, value in world.opened[1].items()}
            )
        world.api.delete(BACKUP, name)
        return Sight(self.body.get("status", {}).get("message", ""), frozenset(found))


class Backup(WithCluster):
    async def look(self):
        found = facts.lines("Finalizers", self.body["metadata"].get("finalizers", []))
        return Sight(self.body["status"]["message"], frozenset(found))


class Schedule(WithCluster):
    async def look(self):
        world, due = self.world, self.body["status"].get("nextScheduleTime", "")
        if not due.startswith(world.timestamp()[:10]):
            return Sight(self.body["status"].get("message", ""), frozenset({f"Next={due}"}))
        begun = world.events.count("BackupSucceeded")
        await world.until(lambda: world.events.count("BackupSucceeded") == begun + 2)
        await self.rest("Converged")
        await world.until(lambda: not world.statuses("Expiring"))
        if "restoreTest" in self.body["spec"]:
            tested = self.body["status"]["lastRestoreTest"]["message"].partition(".")[0]
            return Sight("", frozenset({f"Tested={tested}", *facts.lines("Test", world.throwaway)}))
        store = world.api.all(BACKUP)[-1]["spec"]["store"]
        kept = sum(backup["spec"]["store"] == store for backup in world.api.all(BACKUP))
        return Sight(
            self.body["status"].get("message", ""), frozenset({f"Last.store={store}", f"Kept={kept}"})
        )


SUBJECTS = {"BackupStore": Store, "DatabaseBackup": Backup, "BackupSchedule": Schedule}


@parametrize_runs(SUBJECTS)
def test_each_change_and_its_reversal(table, cases, tmp_path):
    SUBJECTS[table.definition.kind.name].play(World(tmp_path), table, cases)
