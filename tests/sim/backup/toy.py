"""An engine of two members, each of which holds a file that never changes and one that always does."""

import asyncio
from datetime import UTC, datetime

from pilotage.api import mysql
from pilotage.api.schema import as_json
from pilotage.backup.controller import policy
from pilotage.backup.pilot.driver import BackupDriver, PartInfo
from pilotage.backup.repository.bucket import Entry
from pilotage.backup.repository.encryption import Keys
from pilotage.cluster.engine import Assessment, Blueprint, Pool, Server
from pilotage.cluster.plan import pools
from pilotage.cluster.resources import backup_stores
from pilotage.controller.result import Done
from pilotage.errors import Refusal


class Toy:
    """An Engine and BackupPolicy that only keeps two pods running."""

    name, definition = "toy", mysql.DEFINITION
    encrypts = True

    def problems(self, cluster):
        return []

    def blueprint(self, view):
        spec = view.cluster.spec
        pool = Pool(
            name="main",
            set_name=f"{view.name}-toy",
            replicas=2,
            server=Server(container="toy", image="toy", pilot="toy", user=1, data="/data", port=1),
            storage=spec.storage,
            resources=spec.resources,
            template=spec.pod_template,
            claims=backup_stores.claims(view),
        )
        return Blueprint(pools=(pool,), port=1, scheme="toy", endpoints=(), version="1.0")

    def orders(self, view, member):
        return {"restore": as_json(view.restore)} if view.restore and view.restore.chosen else {}

    def restored(self, view):
        outcomes = [policy.report(view.member(name)).restore for name in self.backup_members(view)]
        return all(outcome.ended and not outcome.failure for outcome in outcomes)

    def backup_members(self, view):
        return self.blueprint(view).pools[0].members

    def next_action(self, view):
        unwell = (
            pools.why_unhealthy(member)
            for member in map(view.member, self.backup_members(view))
            if not member.healthy
        )
        return pools.provide(view, *self.blueprint(view).pools) or next(unwell, Done())

    def assess(self, view):
        return Assessment(unready=None, well=True, formed=True, roles={})


class ToyDriver(BackupDriver):
    """Backs up a member's two files, and takes a few seconds over it."""

    def __init__(self, world, member):
        self._world, self._folder = world, world.folder / member
        self._folder.mkdir(exist_ok=True)

    async def take(self, job):
        for name, content in (("fixed", job.member), ("fresh", job.member + job.order.id)):
            (self._folder / name).write_text(content)
        await job.put({name: self._folder / name for name in ("fixed", "fresh")}, shared=True)
        await asyncio.sleep(self._world.random.uniform(1, 8))
        return PartInfo("1.0")


class MemoryBucket:
    """Stands in for a Bucket. Every request takes a while, and the world is checked after each change."""

    name, folder = "memory", None

    def __init__(self, world, spec, secret, identities):
        self.keys = Keys(spec.encryption_secret, identities)
        self.spec, self._world, self._objects = spec, world, world.stored
        world.opened = spec, secret

    async def _round_trip(self):
        await asyncio.sleep(self._world.random.uniform(0.01, 0.5))
        seconds_left = 60 if self.spec.claim else 0  # A Bucket's timeout, but shorter.
        while self._world.claim_hangs and (seconds_left := seconds_left - 1) > 0:
            await asyncio.sleep(1)
        if self._world.store_down or (self._world.claim_hangs and self.spec.claim):
            raise Refusal("The store does not answer.")

    async def get(self, key):
        await self._round_trip()
        return self._objects.get(key)

    async def put(self, key, content):
        await self._round_trip()
        self._objects[key] = content
        self._world.verify()

    async def delete(self, keys):
        for key in keys:
            await self._round_trip()
            self._objects.pop(key, None)
            self._world.verify()

    async def files(self, prefix):
        await self._round_trip()
        below = (key for key in self._objects if key.startswith(f"{prefix}/"))
        return {key[len(prefix) + 1 :]: Entry(len(self._objects[key]), datetime.now(UTC)) for key in below}

    async def children(self, prefix):
        return sorted({key.partition("/")[0] for key in await self.files(prefix)})
