"""The part of every pilot that runs jobs for backups. Nothing that goes wrong here touches the server."""

import asyncio
import contextlib
import logging
import secrets as random
from collections.abc import AsyncIterator, Awaitable, Callable
from pathlib import Path
from typing import Any

import msgspec
from msgspec.structs import replace

from pilotage.api.backup import StoreSpec
from pilotage.api.pod import STORES
from pilotage.api.restore import Manifest, Place, Restore
from pilotage.api.schema import Json, as_json
from pilotage.backup import orders
from pilotage.backup.orders import BackupJob, BackupJobs, Choose, Outcome, Report, Take, Tidy
from pilotage.backup.pilot import choose_job, take_job, tidy_job
from pilotage.backup.pilot.driver import BackupDriver, Interrupted, Job, Source
from pilotage.backup.repository import threads
from pilotage.backup.repository.bucket import Bucket, timely
from pilotage.backup.repository.pieces import Progress
from pilotage.backup.repository.repository import HOLD, Repository
from pilotage.errors import Refusal
from pilotage.kube import cache, kinds, secrets
from pilotage.kube.client import ApiError
from pilotage.pilot.run import PilotContext
from pilotage.pilot.wakeup import Wakeup

log = logging.getLogger(__name__)

RETRY = 10.0
PROGRESS_EVERY = 2.0


class BackupRunner:
    """Run it beside the engine's own loop. `base` is the name that the cluster's objects begin with."""

    def __init__(self, context: PilotContext, base: str, driver: BackupDriver) -> None:
        self._context, self._driver, self._wakeup = context, driver, Wakeup()
        self._me, self._name = context.environment.pod, f"{base}-backup"
        self._cache = cache.one(
            context.kube,
            kinds.CONFIG_MAP,
            context.environment.namespace,
            self._name,
            _decode,
            self._wakeup.notify,
        )
        self._report = Report(
            run=random.token_hex(6), claims=tuple(mount.name for mount in Path(STORES).glob("*"))
        )
        self._running: dict[str, tuple[str, asyncio.Task[None]]] = {}
        self._progress: dict[str, Progress] = {}

    async def run(self) -> None:
        async with asyncio.TaskGroup() as group:
            group.create_task(self._cache.run())
            while True:
                jobs = self._cache.group().get(self._name, BackupJobs())
                await self._follow(group, "tidy", jobs.tidy, self._tidy)
                await self._follow(group, "take", jobs.take, self._take)
                await self._follow(group, "choose", jobs.choose, self._choose)
                for slot, progress in self._progress.items():
                    self._note(slot, done=progress.done, total=progress.total)
                self._context.resource.report_backup(as_json(self._report))
                await self._wakeup.wait(PROGRESS_EVERY if self._progress else None)

    async def bucket(self, store: StoreSpec) -> Bucket:
        """With the credentials as they are now."""
        if store.claim:
            return await timely(store, threads.on_claim(Bucket, store, {}))
        if not (name := store.credentials_secret):
            return await threads.run(Bucket, store, {})
        for tries_left in reversed(range(10)):  # The right to read it may be a moment behind the job.
            try:
                found = await self._context.kube.get(kinds.SECRET, self._context.environment.namespace, name)
                break
            except ApiError as error:
                if not tries_left:
                    raise Interrupted(f"The Secret {name} cannot be read: {error}.") from None
                await asyncio.sleep(1)
        if not found:
            raise Refusal(f"The Secret {name}, with the store's credentials, does not exist.")
        return await threads.run(Bucket, store, secrets.values(found))

    async def repository(self, place: Place) -> Repository:
        return Repository(await self.bucket(place.store), place.lineage)

    @contextlib.asynccontextmanager
    async def restoring(self, restore: Restore) -> AsyncIterator[Source]:
        """For a restore that is `chosen`. Its progress is reported, and so is any failure, as a Refusal."""
        assert restore.place and restore.chosen
        last = self._report.restore.failure  # It stands while the next try runs.
        self._note("restore", id=restore.chosen.id, ended=False, failure=last)
        async with self._reported("restore", swallow=False) as progress:
            repository = await self.repository(Place(restore.place.store, restore.chosen.lineage))
            yield Source(repository, restore.chosen, progress)

    async def _follow(
        self,
        group: asyncio.TaskGroup,
        slot: str,
        job: BackupJob | None,
        work: Callable[[Any], Awaitable[None]],
    ) -> None:
        wanted = job.id if job and job.members.get(self._me) == self._report.run else ""
        if (running := self._running.get(slot)) and running[0] != wanted:
            self._running.pop(slot)[1].cancel()
            await asyncio.wait([running[1]])
            self._report = replace(self._report, **{slot: Outcome()})
        if wanted and slot not in self._running:
            log.info("Beginning the job %s %s", slot, wanted)
            self._note(slot, id=wanted)
            self._running[slot] = wanted, group.create_task(_call(work, job))

    async def _take(self, order: Take) -> None:
        async with self._reported("take") as progress:
            job = Job(await self.repository(order.place), order, self._me, progress)
            if manifest := await take_job.take(self._driver, job):
                self._note("take", manifest=replace(manifest, spec={}))

    async def _tidy(self, order: Tidy) -> None:
        self._note("tidy", spared=(*order.drop, *order.expire))
        async with self._reported("tidy"):
            spared = await tidy_job.tidy(self._driver, await self.repository(order.place), order)
            self._note("tidy", spared=tuple(spared))
            if spared:
                raise Refusal(f"It is kept, since {', or '.join(sorted({*spared.values()}))}.")

    async def _choose(self, order: Choose) -> None:
        chosen, hold = order.restore.chosen, None
        try:
            while True:
                async with self._reported("choose"):
                    bucket = await self.bucket(order.place.store)
                    found = chosen or await choose_job.choose(self._driver, bucket, order)
                    hold = await self._hold(bucket, found)
                    if not await Repository(bucket, found.lineage).manifest(found.id):
                        raise Refusal(f"The backup {found.id} has been deleted from the store.")
                    self._note("choose", manifest=(chosen := replace(found, spec={})))
                await asyncio.sleep(RETRY if self._report.choose.failure else HOLD.total_seconds() / 6)
        finally:
            if hold:
                with contextlib.suppress(Refusal):  # Then it lapses.
                    await hold[0].delete([hold[1]])

    async def _hold(self, bucket: Bucket, manifest: Manifest) -> tuple[Bucket, str] | None:
        if bucket.spec.read_only:
            return None
        key = Repository(bucket, manifest.lineage).hold_key(manifest.id, f"{self._me}-{self._report.run}")
        try:
            await bucket.put(key, self._context.environment.cluster.encode())
        except Refusal as refusal:  # A store that is full, or keys that only read, must not stop a restore.
            log.warning("Cannot keep %s from expiring: %s", manifest.id, refusal)
            return None
        return bucket, key

    @contextlib.asynccontextmanager
    async def _reported(self, slot: str, swallow: bool = True) -> AsyncIterator[Progress]:
        progress = self._progress[slot] = Progress()
        self._wakeup.notify()
        try:
            yield progress
        except Exception as error:
            known = isinstance(error, Refusal | OSError)
            failure = (
                str(error) if known else f"The pilot failed with {type(error).__name__}; see the pod's log."
            )
            log.warning("The job %s failed: %s", slot, failure, exc_info=not known)
            self._note(slot, ended=True, failure=failure[:1000], passing=isinstance(error, Interrupted))
            if not swallow:
                raise Refusal(failure) from None
        else:
            self._note(slot, ended=True, failure="", done=progress.done, total=progress.total)
        finally:
            del self._progress[slot]
            self._wakeup.notify()

    def _note(self, slot: str, **changes: Any) -> None:
        self._report = replace(self._report, **{slot: replace(getattr(self._report, slot), **changes)})


async def _call(work: Callable[[Any], Awaitable[None]], job: BackupJob | None) -> None:
    await work(job)


def _decode(body: Json) -> BackupJobs:
    return msgspec.json.decode(body["data"][orders.KEY], type=BackupJobs)
